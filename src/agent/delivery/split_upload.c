#include "agent/delivery/split_upload.h"

#include <string.h>

#include "analysis/heap_totals.h"
#include "analysis/measure.h"
#include "base/scope.h"
#include "base/text.h"

struct cutter {
    const struct backend *backend;
    request_handler *handle;
    void *context;
    struct buffer encoded;
    u32 parts_made;
    bool *has_heap; // By process id.
};

// A server would drop the innermost frames, and so give their time to a caller. This keeps them
// and any root frame, and marks the gap as a recording does.
static stack_id shorten(struct tables *tables, stack_id stack, size_t depth, u32_vector *frames)
{
    tables_stack_frames(tables, stack, frames);
    if (frames->count <= depth)
        return stack;
    bool has_root = tables_frame_function(tables, frames->items[0]).kind == FUNCTION_ROOT;
    stack = has_root ? tables_add_stack(tables, 0, frames->items[0]) : 0;
    stack = tables_add_stack(
        tables, stack, tables_add_named_frame(tables, FUNCTION_MARK, 0, "[truncated stack]", 0));
    for (size_t i = frames->count - (depth - 1 - has_root); i < frames->count; i++)
        stack = tables_add_stack(tables, stack, frames->items[i]);
    return stack;
}

// Makes the profile's totals match the labelled ones, one for one.
static void settle_totals(struct profile *profile, struct labelled_totals *totals, size_t depth)
{
    scoped(vector_release) u32_vector frames = { 0 };
    profile->totals.count = 0;
    for (size_t i = 0; i < totals->list.count; i++) {
        struct stack_total *total = &totals->list.items[i].total;
        if (depth)
            total->stack = shorten(&profile->recording->tables, total->stack, depth, &frames);
        vector_push(&profile->totals, *total);
    }
}

static void hand_over(struct cutter *cutter, const struct part *part, bool fits)
{
    scoped(request_free) struct request request = {
        .plain_size = part->encoded.size,
        .start_unix_s = profile_unix_span(part->profile).start_ns / NS_PER_S,
    };
    for (size_t i = 0; i < part->profile->totals.count; i++)
        request.samples += part->profile->totals.items[i].samples;
    if (fits)
        cutter->backend->protocol->wrap(cutter->backend, part, &request);
    cutter->handle(cutter->context, &request);
    cutter->parts_made++;
}

static process_id process_of(const struct profile *profile, const struct stack_total *total)
{
    return profile->recording->threads.items[total->thread].process;
}

// A part is the profile with only a run of its totals. Its size is known once it is encoded, so the
// run's length follows the size of the last try.
static void cut_by_size(struct cutter *cutter, const struct profile *profile,
                        struct labelled_totals *totals)
{
    enum { FIRST_TRY = 16000 };
    const struct protocol *protocol = cutter->backend->protocol;
    size_t most = protocol->max_totals ? protocol->max_totals : SIZE_MAX;
    struct profile view = *profile;
    __auto_type all = totals->list;
    size_t length = FIRST_TRY;
    for (size_t left = profile->totals.count; left;) {
        view.totals.count = totals->list.count = min_u64(min_u64(length, most), left);
        struct part part = { .profile = &view,
                             .totals = totals,
                             .process = process_of(profile, view.totals.items),
                             .number = cutter->parts_made };
        cutter->encoded.count = 0;
        protocol->encode(cutter->backend, &part, &cutter->encoded);
        part.encoded = buffer_bytes(&cutter->encoded);

        bool fits = part.encoded.size <= protocol->max_size;
        length = max_u64(1, view.totals.count * (protocol->max_size / 4 * 3) / part.encoded.size);
        if (fits || view.totals.count == 1) {
            hand_over(cutter, &part, fits);
            view.totals.items += view.totals.count;
            totals->list.items += view.totals.count;
            left -= view.totals.count;
        }
    }
    totals->list = all;
}

struct grouping {
    const struct backend *backend;
    const struct profile *profile;
};

static int compare_services(const void *left, const void *right, void *context)
{
    const struct grouping *by = context;
    const struct process_row *rows = by->profile->recording->processes.items;
    process_id a = process_of(by->profile, &((const struct labelled_total *)left)->total);
    process_id b = process_of(by->profile, &((const struct labelled_total *)right)->total);
    if (a == b)
        return 0;
    return compare_u64(rows[a].container, rows[b].container)
               ?: strcmp(backend_service(by->backend, by->profile, a),
                         backend_service(by->backend, by->profile, b));
}

