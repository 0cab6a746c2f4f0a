// What a program says about itself: each thread has a stream of records, in order of time. An
// *event* is what never changes, and a *block* is one span of an event on a thread's stack of open
// blocks. docs/format.md has the encoding.
#pragma once

#include "recording/model.h"

enum {
    // Reading a clock takes longer than this, and each further digit would cost most of a byte for
    // each zone.
    ZONE_TIME_UNIT_NS = 10,
    ZONE_STEP_MAX_WIDTH = 56, // So that a step and the odd bits before it fit in one word.
    ZONE_TEXT_MAX_SIZE = 4096,
    ZONE_MAX_DEPTH = 4096, // A reader leaves out the blocks that lie deeper.
    ZONE_MAX_LABELS = 64,  // On one thread at a time.
};

// Stored in files, so it only ever grows at the end.
enum zone_op {
    ZONE_BEGIN,
    ZONE_END,
    ZONE_TEXT,
    ZONE_SUSPEND,
    ZONE_RESUME,
    ZONE_GAP,
    ZONE_MARK,
    ZONE_COUNTER,
    ZONE_SPAN_BEGIN,
    ZONE_SPAN_END,
    ZONE_LABEL,
    ZONE_OP_COUNT,
};

// A record's head is one byte: one of these, and below it the width of its step in time.
enum { ZONE_HEAD_BEGIN = 0, ZONE_HEAD_END = 64, ZONE_HEAD_OTHER = 128, ZONE_HEAD_WIDTH_MASK = 63 };

// The parts of a chunk. Bytes of one sort are kept together, so that they compress well.
enum zone_part { PART_HEADS, PART_EVENTS, PART_STEPS, PART_OTHERS, ZONE_PART_COUNT };

struct zone_record {
    u64 time_ns;
    u32 op; // enum zone_op
    zone_event_id event;
    u64 key;           // Of a suspended block or a span; the bits of a counter; a label's name.
    struct bytes text; // Need not be UTF-8.
};
