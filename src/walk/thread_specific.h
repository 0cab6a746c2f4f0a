// A thread's value for a pthread key.
#pragma once

#include "arch/tls.h"
#include "walk/port.h"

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
