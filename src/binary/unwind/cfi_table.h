// DWARF call frame information: finds the entry (FDE) for an address in .eh_frame or .debug_frame.
#pragma once

#include "base/cursor.h"
#include "binary/elf/elf_file.h"

enum cfi_format { CFI_EH_FRAME, CFI_DEBUG_FRAME };

// What many entries share (a CIE).
struct cfi_common {
    u64 code_alignment;
    s64 data_alignment;
    u64 return_column;
    u8 pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    struct bytes program;
};

struct cfi_entry {
    u64 start;
    u64 end;
    struct cfi_common common;
    struct bytes program;
};

// Set `file` and `format`, and leave the rest zero. Nothing is read until the first look-up.
struct cfi_table {
    struct elf_file *file;
    enum cfi_format format;
    bool corrupt;

    bool loaded;
    struct bytes data;
    u64 data_addr;
    // Entries by address: the linker's table in .eh_frame_hdr, or else `index`.
    struct bytes header_table;
    u64 header_addr;
    vector(struct cfi_index_item) index;
    size_t count;
    // Look-ups mostly go upwards, through entries with the same CIE.
    size_t last_position;
    const u8 *last_common_at;
    struct cfi_common last_common;
};

void cfi_table_free(struct cfi_table *table);

// The first readable entry that overlaps [start, end).
bool cfi_table_find(struct cfi_table *table, u64 start, u64 end, struct cfi_entry *out);

// Reads an address in a DW_EH_PE_* encoding. `in` must be over the table's own data.
u64 cfi_table_read_address(const struct cfi_table *table, struct cursor *in, u8 encoding);
