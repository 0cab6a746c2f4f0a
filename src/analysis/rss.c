#include "analysis/rss.h"

#include "base/scope.h"

enum { POINTS_PER_TRACK = 4096 };

// The selected time, with an exclusive end.
struct window {
    u64 from_ns, to_ns;
};

static struct window window_of(const struct selection *selection)
{
    return selection ? (struct window){ selection->from_ns, selection_end_ns(selection) }
                     : (struct window){ 0, UINT64_MAX };
}

static bool has_sizes(const struct rss_reading *reading)
{
    return !(reading->flags & RSS_NO_SIZES);
}

// What the reading says of the time since the one before, which was at `before_ns`. A spike counts
// only if all of that time is in the window.
static u64 peak_of(const struct rss_reading *reading, u64 before_ns, struct window window)
{
    bool has_spike = (reading->flags & (RSS_NEW_PEAK | RSS_OF_FAMILY)) == RSS_NEW_PEAK &&
                     before_ns >= window.from_ns;
    return max_u64(has_sizes(reading) ? rss_bytes(reading) : 0,
                   has_spike ? reading->high_water_bytes : 0);
}

struct summing {
    u64 before_ns, high_water_bytes;
    bool is_read_to_the_end;
};

static void add_sizes(struct process_rss *rss, const struct rss_reading *reading)
{
    if (!rss->highest.process || rss_bytes(reading) > rss_bytes(&rss->highest))
        rss->highest = *reading;
    rss->last = *reading;
}

// The last reading before the window holds into it.
static void begin_with(struct process_rss *rss, const struct rss_reading *reading)
{
    *rss = (struct process_rss){ .peak_bytes = rss_bytes(reading) };
    add_sizes(rss, reading);
}

static void add_reading(struct process_rss *rss, struct summing *sum,
                        const struct rss_reading *reading, struct window window)
{
    if (reading->flags & RSS_OF_FAMILY) {
        if (!window.from_ns && reading->time_ns < window.to_ns)
            rss->family_peak_bytes = reading->high_water_bytes;
        return;
    }
    if (reading->time_ns >= window.to_ns) {
        // A mark that has not risen by the first reading past the end did not rise before it.
        if (sum->before_ns < window.to_ns)
            sum->is_read_to_the_end = !(reading->flags & RSS_NEW_PEAK);
        sum->before_ns = reading->time_ns;
        return;
    }
    u64 peak_bytes = peak_of(reading, sum->before_ns, window);
    sum->before_ns = reading->time_ns;
    sum->high_water_bytes = max_u64(sum->high_water_bytes, reading->high_water_bytes);
    sum->is_read_to_the_end = reading->flags & RSS_FINAL;
    if (reading->time_ns < window.from_ns) {
        if (has_sizes(reading))
            begin_with(rss, reading);
        return;
    }
    if (reading->flags & RSS_OOM_KILLED)
        rss->oom_victim = reading->process;
    if (has_sizes(reading))
        add_sizes(rss, reading);
    if (peak_bytes > rss->peak_bytes) {
        rss->peak_bytes = peak_bytes;
    }
}

void rss_summarize(const struct recording *recording, const struct selection *selection,
                   process_rss_vector *out)
{
    struct window window = window_of(selection);
    size_t count = recording->processes.count;
    out->count = 0;
    vector_resize(out, count);
    scoped(memory_free) struct summing *sums = alloc_zeroed(count, sizeof(*sums));
    for (size_t id = 1; id < count; id++)
        sums[id].before_ns = recording->processes.items[id].start_ns;

    scoped(rss_reader_free) struct rss_reader in = { .recording = recording };
    for (struct rss_reading reading; rss_reader_next(&in, &reading);)
        add_reading(&out->items[reading.process], &sums[reading.process], &reading, window);

    for (size_t id = 1; id < count; id++) {
        struct process_rss *rss = &out->items[id];
        u64 end_ns = recording->processes.items[id].end_ns;
        if (window.from_ns && end_ns < window.from_ns)
            *rss = (struct process_rss){ 0 };
        if (!rss->peak_bytes)
            continue;
        if (sums[id].high_water_bytes > rss->peak_bytes)
            rss->earlier_peak_bytes = sums[id].high_water_bytes;
        rss->is_cut_short = !sums[id].is_read_to_the_end && end_ns < window.to_ns;
        rss->peak_is_exact = sums[id].is_read_to_the_end && !rss->earlier_peak_bytes;
    }
}

