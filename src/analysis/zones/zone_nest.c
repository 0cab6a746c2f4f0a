#include "analysis/zones/zone_nest.h"

static bool is_in_chosen(const struct zone_nest *nest, const struct zone_view *view,
                         zone_event_id event)
{
    const bool *chosen = view->profile->zone_filter.events;
    return !chosen || chosen[event] || (nest->open.count && vector_last(&nest->open).in_chosen);
}

bool zone_nest_admits(struct zone_nest *nest, struct zone_view *view, zone_event_id event,
                      u64 time_ns)
{
    const struct profile *profile = view->profile;
    if (!profile->thread_selected[nest->thread])
        return false;
    bool in_chosen = is_in_chosen(nest, view, event);
    const struct thread_zones *own = &profile->recording->zones.threads.items[nest->thread];
    bool has_other_lane = nest->lane == LANE_BLOCKS ? own->end_range : own->end_chunk;
    if (!profile->zone_filter.labels[0] && (in_chosen || !has_other_lane))
        return in_chosen;
    struct zone_verdict verdict = zone_lookup_at(&view->probe, nest->thread, time_ns);
    return verdict.has_labels &&
           (in_chosen || (nest->lane == LANE_BLOCKS ? verdict.in_range : verdict.in_block));
}

static bool lies_in_group(const struct zone_nest *nest, const struct zone_view *view,
                          zone_group_id group)
{
    for (size_t i = nest->open.count; i--;) {
        const struct open_zone *outer = &nest->open.items[i];
        if (outer->visited && zone_event_of(view->profile, outer->piece.event).group == group)
            return true;
    }
    return false;
}

struct open_zone *zone_nest_push(struct zone_nest *nest, struct zone_view *view,
                                 zone_event_id event, u64 time_ns)
{
    vector_reserve(&nest->open, nest->open.count + 1);
    struct open_zone *zone = &nest->open.items[nest->open.count];
    zone_group_id group = zone_event_of(view->profile, event).group;
    u64 bit = 1ULL << group % 64, outer_bits = nest->open.count ? zone[-1].group_bits : 0;
    bool visited = time_ns < view->to_ns && zone_nest_admits(nest, view, event, time_ns);

    // Member by member, since clearing it all takes longer than the rest of a walk.
    zone->piece.thread = nest->thread;
    zone->piece.event = event;
    zone->piece.depth = nest->open.count ? zone[-1].piece.depth + zone[-1].visited : 0;
    zone->piece.lane = nest->lane;
    zone->piece.start_ns = max_u64(time_ns, view->from_ns);
    zone->piece.entered = false;
    zone->piece.recursive = outer_bits & bit && lies_in_group(nest, view, group);
    zone->piece.suspended_ns = 0;
    zone->history = (struct zone_history){ .has_beginning = true };
    zone->begin_ns = time_ns;
    zone->inner_ns = 0;
    zone->group_bits = outer_bits | (visited ? bit : 0);
    zone->in_chosen = is_in_chosen(nest, view, event);
    zone->visited = visited;
    nest->open.count++;
    return zone;
}

static void enter_outer(struct zone_nest *nest, const struct zone_visitor *visitor)
{
    size_t first = nest->open.count;
    while (first && !nest->open.items[first - 1].piece.entered)
        first--;
    for (struct open_zone *zone = nest->open.items + first;
         zone < nest->open.items + nest->open.count; zone++) {
        zone->piece.entered = true;
        if (zone->visited && visitor->enter)
            visitor->enter(visitor->context, &zone->piece);
    }
}

static bool overlaps(const struct zone_view *view, u64 start_ns, u64 end_ns)
{
    return start_ns < view->to_ns && (end_ns > view->from_ns || start_ns >= view->from_ns);
}

struct zone_history zone_nest_pop(struct zone_nest *nest, struct zone_view *view, u64 time_ns,
                                  enum zone_ending ending)
{
    struct open_zone *zone = &nest->open.items[--nest->open.count];
    struct zone_history *history = &zone->history;
    struct zone_piece *piece = &zone->piece;
    history->length_ns += time_ns - zone->begin_ns;
    if (!history->whole.thread)
        history->whole =
            (struct zone_extent){ nest->thread, zone->begin_ns, 0, history->length_ns };
    history->whole.end_ns = time_ns;
    u64 shown_ns = zone->inner_ns;
    if (zone->visited && overlaps(view, zone->begin_ns, time_ns)) {
        piece->end_ns = min_u64(time_ns, view->to_ns);
        shown_ns = piece->end_ns - piece->start_ns;
        piece->self_ns = shown_ns - zone->inner_ns;
        piece->ending = ending;
        piece->counts = history->has_beginning && !history->counted;
        piece->has_length = history->has_beginning && ending == ENDING_ENDED;
        piece->length_ns = history->length_ns;
        piece->whole = history->whole;
        piece->text = history->text.count ? buffer_text(&history->text) : "";
        history->counted = true;
        enter_outer(nest, view->visitor);
        if (view->visitor->leave)
            view->visitor->leave(view->visitor->context, piece);
    }
    if (nest->open.count)
        zone[-1].inner_ns += shown_ns;
    return *history;
}

void zone_nest_end(struct zone_nest *nest, struct zone_view *view, u64 time_ns,
                   enum zone_ending ending)
{
    struct zone_history history = zone_nest_pop(nest, view, time_ns, ending);
    if (history.text.items)
        buffer_free(&history.text);
}

void zone_view_span(struct zone_view *view, struct zone_range span, enum zone_ending ending,
                    const char *text)
{
    if (!view->visitor->leave || !overlaps(view, span.start_ns, span.end_ns))
        return;
    struct zone_piece piece = {
        .thread = span.thread,
        .event = span.event,
        .lane = LANE_SPANS,
        .start_ns = max_u64(span.start_ns, view->from_ns),
        .end_ns = min_u64(span.end_ns, view->to_ns),
        .ending = ending,
        .counts = true,
        .has_length = ending == ENDING_ENDED,
        .length_ns = span.end_ns - span.start_ns,
        .whole = { span.thread, span.start_ns, span.end_ns, span.end_ns - span.start_ns },
        .text = text,
    };
    piece.self_ns = piece.end_ns - piece.start_ns;
    view->visitor->leave(view->visitor->context, &piece);
}
