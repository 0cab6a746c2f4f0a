#include "binary/unwind/cfi_table.h"

#include <dwarf.h>

struct cfi_index_item {
    u64 start;
    u64 offset;
};

// The part that a CIE and an FDE have in common.
struct record {
    bool is_common;
    u64 common_offset;
    struct cursor body;
};

enum {
    ENCODING_FORMAT = 0x0f,
    HEADER_TABLE_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4,
    HEADER_ITEM_SIZE = 8,
};

static u64 read_encoded_number(struct cursor *in, u8 encoding)
{
    switch (encoding & ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_signed:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(in);
    case DW_EH_PE_uleb128:
        return cursor_varint(in);
    case DW_EH_PE_sleb128:
        return (u64)cursor_signed_varint(in);
    case DW_EH_PE_udata2:
        return cursor_u16(in);
    case DW_EH_PE_sdata2:
        return (u64)(s16)cursor_u16(in);
    case DW_EH_PE_udata4:
        return cursor_u32(in);
    case DW_EH_PE_sdata4:
        return (u64)(s32)cursor_u32(in);
    default:
        cursor_fail(in);
        return 0;
    }
}

// `here` is the address of the cursor's next byte.
static u64 read_address(const struct cfi_table *table, struct cursor *in, u8 encoding, u64 here)
{
    switch (encoding & ~ENCODING_FORMAT) {
    case DW_EH_PE_absptr:
        return read_encoded_number(in, encoding);
    case DW_EH_PE_pcrel:
        return here + read_encoded_number(in, encoding);
    case DW_EH_PE_datarel:
        return table->header_addr + read_encoded_number(in, encoding);
    case DW_EH_PE_aligned:
        cursor_skip(in, -here & 7);
        return cursor_u64(in);
    default: // The others have no meaning for code addresses.
        cursor_fail(in);
        return 0;
    }
}

u64 cfi_table_read_address(const struct cfi_table *table, struct cursor *in, u8 encoding)
{
    return read_address(table, in, encoding, table->data_addr + (u64)(in->at - table->data.data));
}

// False at the terminator, and where `in` fails.
static bool read_record(const struct cfi_table *table, struct cursor *in, struct record *out)
{
    u64 size = cursor_u32(in);
    bool wide = size == UINT32_MAX;
    if (wide)
        size = cursor_u64(in);
    struct bytes body = cursor_bytes(in, size);
    if (!body.size)
        return false;
    out->body = cursor_over(body);
    if (table->format == CFI_EH_FRAME) {
        u32 distance = cursor_u32(&out->body);
        out->is_common = distance == 0;
        out->common_offset = (u64)(body.data - table->data.data) - distance;
    } else {
        out->common_offset = cursor_uint(&out->body, wide ? 8 : 4);
        out->is_common = out->common_offset == (wide ? UINT64_MAX : UINT32_MAX);
    }
    return true;
}

static bool read_augmentation(const char *letters, struct cursor *in, struct cfi_common *out)
{
    if (*letters != 'z')
        return !*letters;
    out->has_augmentation_data = true;
    struct cursor data = cursor_over(cursor_bytes(in, cursor_varint(in)));
    for (letters++; *letters; letters++) {
        if (*letters == 'R')
            out->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'S')
            out->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            read_encoded_number(&data, cursor_u8(&data));
        else if (*letters != 'B' && *letters != 'G') // arm64's second key, and its tagged frames.
            return false;
    }
    return !data.failed;
}

static bool read_common(struct cfi_table *table, u64 offset, struct cfi_common *out)
{
    struct cursor at = cursor_at(table->data, offset);
    const u8 *place = at.at;
    if (place == table->last_common_at) {
        *out = table->last_common;
        return true;
    }
    struct record record;
    if (!read_record(table, &at, &record) || !record.is_common)
        return false;

    struct cursor *in = &record.body;
    u8 version = cursor_u8(in);
    const char *augmentation = cursor_text(in);
    if (version == 4 && cursor_u16(in) != sizeof(u64)) // The address size, and no segment.
        return false;
    *out = (struct cfi_common){ .code_alignment = cursor_varint(in) };
    out->data_alignment = cursor_signed_varint(in);
    out->return_column = version == 1 ? cursor_u8(in) : cursor_varint(in);
    if (version < 1 || version > 4 || !read_augmentation(augmentation, in, out) || in->failed)
        return false;
    out->program = cursor_bytes(in, cursor_left(in));
    table->last_common_at = place;
    table->last_common = *out;
    return true;
}

static bool read_entry(struct cfi_table *table, struct record *record, struct cfi_entry *out)
{
    if (record->is_common || !read_common(table, record->common_offset, &out->common))
        return false;
    struct cursor *in = &record->body;
    out->start = cfi_table_read_address(table, in, out->common.pointer_encoding);
    out->end = out->start + read_encoded_number(in, out->common.pointer_encoding);
    if (out->common.has_augmentation_data)
        cursor_skip(in, cursor_varint(in));
    out->program = cursor_bytes(in, cursor_left(in));
    return !in->failed && out->end >= out->start;
}