static void join(struct process_rss *into, const struct process_rss *other)
{
    struct process_rss joined = other->peak_bytes > into->peak_bytes ? *other : *into;
    joined.oom_victim = into->oom_victim ?: other->oom_victim;
    joined.family_peak_bytes = max_u64(into->family_peak_bytes, other->family_peak_bytes);
    joined.last = other->last.time_ns >= into->last.time_ns ? other->last : into->last;
    *into = joined;
}

void rss_join_reruns(const struct recording *recording, process_rss_vector *all)
{
    scoped(map_free) struct map joined = map_of(u32[3], struct process_rss);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t id = 1; id < all->count; id++) {
            const struct process_row *row = &recording->processes.items[id];
            struct process_rss *sum =
                map_insert(&joined, (u32[]){ row->pid, row->exe, row->command }, NULL);
            if (pass)
                all->items[id] = *sum;
            else
                join(sum, &all->items[id]);
        }
    }
}

struct tracing {
    struct rss_track track;
    bool is_selected;
    u64 before_ns;
    u64 joins_until_ns; // A reading before this replaces the last point.
};

static void add_point(struct tracing *tracing, const struct rss_reading *reading,
                      struct window window, u64 spacing_ns)
{
    struct rss_track *track = &tracing->track;
    bool is_early = reading->time_ns < window.from_ns;
    struct rss_point last =
        track->points.count ? vector_last(&track->points) : (struct rss_point){ 0 };
    struct rss_point point = last;
    point.time_ns = max_u64(max_u64(reading->time_ns, window.from_ns), last.time_ns);
    point.peak_bytes = peak_of(reading, tracing->before_ns, window);
    tracing->before_ns = reading->time_ns;
    track->was_oom_killed |= !is_early && reading->flags & RSS_OOM_KILLED;
    if (has_sizes(reading)) {
        point.anonymous_bytes = reading->anonymous_bytes;
        point.file_bytes = reading->file_bytes;
        point.swap_bytes = reading->swap_bytes;
    } else if (!point.peak_bytes) {
        return;
    }

    if (is_early) {
        track->points.count = 0;
    } else if (point.time_ns < tracing->joins_until_ns && track->points.count > 1) {
        point.peak_bytes = max_u64(point.peak_bytes, last.peak_bytes);
        track->points.count--;
    } else {
        tracing->joins_until_ns = point.time_ns + spacing_ns;
    }
    vector_push(&track->points, point);
}

void rss_tracks_read(const struct profile *profile, rss_tracks *out)
{
    const struct recording *recording = profile->recording;
    struct window window = window_of(&profile->selection);
    u64 end_ns = min_u64(window.to_ns, recording->duration_ns);
    u64 spacing_ns = (end_ns - min_u64(end_ns, window.from_ns)) / POINTS_PER_TRACK;

    size_t count = recording->processes.count;
    scoped(memory_free) struct tracing *all = alloc_zeroed(count, sizeof(*all));
    for (size_t id = 1; id < count; id++)
        all[id].before_ns = recording->processes.items[id].start_ns;
    for (thread_id id = 1; id < recording->threads.count; id++)
        all[recording->threads.items[id].process].is_selected |= profile->thread_selected[id];

    scoped(rss_reader_free) struct rss_reader in = { .recording = recording };
    for (struct rss_reading reading; rss_reader_next(&in, &reading);) {
        if (all[reading.process].is_selected && reading.time_ns < window.to_ns &&
            !(reading.flags & RSS_OF_FAMILY) &&
            recording->processes.items[reading.process].end_ns >= window.from_ns)
            add_point(&all[reading.process], &reading, window, spacing_ns);
    }
    for (process_id id = 1; id < count; id++) {
        all[id].track.process = id;
        if (all[id].track.points.count)
            vector_push(out, all[id].track);
    }
}
