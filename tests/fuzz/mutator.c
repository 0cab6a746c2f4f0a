// Half of all mutations set one number to an extreme. libFuzzer's own seldom do, and most of them
// move the bytes that follow, which ruins a format that has offsets in it.
#include <string.h>

#include "base/buffer.h"
#include "base/map.h"
#include "base/scope.h"

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned seed);

static u64 pick(u64 *state, u64 count)
{
    *state = hash_bytes(state, sizeof(*state));
    return *state % count;
}

// Close to 0 or to a power of two, on either side of 0.
static u64 extreme(u64 *state, size_t width)
{
    u64 bits = 8 * width;
    u64 powers[] = { 0, 0, 1ULL << (bits - 1), 1ULL << (bits / 2), 1ULL << pick(state, bits) };
    u64 value = powers[pick(state, array_count(powers))];
    value += pick(state, 2) ? pick(state, 3) : pick(state, 64);
    return pick(state, 2) ? value : ~value;
}

static size_t set_varint(u8 *data, size_t size, size_t max_size, u64 *state)
{
    scoped(buffer_free) struct buffer varint = { 0 };
    buffer_add_varint(&varint, extreme(state, sizeof(u64)) >> 32 * pick(state, 2));
    size_t at = pick(state, size), replaced = pick(state, 2) ? 1 : min_u64(varint.count, size - at);
    if (size - replaced + varint.count > max_size)
        return size;
    memmove(data + at + varint.count, data + at + replaced, size - at - replaced);
    memcpy(data + at, varint.items, varint.count);
    return size - replaced + varint.count;
}

// To an extreme, or to what another word holds, which makes pointers loop and parts overlap.
static void set_word(u8 *data, size_t size, u64 *state)
{
    size_t width = (size_t)1 << pick(state, 4);
    size_t step = pick(state, 4) ? width : 1, places = (size - width) / step + 1;
    u64 value = extreme(state, width);
    if (!pick(state, 4))
        memcpy(&value, data + step * pick(state, places), width);
    memcpy(data + step * pick(state, places), &value, width);
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned seed)
{
    u64 state = seed;
    if (size < sizeof(u64) || !memchr(data, 0, size) || pick(&state, 2)) // Text has no NUL.
        return LLVMFuzzerMutate(data, size, max_size);
    if (!pick(&state, 4))
        return set_varint(data, size, max_size, &state);
    set_word(data, size, &state);
    return size;
}
