// The walk port in user space, over any memory. Include it before a header of walk/.
#pragma once

#include "target/memory/memory.h"
#include "walk/managed.h"
#include "walk/port.h"

// What walks keep for later ones. Several threads may share the sets, each with its own `owner`.
struct walk_memo {
    struct memo_set *sets; // MEMO_SETS of them, or NULL.
    u64 owner;
};

struct walk_port {
    struct memory *memory;
    struct walk_memo memo;
};

walk_inline bool port_read(struct walk_port *port, u64 address, void *out, u32 size)
{
    return memory_read(port->memory, address, out, size);
}

walk_inline bool port_read_word(struct walk_port *port, u64 address, u64 *out)
{
    return port_read(port, address, out, sizeof(*out));
}

walk_inline const void *port_view(struct walk_port *port, enum port_heap heap, u64 address,
                                  void *room, u32 size)
{
    return port_read(port, address, room, size) ? room : NULL;
}

walk_inline struct memo_set *port_memo(struct walk_port *port, u64 *key)
{
    *key = hash_word(port->memo.owner, *key);
    return port->memo.sets ? &port->memo.sets[*key % MEMO_SETS] : NULL;
}
