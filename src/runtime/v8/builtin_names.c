// V8 has two tables with a row for each builtin: one starts with its name, and the other with its
// offset and size. No symbol leads to either, so they are told by what they hold.
#include "runtime/v8/builtin_names.h"

#include <string.h>

#include "base/cursor.h"
#include "base/text.h"
#include "runtime/v8/walk/frame_code.h"

#define FIRST_NAME "DeoptimizationEntry_Eager"

enum { NAME_ROW_BYTES = 24, NAME_LIMIT = 128, LEAST_COUNT = 1000, PADDING_LIMIT = 64 };
enum { SHORTEST_PLACE_ROW = 12, LONGEST_PLACE_ROW = 32 };

struct places {
    struct bytes rows;
    size_t row_size, count;
};

static struct builtin_name place_at(const struct places *places, size_t index)
{
    struct cursor in = cursor_at(places->rows, index * places->row_size);
    u32 offset = cursor_u32(&in);
    return (struct builtin_name){ .offset = offset, .size = cursor_u32(&in) };
}

// Each builtin follows the last, from offset 0 on.
static void count_places(struct places *places, u64 code_size)
{
    for (u64 end = 0;; places->count++) {
        struct builtin_name place = place_at(places, places->count);
        if (!place.size || place.offset - end > PADDING_LIMIT || place.offset % V8_CODE_ALIGNMENT)
            return;
        end = (u64)place.offset + place.size;
        if (end > code_size)
            return;
    }
}

static struct places find_places(struct bytes section, u64 code_size)
{
    for (size_t at = 0; at + sizeof(u64) <= section.size; at += sizeof(u32)) {
        u32 first[2];
        memcpy(first, section.data + at, sizeof(first));
        for (size_t row_size = SHORTEST_PLACE_ROW;
             !first[0] && first[1] && row_size <= LONGEST_PLACE_ROW; row_size += sizeof(u32)) {
            struct places places = { { section.data + at, section.size - at }, row_size, 0 };
            count_places(&places, code_size);
            if (places.count >= LEAST_COUNT)
                return places;
        }
    }
    return (struct places){ 0 };
}

// "" unless the row's first word points to a name.
static const char *name_at(const struct elf_file *elf, struct bytes rows, size_t index)
{
    struct cursor row = cursor_at(rows, index * NAME_ROW_BYTES);
    struct bytes text = elf_file_bytes_at(elf, cursor_u64(&row));
    bool is_name = !row.failed && text.size && memchr(text.data, 0, min_u64(text.size, NAME_LIMIT));
    return is_name ? (const char *)text.data : "";
}

// The handlers of bytecodes come last. Most linkers fill in pointers that the loader will relocate.
static struct bytes find_name_rows(struct elf_file *elf, size_t count)
{
    struct elf_section constants = elf_file_section(elf, ".rodata");
    const u8 *name = constants.data.size ? memmem(constants.data.data, constants.data.size,
                                                  FIRST_NAME, sizeof(FIRST_NAME))
                                         : NULL;
    u64 address = name ? constants.elf_addr + (u64)(name - constants.data.data) : 0;
    const struct bytes sections[] = { elf_file_section(elf, ".data.rel.ro").data, constants.data };
    for (size_t i = 0; name && i < array_count(sections); i++) {
        struct bytes all = sections[i];
        const u8 *first = all.size ? memmem(all.data, all.size, &address, sizeof(address)) : NULL;
        struct bytes rows = { first, first ? all.size - (size_t)(first - all.data) : 0 };
        if (text_ends_with(name_at(elf, rows, count - 1), "ExtraWideHandler"))
            return rows;
    }
    return (struct bytes){ 0 };
}

static void read_names(struct builtin_names *names, struct elf_file *elf, u64 code_size)
{
    struct places places = find_places(elf_file_section(elf, ".rodata").data, code_size);
    struct bytes rows = places.count ? find_name_rows(elf, places.count) : (struct bytes){ 0 };
    for (size_t i = 0; i < places.count && *name_at(elf, rows, i); i++) {
        struct builtin_name builtin = place_at(&places, i);
        builtin.symbol = text_format("Builtins_%s", name_at(elf, rows, i));
        vector_push(&names->items, builtin);
    }
}

const char *builtin_names_find(struct builtin_names *names, struct elf_file *elf, u64 code_size,
                               u64 offset)
{
    if (offset >= code_size)
        return NULL;
    if (!names->were_sought)
        read_names(names, elf, code_size);
    names->were_sought = true;
    for (size_t i = 0; i < names->items.count; i++) {
        const struct builtin_name *builtin = &names->items.items[i];
        if (offset - builtin->offset < builtin->size)
            return builtin->symbol;
    }
    return NULL;
}

void builtin_names_free(struct builtin_names *names)
{
    for (size_t i = 0; i < names->items.count; i++)
        free(names->items.items[i].symbol);
    vector_free(&names->items);
}
