// The open zones of one lane of one thread, for zone_walk. It applies the selection, adds up self
// time, and calls the visitor. Private to this folder.
#pragma once

#include "analysis/zones/zone_walk.h"

// What a zone keeps from one piece to the next.
struct zone_history {
    u64 length_ns;
    struct zone_extent whole; // Its thread is 0 until a piece has ended.
    bool has_beginning;
    bool counted;
    struct buffer text;
};

struct open_zone {
    struct zone_piece piece;
    struct zone_history history;
    u64 begin_ns; // Uncut.
    u64 inner_ns;
    u64 group_bits; // A bit for the group of each visited zone from here outwards.
    bool in_chosen, visited;
};

struct zone_view {
    const struct profile *profile;
    const struct zone_visitor *visitor;
    u64 from_ns, to_ns;
    struct zone_lookup probe;
};

struct zone_nest {
    thread_id thread;
    enum zone_lane lane;
    vector(struct open_zone) open;
};

// Whether the selection takes what begins now, inside the nest's innermost zone.
bool zone_nest_admits(struct zone_nest *nest, struct zone_view *view, zone_event_id event,
                      u64 time_ns);

// The result lasts until the next push.
struct open_zone *zone_nest_push(struct zone_nest *nest, struct zone_view *view,
                                 zone_event_id event, u64 time_ns);

// The caller owns the text of the result.
struct zone_history zone_nest_pop(struct zone_nest *nest, struct zone_view *view, u64 time_ns,
                                  enum zone_ending ending);

// The same, for a zone that is over.
void zone_nest_end(struct zone_nest *nest, struct zone_view *view, u64 time_ns,
                   enum zone_ending ending);

// Visits one that nests in nothing, and that the selection has admitted.
void zone_view_span(struct zone_view *view, struct zone_range span, enum zone_ending ending,
                    const char *text);
