// The JVM's symbols, constant pools and fields.
#include "base/scope.h"
#include "base/text.h"
#include "runtime/hotspot/internal.h"

enum { READ_LIMIT = 16 << 20, ARRAY_DATA = 4, CONSTANT_LIMIT = 128 };

// A field before JDK 21 is six shorts. Its offset has two bits of tag.
enum { FIELD_SHORTS = 6, FIELD_NAME = 1, FIELD_OFFSET = 4, FIELD_TAG_BITS = 2 };

// From then on, each of these flags adds a number to the field's five.
enum { FIELD_HAS_VALUE = 1, FIELD_IS_GENERIC = 4, FIELD_IS_CONTENDED = 16 };

u32 hotspot_take_number(const struct hotspot *vm, struct cursor *in)
{
    enum { LOW_BYTES = 192, HIGH_BITS = 6, MOST_BYTES = 5 };

    u32 excluded = vm->file->version >= 20; // A zero byte.
    u32 value = 0;
    for (u32 i = 0; i < MOST_BYTES; i++) {
        u32 byte = cursor_u8(in);
        value += (byte - excluded) << HIGH_BITS * i;
        if (byte < LOW_BYTES)
            break;
    }
    return in->failed ? 0 : value;
}

bool hotspot_read_bytes(struct memory *memory, u64 address, u64 size, struct buffer *out)
{
    if (size > READ_LIMIT)
        return false;
    vector_reserve(out, out->count + size);
    if (size && !memory_read(memory, address, out->items + out->count, size))
        return false;
    out->count += size;
    return true;
}

// An unloaded class can look as it did while its symbols are freed, and those may keep their first
// word. But nothing refers to them any more.
bool hotspot_read_symbol(const struct hotspot *vm, struct memory *memory, u64 symbol,
                         struct buffer *out)
{
    u16 size;
    return memory_read(memory, symbol + vm->classes.symbol_length, &size, sizeof(size)) &&
           hotspot_read_bytes(memory, symbol + vm->classes.symbol_body, size, out) &&
           read_number(memory, symbol + vm->config.method.symbol_refcount, sizeof(u16));
}

bool hotspot_read_constant(const struct hotspot *vm, struct memory *memory, u64 pool, u32 index,
                           struct buffer *out)
{
    u64 entry = read_pointer(memory, pool + vm->classes.pool_bytes + index * sizeof(u64));
    return index && index < read_number(memory, pool + vm->classes.pool_length, sizeof(u32)) &&
           hotspot_read_symbol(vm, memory, entry & ~1ULL, out);
}

const char *hotspot_constant_at(const struct hotspot *vm, u64 address)
{
    struct bytes bytes = elf_file_bytes_at(vm->file->elf, address - vm->bias);
    struct cursor in =
        cursor_over((struct bytes){ bytes.data, min_u64(bytes.size, CONSTANT_LIMIT) });
    return cursor_text(&in);
}

struct field {
    u32 name_index, offset;
};

static struct field take_packed_field(struct cursor *in)
{
    u16 shorts[FIELD_SHORTS];
    for (size_t i = 0; i < FIELD_SHORTS; i++)
        shorts[i] = cursor_u16(in);
    u32 packed = shorts[FIELD_OFFSET] | (u32)shorts[FIELD_OFFSET + 1] << 16;
    return (struct field){ shorts[FIELD_NAME], packed >> FIELD_TAG_BITS };
}

static struct field take_streamed_field(const struct hotspot *vm, struct cursor *in)
{
    struct field field = { .name_index = hotspot_take_number(vm, in) };
    hotspot_take_number(vm, in); // Its signature.
    field.offset = hotspot_take_number(vm, in);
    hotspot_take_number(vm, in); // Its access flags.
    u32 flags = hotspot_take_number(vm, in);
    for (int i =
             __builtin_popcount(flags & (FIELD_HAS_VALUE | FIELD_IS_GENERIC | FIELD_IS_CONTENDED));
         i; i--)
        hotspot_take_number(vm, in);
    return field;
}

u32 hotspot_field_offset(const struct hotspot *vm, struct memory *memory, u64 class,
                         const char *name)
{
    const struct class_layout *layout = &vm->classes;
    bool is_stream = layout->field_stream;
    u64 array = read_pointer(memory, class + (is_stream ? layout->field_stream : layout->fields));
    u64 size = read_number(memory, array, sizeof(u32)) * (is_stream ? 1 : sizeof(u16));
    scoped(buffer_free) struct buffer fields = { 0 };
    if (!hotspot_read_bytes(memory, array + ARRAY_DATA, size, &fields))
        return 0;
    struct cursor in = cursor_over(buffer_bytes(&fields));
    u64 count = is_stream ? (u16)hotspot_take_number(vm, &in)
                          : read_number(memory, class + layout->field_count, sizeof(u16));
    if (is_stream)
        hotspot_take_number(vm, &in); // Those that the JVM has added come last.

    u64 pool = read_pointer(memory, class + layout->constants);
    scoped(buffer_free) struct buffer text = { 0 };
    for (; count && !in.failed; count--) {
        struct field field = is_stream ? take_streamed_field(vm, &in) : take_packed_field(&in);
        text.count = 0;
        if (hotspot_read_constant(vm, memory, pool, field.name_index, &text) &&
            text_equal(buffer_text(&text), name))
            return field.offset;
    }
    return 0;
}