// Each service and container gets parts of its own, if the protocol needs that.
static void cut(struct cutter *cutter, struct profile *profile, struct labelled_totals *totals)
{
    const struct protocol *protocol = cutter->backend->protocol;
    struct grouping by = { cutter->backend, profile };
    __auto_type all = totals->list;
    if (!protocol->takes_many_services && all.count)
        qsort_r(all.items, all.count, sizeof(*all.items), compare_services, &by);
    settle_totals(profile, totals, protocol->max_depth);
    struct profile view = *profile;
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && (protocol->takes_many_services ||
                                   !compare_services(&all.items[first], &all.items[end], &by)))
            end++;
        view.totals.items = profile->totals.items + first;
        totals->list.items = all.items + first;
        view.totals.count = totals->list.count = end - first;
        cut_by_size(cutter, &view, totals);
    }
    totals->list = all;
}

static struct error *cut_heap(struct cutter *cutter, const struct profile *like)
{
    scoped(heap_totals_free) struct heap_totals heap;
    struct error *err = heap_totals_build(&heap, like);
    if (err)
        return err;
    const struct recording *recording = like->recording;
    for (size_t i = 0; i < heap.totals.list.count; i++)
        cutter->has_heap[recording->threads.items[heap.totals.list.items[i].total.thread].process] =
            true;
    cut(cutter, &heap.profile, &heap.totals);
    return NULL;
}

// Where both have one type, the same memory would count twice.
static void drop_processes_with_heap(const struct cutter *cutter, const struct recording *recording,
                                     struct labelled_totals *totals)
{
    size_t kept = 0;
    for (size_t i = 0; i < totals->list.count; i++) {
        if (!cutter->has_heap[recording->threads.items[totals->list.items[i].total.thread].process])
            totals->list.items[kept++] = totals->list.items[i];
    }
    totals->list.count = kept;
}

static struct error *cut_measure(struct cutter *cutter, struct recording *recording,
                                 struct measure_entry measure)
{
    const struct protocol *protocol = cutter->backend->protocol;
    // A backend joins the intervals by name, and a namesake may be in only some of them.
    struct selection selection = {
        .measure = measure.measure,
        .type_name = measure.name,
        .root = protocol->root,
        .bare_names = true,
    };
    scoped(profile_close) struct profile profile = { 0 };
    struct error *err = profile_open(&profile, recording, &selection);
    if (err)
        return err;
    if (profile_heap_measure(&profile))
        return cut_heap(cutter, &profile);
    scoped(labelled_totals_free) struct labelled_totals totals;
    labelled_totals_build(&totals, &profile);
    if (profile.type && !protocol->takes_any_type)
        drop_processes_with_heap(cutter, recording, &totals);
    cut(cutter, &profile, &totals);
    return NULL;
}

// The heap goes by itself, as one profile.
static bool is_sent(const struct protocol *protocol, const struct recording *recording,
                    struct measure_entry entry)
{
    if (entry.measure != MEASURE_TYPED)
        return entry.measure == MEASURE_CPU || entry.measure == protocol->waits_measure;
    return !recording->sample_types.items[entry.type].heap &&
           (protocol->takes_any_type || text_equal(entry.name, "rss-growth"));
}

struct error *split_upload(const struct backend *backend, struct recording *recording,
                           request_handler *handle, void *context)
{
    scoped(memory_free) bool *has_heap = alloc_zeroed(recording->processes.count, sizeof(bool));
    struct cutter cutter = {
        .backend = backend, .handle = handle, .context = context, .has_heap = has_heap
    };
    scoped(vector_release) measure_vector measures = { 0 };
    measure_list(recording, &measures);
    struct measure_entry heap = { MEASURE_TYPED, recording->heap_types[HEAP_LIVE],
                                  heap_measure_name(HEAP_LIVE), UNIT_BYTES };
    struct error *err = heap.type ? cut_measure(&cutter, recording, heap) : NULL;
    for (size_t i = 0; !err && i < measures.count; i++) {
        if (is_sent(backend->protocol, recording, measures.items[i]))
            err = cut_measure(&cutter, recording, measures.items[i]);
    }
    buffer_free(&cutter.encoded);
    return err;
}