static int compare_items(const void *a, const void *b)
{
    const struct cfi_index_item *x = a;
    const struct cfi_index_item *y = b;
    return compare_u64(x->start, y->start) ?: compare_u64(x->offset, y->offset);
}

static void build_index(struct cfi_table *table, bool size_is_known)
{
    struct cursor in = cursor_over(table->data);
    while (cursor_left(&in)) {
        u64 offset = (u64)(in.at - table->data.data);
        struct record record;
        struct cfi_entry entry;
        if (!read_record(table, &in, &record)) {
            if (size_is_known)
                continue;
            break;
        }
        if (record.is_common)
            continue;
        // A linker leaves the entries of discarded functions in .debug_frame, at address 0 or -1.
        entry.start = 0;
        if (!read_entry(table, &record, &entry))
            table->corrupt |= entry.start != UINT64_MAX;
        else if (entry.start && entry.end > entry.start)
            vector_push(&table->index, (struct cfi_index_item){ entry.start, offset });
    }
    table->corrupt |= in.failed;
    vector_sort(&table->index, compare_items);
    table->count = table->index.count;
}

// Finds the data, and the linker's table if it has the usual form.
static void read_header(struct cfi_table *table)
{
    const struct elf_segment *segment = elf_file_segment(table->file, PT_GNU_EH_FRAME);
    if (!segment || !segment->file_size)
        return;
    table->header_addr = segment->elf_addr;
    struct cursor in = cursor_over(elf_file_bytes_at(table->file, segment->elf_addr));
    u8 version = cursor_u8(&in);
    u8 data_encoding = cursor_u8(&in);
    u8 count_encoding = cursor_u8(&in);
    u8 table_encoding = cursor_u8(&in);
    table->data_addr = read_address(table, &in, data_encoding, segment->elf_addr + 4);
    if (version == 1 && !in.failed)
        table->data = elf_file_bytes_at(table->file, table->data_addr);
    if (table->data.size && count_encoding != DW_EH_PE_omit &&
        table_encoding == HEADER_TABLE_ENCODING) {
        u64 count = min_u64(read_encoded_number(&in, count_encoding), UINT32_MAX);
        table->header_table = cursor_bytes(&in, count * HEADER_ITEM_SIZE);
        table->count = table->header_table.size / HEADER_ITEM_SIZE;
    }
    table->corrupt |= in.failed || !table->data.size;
}

static void load(struct cfi_table *table)
{
    table->loaded = true;
    if (table->format == CFI_EH_FRAME)
        read_header(table);
    if (table->count)
        return;
    const char *name = table->format == CFI_EH_FRAME ? ".eh_frame" : ".debug_frame";
    struct elf_section section = elf_file_section(table->file, name);
    if (section.data.size) {
        table->data = section.data;
        table->data_addr = section.elf_addr;
    }
    build_index(table, section.data.size != 0);
}

static struct cfi_index_item item_at(const struct cfi_table *table, size_t position)
{
    if (!table->header_table.size)
        return table->index.items[position];
    s32 pair[2];
    memcpy(pair, table->header_table.data + position * HEADER_ITEM_SIZE, sizeof(pair));
    return (struct cfi_index_item){ table->header_addr + (u64)pair[0],
                                    table->header_addr + (u64)pair[1] - table->data_addr };
}

// Of the last item that starts at or below `elf_addr`, or else of the first.
static size_t find_position(const struct cfi_table *table, u64 elf_addr)
{
    size_t low = 0;
    size_t high = table->count;
    size_t hint = table->last_position;
    if (hint + 2 < high && item_at(table, hint).start <= elf_addr &&
        item_at(table, hint + 2).start > elf_addr) {
        low = hint;
        high = hint + 2;
    }
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (item_at(table, middle).start <= elf_addr)
            low = middle;
        else
            high = middle;
    }
    // An empty entry can share its address with a real one.
    while (low && item_at(table, low - 1).start == item_at(table, low).start && high - low < 4)
        low--;
    return low;
}

bool cfi_table_find(struct cfi_table *table, u64 start, u64 end, struct cfi_entry *out)
{
    if (!table->loaded)
        load(table);
    for (size_t position = find_position(table, start); position < table->count; position++) {
        struct cfi_index_item item = item_at(table, position);
        if (item.start >= end)
            break;
        struct cursor in = cursor_at(table->data, item.offset);
        struct record record;
        if (!read_record(table, &in, &record) || !read_entry(table, &record, out) ||
            out->start != item.start) {
            table->corrupt = true;
            continue;
        }
        // A wrong size must not take code away from the next entry.
        u64 next_start = position + 1 < table->count ? item_at(table, position + 1).start : 0;
        if (next_start > out->start)
            out->end = min_u64(out->end, next_start);
        if (out->end > start && out->end > out->start) {
            table->last_position = position;
            return true;
        }
    }
    return false;
}

void cfi_table_free(struct cfi_table *table)
{
    vector_free(&table->index);
}
