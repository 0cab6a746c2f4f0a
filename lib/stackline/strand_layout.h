// What the Python package shows of a suspended task, for a recorder that reads the program's memory
// while it runs: the zones that the task has open, and its labels. The task keeps an object in the
// attribute STRAND_ATTRIBUTE, in which a `struct strand_notice` follows the object's header.
//
// The recorder reads the clock, then the task's frames, then the notice. If that has not changed
// since the clock was read, it belongs with those frames.
#pragma once

#include <stdint.h>

#define STRAND_ATTRIBUTE "_stackline_strand"
#define STRAND_MAGIC 0x31444e5254534c53ULL // "SLSTRND1"

// The task has changed its zones or labels, and has yet to be suspended with them.
#define STRAND_CHANGING UINT64_MAX

enum { STRAND_MAX_ZONES = 256, STRAND_MAX_LABEL_BYTES = 1024, STRAND_MAX_EVENT_BYTES = 8192 };

struct strand_notice {
    uint64_t magic;
    uint64_t task_address;
    uint64_t clock_address; // Of a uint64_t that goes up whenever any notice changes.
    uint64_t changed_at;    // On that clock.
    // Of the notice of what runs the task's loop. The task is inside those zones too.
    uint64_t around_address;
    // Of the addresses of `zone_count` and then `maker_count` events, each from the outermost, and
    // then the labels: key, NUL, value, NUL...
    uint64_t data_address;
    uint32_t zone_count;
    uint32_t maker_count; // The zones that the task which made this one had open at the time.
    uint32_t labels_size;
    uint32_t has_scope; // It is inside some `with labels`, even if that leaves it none.
};

// It is never freed. Subsystem, name, function and file follow it, each with a NUL.
struct strand_event {
    uint32_t texts_size;
    uint32_t line, color;
    uint32_t unused;
};

_Static_assert(sizeof(struct strand_notice) == 64, "shared layout");
_Static_assert(sizeof(struct strand_event) == 16, "shared layout");
