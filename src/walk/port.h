// The walk port. The code in this folder is compiled into the kernel program and into user space,
// so it has no libc, no allocation, no globals and no loop over frames. The file that includes it
// defines `struct walk_port` and the reads below, and owns the loop.
#pragma once

#include "walk/types.h"

struct walk_port;

// Reads a word, at any alignment that the port can serve: a multiple of 8 always works. Words near
// the last one are nearly free, so use this for stacks and for frames that lie together.
walk_inline bool port_read_word(struct walk_port *port, u64 address, u64 *out);

// Reads all of `size` bytes or fails. In the kernel, the verifier must be able to bound `size`.
walk_inline bool port_read(struct walk_port *port, u64 address, void *out, u32 size);

// Objects of one kind often lie close together, so a port may read ahead for each kind.
enum port_heap { PORT_HEAP_CODE, PORT_HEAP_STRINGS, PORT_HEAP_COUNT };
enum { PORT_VIEW_BYTES = 256 };

// Reads at most PORT_VIEW_BYTES of an object, into `room` or into memory of the port's own, which
// lasts until the next view of that heap. NULL if it fails. `address` is a multiple of 8.
walk_inline const void *port_view(struct walk_port *port, enum port_heap heap, u64 address,
                                  void *room, u32 size);

// What a walk has worked out, and keeps for later samples. Any entry may be dropped at any time.
struct memo_entry {
    u64 check; // A hash of the key, and of whatever else must not have changed since.
    u64 words[3];
};

struct memo_set {
    struct memo_entry newer, older;
};

enum { MEMO_SETS = 512 };

// Makes `*key` one that no other process or program has, and returns its set. NULL if the port
// keeps nothing.
walk_inline struct memo_set *port_memo(struct walk_port *port, u64 *key);
