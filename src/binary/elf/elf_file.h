// An ELF executable or shared object for this processor, mapped for reading. Its bytes are
// untrusted. An `elf_addr` is an address as the file's own headers count them, before it is loaded
// anywhere.
#pragma once

#include <gelf.h>

#include "base/error.h"
#include "base/vector.h"
#include "binary/elf/lazy_image.h"

struct elf_segment {
    u64 elf_addr;
    u64 file_offset;
    u64 file_size;
    u64 memory_size;
    u32 type;  // PT_*
    u32 flags; // PF_*
};

struct elf_section {
    Elf_Scn *handle; // NULL if there is no such section.
    u64 elf_addr;
    u64 size;
    struct bytes data; // Decompressed; empty for SHT_NOBITS. It lives as long as the file.
};

struct elf_file {
    Elf *elf;
    struct bytes image;
    bool mapped;
    struct lazy_image *lazy; // NULL unless `image` is that one's.
    u64 digest;              // Of a mapped file, as it was when opened.
    bool was_rewritten;
    bool has_tables; // Whether a lazy image has been told to keep them.
    u64 entry;
    vector(struct elf_segment) segments;
    struct bytes build_id; // Empty if it has none.
    bool bad_symbols;      // Whether elf_file_each_symbol() has met a corrupt table or entry.
    vector(struct elf_inflated) inflated;
};

// Neither keeps its argument: the descriptor may be closed, and the bytes are copied. On success
// the caller owns *out.
must_use struct error *elf_file_open(int fd, struct elf_file **out);
must_use struct error *elf_file_from_bytes(struct bytes image, struct elf_file **out);
// For a part of a file, which starts a page.
must_use struct error *elf_file_open_part(int fd, u64 offset, u64 size, struct elf_file **out);
// Takes a share of the image.
must_use struct error *elf_file_from_lazy(struct lazy_image *lazy, struct elf_file **out);
// Takes what has been read out of this process's resident memory. All pointers stay valid.
void elf_file_drop_pages(const struct elf_file *file);

// A mapping shows what is written to its file later, as by `cp new old`. Ask after reading, and if
// this is true, trust nothing that was read. It goes by the headers and the build ID, and needs
// sigbus_guard_install(). For a lazy image it is true if any of its tables is lost, and otherwise
// they are kept from the first call on: see elf_tables.h.
bool elf_file_was_rewritten(struct elf_file *file);

void elf_file_close(struct elf_file *file);

struct elf_section elf_file_section(struct elf_file *file, const char *name);

// The next section of that name; `previous` may be NULL.
struct elf_section elf_file_section_after(struct elf_file *file, const char *name,
                                          Elf_Scn *previous);

// False if it claims to have sections, but their headers or names cannot be read.
bool elf_file_sections_readable(const struct elf_file *file);

// Whether it has that section with contents. This decompresses nothing.
bool elf_file_has_section(const struct elf_file *file, const char *name);

// Whether code can be there. Debug data leaves discarded code at address 0 or 1, which is not.
bool elf_file_is_code(const struct elf_file *file, u64 elf_addr);

// The first segment of that type, or NULL.
const struct elf_segment *elf_file_segment(const struct elf_file *file, u32 type);

// Goes through the entries of the dynamic segment that have that DT_ tag. `*index` starts at 0.
bool elf_file_next_dynamic(const struct elf_file *file, u64 tag, size_t *index, u64 *value);

// The file's bytes from `elf_addr` to the end of its segment; empty if it has none there.
struct bytes elf_file_bytes_at(const struct elf_file *file, u64 elf_addr);

// The elf_addr that `file_offset` has in a mapping of `size` bytes that holds code. False if the
// mapping covers no loadable segment.
bool elf_file_mapped_addr(const struct elf_file *file, u64 file_offset, u64 size, u64 *elf_addr);

struct elf_symbol {
    const char *name;
    u64 elf_addr;
    u64 size;
    // Of a static: the file that was compiled, or "" where the table does not say; and a number
    // that differs between files of one name. NULL for a symbol that other files can refer to.
    const char *unit;
    u32 unit_number;
    u8 type;    // STT_*
    u8 binding; // STB_*
    u16 section;
};

// Visits each defined symbol of .dynsym and then of .symtab, until `visit` returns false.
void elf_file_each_symbol(struct elf_file *file,
                          bool (*visit)(void *context, const struct elf_symbol *symbol),
                          void *context);
