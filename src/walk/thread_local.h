// Where a thread has its copy of a thread-local variable.
#pragma once

#include "arch/tls.h"
#include "walk/port.h"

// The same for all threads of a process. thread_local_find() makes one.
struct thread_local_variable {
    s64 offset; // From the thread pointer if `module` is 0, and else in that module's block.
    u32 module;
    u32 is_musl;
};
_Static_assert(sizeof(struct thread_local_variable) == 16, "shared with the kernel");

// False if the thread has no copy: glibc makes that of a library from dlopen() on first use.
walk_inline bool thread_local_address(struct walk_port *port,
                                      const struct thread_local_variable *variable,
                                      u64 thread_pointer, u64 *out)
{
    u64 block = thread_pointer;
    if (variable->module) {
        // musl's vector has entries of one word, and its length in the first. glibc's have two
        // words, and the length comes before them.
        u64 entry_size = variable->is_musl ? 8 : 16;
        u64 at = thread_pointer +
                 (variable->is_musl ? (u64)TLS_VECTOR_OFFSET_MUSL : (u64)TLS_VECTOR_OFFSET);
        u64 vector = 0, length = 0;
        if (!port_read(port, at, &vector, sizeof(vector)) ||
            !port_read(port, vector - (variable->is_musl ? 0 : 16), &length, sizeof(length)) ||
            variable->module > length ||
            !port_read(port, vector + variable->module * entry_size, &block, sizeof(block)))
            return false;
    }
    *out = block + (u64)variable->offset;
    return block && block != ~0ULL;
}

// What pthread_getspecific() would return, or 0. `room` is overwritten.
walk_inline u64 thread_specific_value(struct walk_port *port, u64 thread_pointer, u32 key,
                                      bool is_musl, u64 *room)
{
    // glibc has blocks of 32, with a serial number before each value.
    u64 block = is_musl ? PTHREAD_KEYS_OFFSET_MUSL : PTHREAD_KEYS_OFFSET + key / 32 * 8;
    u64 offset = is_musl ? key * 8ULL : key % 32 * 16 + 8;
    return port_read(port, thread_pointer + block, room, 8) && *room &&
                   port_read(port, *room + offset, room, 8)
               ? *room
               : 0;
}
