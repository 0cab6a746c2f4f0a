// The walk port in the kernel, over the interrupted thread's memory.
//
// A read costs far more than the bytes that it copies, and where the kernel guards against
// speculation so does every return from a function. So reads are large, and hits are inline.
#pragma once

#include "bpf/kernel.h"
#include "bpf/shared.h"
#include "walk/port.h"

// Makes the compiler keep a bounds check that it could prove needless, for the verifier's sake.
#define opaque(variable) asm volatile("" : "+r"(variable))

const volatile struct settings settings SEC(SETTINGS_SECTION) = { 0 };
volatile struct exchange exchange SEC(EXCHANGE_SECTION);

enum { HEAP_WINDOW_BYTES = 4096, READ_AHEAD_BYTES = 1536 };

// Words are read through a direct-mapped cache. An interpreter's walk goes back and forth between
// its own stack and the native one, which the native walk has just read.
enum { BLOCK_BYTES = 2048, BLOCK_COUNT = 16, CACHE_BYTES = BLOCK_COUNT * BLOCK_BYTES };

// What was last read of one heap.
struct heap_window {
    u64 address, size;
    u64 words[(HEAP_WINDOW_BYTES + PORT_VIEW_BYTES) / sizeof(u64)];
};

struct walk_port {
    u64 read_errors;         // Not 0 if a port_read() has failed since this was cleared.
    u64 blocks[BLOCK_COUNT]; // The address of each.
    struct heap_window heaps[PORT_HEAP_COUNT];
    u64 words[CACHE_BYTES / sizeof(u64)];
};

// What was read at an earlier moment no longer holds.
walk_inline void port_forget_words(struct walk_port *port)
{
#pragma unroll
    for (u32 slot = 0; slot < BLOCK_COUNT; slot++)
        port->blocks[slot] = ~0ULL;
}

walk_inline void port_forget_heaps(struct walk_port *port)
{
    for (u32 heap = 0; heap < PORT_HEAP_COUNT; heap++)
        port->heaps[heap].address = port->heaps[heap].size = 0;
}

walk_inline bool port_read(struct walk_port *port, u64 address, void *out, u32 size)
{
    long error = bpf_probe_read_user(out, size, (const void *)address);
    port->read_errors |= error;
    return !error;
}

walk_inline u64 port_held_word(const struct walk_port *port, u64 address)
{
    return port->words[address % CACHE_BYTES / sizeof(u64)];
}

// Global, so that the verifier checks it once and not at every call.
__noinline int port_read_block(struct walk_port *port, u64 address, u64 *out)
{
    if (!port || !out)
        return 0;
    if (address % sizeof(u64))
        return port_read(port, address, out, sizeof(*out));

    u64 block = address & ~(u64)(BLOCK_BYTES - 1);
    u64 *held = &port->blocks[address / BLOCK_BYTES % BLOCK_COUNT];
    *held = ~0ULL;
    if (!port_read(port, block, &port->words[block % CACHE_BYTES / sizeof(u64)], BLOCK_BYTES))
        return 0;
    *held = block;
    *out = port_held_word(port, address);
    return 1;
}

// 0 if one block holds all of that range, and its words are aligned.
walk_inline u64 port_lacks_words(const struct walk_port *port, u64 start, u64 end)
{
    return (start & ~(u64)(BLOCK_BYTES - sizeof(u64))) ^
           port->blocks[(end - 1) / BLOCK_BYTES % BLOCK_COUNT];
}

walk_inline bool port_read_word(struct walk_port *port, u64 address, u64 *out)
{
    u64 block = address & ~(u64)(BLOCK_BYTES - sizeof(u64)); // None, unless it is aligned.
    if (block != port->blocks[address / BLOCK_BYTES % BLOCK_COUNT])
        return port_read_block(port, address, out) != 0;
    *out = port_held_word(port, address);
    return true;
}

// Without a branch for the verifier to follow. Both are below 2^63.
walk_inline u64 least_of(u64 a, u64 b)
{
    u64 difference = a - b;
    opaque(difference);
    return b + (difference & (u64)((s64)difference >> 63));
}

// It reads around an object only if the last one was near, and never into a page that may be
// absent. Global, like port_read_block().
__noinline int port_fill(struct heap_window *window, u64 address, u64 size)
{
    if (!window)
        return 0;
    u64 distance = address - window->address + READ_AHEAD_BYTES;
    u64 around = distance < window->size + 2 * READ_AHEAD_BYTES ? READ_AHEAD_BYTES : 0;
    u64 before = least_of(around, address & settings.page_mask);
    u64 after = least_of(around + PORT_VIEW_BYTES - size, -(address + size) & settings.page_mask);
    window->address = address - before;
    window->size = size = before + size + after;
    opaque(size);
    if (size <= sizeof(window->words) &&
        !bpf_probe_read_user(window->words, size, (const void *)window->address))
        return 1;
    window->size = 0;
    return 0;
}

walk_inline const void *port_view(struct walk_port *port, enum port_heap heap, u64 address,
                                  void *room, u32 size)
{
    struct heap_window *window = &port->heaps[heap];
    u64 offset = address - window->address;
    if ((offset >= HEAP_WINDOW_BYTES || offset + size > window->size) &&
        !port_fill(window, address, size))
        return NULL;
    return &window->words[(address - window->address) % HEAP_WINDOW_BYTES / sizeof(u64)];
}
