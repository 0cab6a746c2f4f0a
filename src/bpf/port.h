// The walk port in the kernel, over the interrupted thread's memory. Part of maps.h.
#pragma once

#include "walk/port.h"

walk_inline bool port_read(struct walk_port *port, u64 address, void *out, u32 size)
{
    return bpf_probe_read_user(out, size, (const void *)address) == 0;
}

// Global, so that the verifier checks it once and not at every call.
__noinline int port_read_through_window(struct walk_port *port, u64 address, u64 *out)
{
    if (!port || !out)
        return 0;
    if (address % sizeof(u64))
        return port_read(port, address, out, sizeof(*out));

    u64 block = address & ~(u64)(WINDOW_BYTES - 1);
    if (block != port->window_address) {
        port->window_address = ~0ULL;
        if (!port_read(port, block, port->window, WINDOW_BYTES))
            return 0;
        port->window_address = block;
    }
    *out = port->window[address % WINDOW_BYTES / sizeof(u64)];
    return 1;
}

walk_inline bool port_read_word(struct walk_port *port, u64 address, u64 *out)
{
    return port_read_through_window(port, address, out) != 0;
}
