// An interpreter's global variables.
#pragma once

#include "walk/managed.h"
#include "walk/port.h"

// `variable` is the address itself, or with the low bit set that of a word which holds it. 0 until
// the loader has filled that in. `room` is overwritten.
walk_inline u64 variable_address(struct walk_port *port, u64 variable, u64 *room)
{
    if (!(variable & 1))
        return variable;
    return port_read(port, variable - 1, room, sizeof(*room)) ? *room : 0;
}

// Tells the one thread that runs an interpreter from the others, given a live object on that one's
// stack. The thread pointer of each other thread lies at the top of its own.
walk_inline bool thread_may_have_on_stack(const struct managed_thread *thread, u64 address)
{
    u64 sp = thread->stack_pointer;
    return !sp || (sp <= address && thread->thread_pointer - sp > address - sp);
}
