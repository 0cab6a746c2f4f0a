#include "runtime/dotnet/boundaries.h"

#include "base/buffer.h"
#include "base/scope.h"
#include "runtime/dotnet/numbers.h"

enum { HEAD_BYTES = 24, TABLE_LIMIT = 1 << 20, SECTION_LIMIT = 64, BLOCK_ENTRIES = 16 };
enum { HAS_PATCH_POINTS = 1, HAS_INLINING = 2, PATCH_POINTS_BYTES = 24 };
enum { FIRST_PACKED_VERSION = 10, FIRST_PACKED_IMAGE = 16, LAST_IMAGE = 16, SECTION_DEBUG = 105 };

u32 dotnet_spans_find(const struct dotnet_span *spans, size_t count, u32 offset)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (spans[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? spans[low - 1].value : 0;
}

// As much of HEAD_BYTES as there is up to the end of readable memory.
static struct cursor read_head(struct memory *memory, u64 address, u8 room[HEAD_BYTES])
{
    size_t size = HEAD_BYTES;
    if (!memory_read(memory, address, room, size)) {
        size = min_u64(size, MEMORY_BLOCK_BYTES - address % MEMORY_BLOCK_BYTES);
        size = memory_read(memory, address, room, size) ? size : 0;
    }
    return cursor_over((struct bytes){ room, size });
}

// Each entry has two bits of flags and then two fields, whose widths come first.
static bool read_packed(struct nibbles *from, u32 count, dotnet_spans *out)
{
    u64 distance_bits = nibbles_number(from) + 1ULL, il_bits = nibbles_number(from) + 1ULL;
    u64 width = 2 + distance_bits + il_bits, bits = 0, bit_count = 0;
    if (width > 56)
        return false;
    for (u32 offset = 0; count && !from->in.failed; count--) {
        for (; bit_count < width; bit_count += 8)
            bits |= (u64)cursor_u8(&from->in) << bit_count;
        offset += (u32)(bits >> 2 & ((1ULL << distance_bits) - 1));
        u32 il = (u32)(bits >> (2 + distance_bits) & ((1ULL << il_bits) - 1));
        vector_push(out, (struct dotnet_span){ offset, il + (u32)IL_EPILOGUE });
        bits >>= width;
        bit_count -= width;
    }
    return !from->in.failed;
}

static bool read_table(struct memory *memory, u64 address, bool is_packed, dotnet_spans *out)
{
    u8 head[HEAD_BYTES];
    struct nibbles from = { .in = read_head(memory, address, head) };
    u32 size = nibbles_number(&from);
    if (size == UINT32_MAX) { // A profiler has changed the IL. The table for the original follows.
        u32 skipped = nibbles_number(&from);
        size = nibbles_number(&from);
        address += skipped;
    }
    nibbles_number(&from); // The size of the table of variables.
    if (from.in.failed || !size || size > TABLE_LIMIT)
        return false;
    scoped(buffer_free) struct buffer table = { 0 };
    vector_resize(&table, size);
    if (!memory_read(memory, address + (u64)(from.in.at - head), table.items, size))
        return false;

    from = (struct nibbles){ .in = cursor_over(buffer_bytes(&table)) };
    u32 count = nibbles_number(&from);
    if (is_packed)
        return read_packed(&from, count, out);
    for (u32 offset = 0; count && !from.in.failed; count--) {
        offset += nibbles_number(&from);
        vector_push(out, (struct dotnet_span){ offset, nibbles_number(&from) + (u32)IL_EPILOGUE });
        nibbles_number(&from); // Flags.
    }
    return !from.in.failed;
}

bool boundaries_of_compiled(struct memory *memory, u64 address, u32 version, dotnet_spans *out)
{
    u8 flags;
    u32 count;
    if (!memory_read(memory, address++, &flags, sizeof(flags)) ||
        flags > (HAS_PATCH_POINTS | HAS_INLINING))
        return false;
    if (flags & HAS_PATCH_POINTS) {
        // To the number of locals, past the saved registers and from .NET 10 an entry point.
        address += (version >= FIRST_PACKED_VERSION ? 2 : 1) * sizeof(u64);
        if (!memory_read(memory, address, &count, sizeof(count)))
            return false;
        address += PATCH_POINTS_BYTES + count * sizeof(u32);
    }
    if (flags & HAS_INLINING) {
        if (!memory_read(memory, address, &count, sizeof(count)))
            return false;
        address += sizeof(count) + count;
    }
    return read_table(memory, address, version >= FIRST_PACKED_VERSION, out);
}

// Moves `address` past it, or to 0.
static u32 read_number(struct memory *memory, u64 *address)
{
    u8 head[HEAD_BYTES];
    struct cursor in = read_head(memory, *address, head);
    u32 number = cursor_native_number(&in);
    *address = in.failed ? 0 : *address + (u64)(in.at - head);
    return number;
}

// A sparse array has an offset for each block of entries, and a block is a binary tree. A node has
// a bit for each child, and the distance to the second; or else it names its only entry.
static u64 find_entry(struct memory *memory, u64 array, u32 index)
{
    u32 head = read_number(memory, &array), offset = 0, width = 1U << min_u64(head % 4, 2);
    if (index >= head / 4 ||
        !memory_read(memory, array + (u64)(index / BLOCK_ENTRIES) * width, &offset, width))
        return 0;
    u64 node = array + offset;
    for (u32 bit = BLOCK_ENTRIES / 2; bit && node; bit /= 2) {
        u64 after = node;
        u32 value = read_number(memory, &after);
        if (!(value & (index & bit ? 2 : 1)))
            return value == index % BLOCK_ENTRIES * 4 ? after : 0;
        node = index & bit ? node + value / 4 : after;
    }
    return node;
}

bool boundaries_of_precompiled(struct memory *memory, u64 start, u64 header, u32 index,
                               dotnet_spans *out)
{
    struct {
        u32 signature;
        u16 major_version, minor_version;
        u32 flags, section_count;
    } image;
    struct {
        u32 type, rva, size;
    } sections[SECTION_LIMIT];
    if (!memory_read(memory, header, &image, sizeof(image)) || image.major_version > LAST_IMAGE ||
        image.section_count > SECTION_LIMIT ||
        !memory_read(memory, header + sizeof(image), sections,
                     image.section_count * sizeof(*sections)))
        return false;
    for (u32 i = 0; i < image.section_count; i++) {
        u64 entry = sections[i].type == SECTION_DEBUG
                        ? find_entry(memory, start + sections[i].rva, index)
                        : 0;
        if (!entry)
            continue;
        u64 table = entry;
        u32 back = read_number(memory, &table); // To an equal table.
        return read_table(memory, back ? entry - back : table,
                          image.major_version >= FIRST_PACKED_IMAGE, out);
    }
    return false;
}
