#include "cli/report/heap.h"

#include <inttypes.h>

#include "analysis/heap_remarks.h"
#include "analysis/measure.h"
#include "analysis/rss.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/weights.h"
#include "recording/growth.h"

enum { TOP_SITES = 5 };

struct site_total {
    const char *name;
    u64 weight;
    double variance;
};

// The innermost frame from `stack` outwards that is managed, and if `own` the program's. 0 if none.
static stack_id find_managed(const struct profile *profile, stack_id stack, bool own)
{
    const struct tables *tables = profile->tables;
    for (; stack; stack = tables->stacks.items[stack].parent) {
        frame_id frame = tables->stacks.items[stack].frame;
        if (tables_frame_function(tables, frame).kind == FUNCTION_MANAGED &&
            (!own || profile_frame_origin(profile, frame) == ORIGIN_OWN))
            break;
    }
    return stack;
}

// A line of an extension or of a package says what holds the memory, but not which call it was.
static void add_site_name(const struct profile *profile, stack_id stack, struct buffer *out)
{
    const struct tables *tables = profile->tables;
    if (!stack)
        buffer_add_text(out, NO_FRAMES_LABEL);
    const stack_id places[] = { stack, find_managed(profile, stack, false),
                                find_managed(profile, stack, true) };
    for (size_t i = 0; i < array_count(places) && places[i]; i++) {
        if (i && places[i] == places[i - 1])
            continue;
        buffer_add_text(out, i ? ", from " : "");
        profile_line_label(profile, tables->stacks.items[places[i]].frame, out);
    }
}

static int compare_sites(const void *left, const void *right)
{
    const struct site_total *a = left, *b = right;
    return compare_u64(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

static void add_sites(const struct profile *profile, size_t line_width, struct buffer *out)
{
    scoped(interner_free) struct interner names = { 0 };
    scoped(vector_release) vector(struct site_total) sites = { 0 };
    scoped(buffer_free) struct buffer text = { 0 };
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        text.count = 0;
        add_site_name(profile, total->stack, &text);
        u32 name = interner_add_text(&names, buffer_text(&text));
        vector_resize(&sites, interner_count(&names) - 1);
        sites.items[name - 1].name = interner_text(&names, name);
        sites.items[name - 1].weight += total->weight;
        sites.items[name - 1].variance += total->variance;
    }
    vector_sort(&sites, compare_sites);

    scoped(columns_free) struct columns table = columns_new("rrrl", line_width);
    columns_add_titles(&table, "|Bytes|Error|Allocated by");
    u64 whole = profile->counts.weight;
    for (size_t i = 0; i < min_u64(sites.count, TOP_SITES); i++) {
        if (i && sites.items[i].weight < whole / 100)
            break;
        weight_add_cells(&table, UNIT_BYTES, sites.items[i].weight, whole);
        weight_add_error(&table, profile, sites.items[i].weight, sites.items[i].variance);
        columns_add(&table, "%s", sites.items[i].name);
    }
    if (sites.count)
        columns_print(&table, out);
}

// Fails only as `like` would have.
static void open_measure(struct profile *profile, const struct profile *like,
                         enum heap_measure measure)
{
    struct selection selection = like->selection;
    selection_set_measure(&selection, heap_measure_name(measure));
    selection.ends_at_sites = selection.merges_threads = true;
    selection.root = ROOT_NONE;
    error_free(profile_open(profile, like->recording, &selection));
}

// Of those with a sampled allocation, the one with the highest RSS. 0 if no RSS is known.
static process_id find_largest(const struct recording *recording, const process_rss_vector *rss,
                               bool *is_alone)
{
    process_id first = 0, largest = 0;
    *is_alone = true;
    scoped(sample_reader_free) struct sample_reader in = {
        .recording = recording, .type = recording->heap_types[HEAP_ALLOCATED]
    };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        process_id process = recording->threads.items[sample.thread].process;
        first = first ?: process;
        *is_alone &= process == first;
        if (rss->items[process].peak_bytes > rss->items[largest].peak_bytes)
            largest = process;
    }
    return largest;
}

static u64 peak_of_process(const struct recording *recording, process_id process)
{
    const struct process_row *row = &recording->processes.items[process];
    struct heap_scope scope = { row->pid, true, row->start_ns, row->end_ns };
    scoped(held_heap_free) struct held_heap held;
    held_heap_find(&held, recording, scope, HEAP_PEAK);
    u64 bytes = 0;
    for (size_t i = 0; i < held.blocks.count; i++)
        bytes += held.blocks.items[i].weight;
    return bytes;
}

// Peaks are compared, since a spike is often over before the next reading of the RSS.
static void add_unexplained(const struct profile *peak, struct buffer *out)
{
    const struct recording *recording = peak->recording;
    scoped(vector_release) process_rss_vector all = { 0 };
    rss_summarize(recording, NULL, &all);
    bool is_alone;
    process_id process = find_largest(recording, &all, &is_alone);
    if (!process)
        return;
    const struct process_rss *rss = &all.items[process];
    u64 heap_bytes = is_alone ? peak->counts.weight : peak_of_process(recording, process);
    u64 file_bytes = min_u64(rss->highest.file_bytes, rss->peak_bytes);
    u64 own_bytes = rss->peak_bytes - file_bytes + rss->highest.swap_bytes;

    buffer_add_text(out, "Of the peak RSS of ");
    text_add_printable(out, profile_process_name(peak, process));
    buffer_printf(out, " (pid %u), %s", recording->processes.items[process].pid,
                  unit_format(UNIT_BYTES, rss->peak_bytes).text);
    if (rss->highest.swap_bytes)
        buffer_printf(out, " and %s in swap",
                      unit_format(UNIT_BYTES, rss->highest.swap_bytes).text);
    if (heap_bytes > own_bytes) {
        buffer_printf(out, ", the heap explains all but %s of mapped files.\n",
                      unit_format(UNIT_BYTES, file_bytes).text);
        if (heap_bytes - own_bytes > 3 * standard_error(peak->counts.variance))
            buffer_printf(out, "%s of its heap was allocated but not resident.\n",
                          unit_format(UNIT_BYTES, heap_bytes - own_bytes).text);
        return;
    }
    buffer_printf(out,
                  ", the heap explains %s and mapped files %s.\nUnexplained: %s, such as "
                  "fragmentation, the allocator's overhead, stacks and static data.\n",
                  unit_format(UNIT_BYTES, heap_bytes).text,
                  unit_format(UNIT_BYTES, file_bytes).text,
                  unit_format(UNIT_BYTES, own_bytes - heap_bytes).text);
}

static void add_heading(const struct profile *profile, struct buffer *out)
{
    buffer_add_text(out, "Heap: ");
    profile_add_heap_headline(profile, out);
    buffer_add_byte(out, '\n');
}

void summary_add_heap(const struct profile *like, size_t line_width, struct buffer *out)
{
    const struct recording *recording = like->recording;
    if (!recording->heap_types[HEAP_ALLOCATED])
        return;
    scoped(profile_close) struct profile allocated;
    open_measure(&allocated, like, HEAP_ALLOCATED);
    if (!allocated.totals.count) {
        report_add_empty_heap(&allocated, out);
        profile_add_heap_warning(&allocated, out);
        buffer_add_byte(out, '\n');
        return;
    }

    scoped(profile_close) struct profile peak;
    open_measure(&peak, like, HEAP_PEAK);
    add_heading(&peak, out);
    add_sites(&peak, line_width, out);
    add_unexplained(&peak, out);
    buffer_add_byte(out, '\n');

    scoped(profile_close) struct profile live;
    open_measure(&live, like, HEAP_LIVE);
    add_heading(&live, out);
    add_sites(&live, line_width, out);
    profile_add_heap_warning(&live, out);
    buffer_add_byte(out, '\n');

    struct type_total blocks =
        measure_total(recording, &like->selection, recording->heap_types[HEAP_ALLOCATIONS]);
    buffer_add_text(out, "Heap: ");
    profile_add_heap_headline(&allocated, out);
    buffer_printf(out, " in all, in %" PRIu64 " ± %" PRIu64 " blocks\n", blocks.weight,
                  standard_error(blocks.variance));
    add_sites(&allocated, line_width, out);
    buffer_add_byte(out, '\n');
}

void report_add_empty_heap(const struct profile *profile, struct buffer *out)
{
    const struct recording *recording = profile->recording;
    sample_type_id allocated = recording->heap_types[HEAP_ALLOCATED];
    u64 interval = recording->sample_types.items[allocated].period;
    buffer_add_text(out, heap_measure_is_held(profile_heap_measure(profile))
                             ? "No sampled block was held."
                             : "No allocation was sampled.");
    if (interval)
        buffer_printf(out, " Less than about %s can go unseen; --memory-interval lowers that.",
                      unit_format(UNIT_BYTES, 3 * interval).text);
    if (measure_has_growth(recording) &&
        !measure_total(recording, &profile->selection, allocated).samples)
        buffer_add_text(out, "\n" GROWTH_HINT);
    buffer_add_byte(out, '\n');
}

void report_put_heap(struct json *json, const struct profile *profile)
{
    enum heap_measure measure = profile_heap_measure(profile);
    if (!measure)
        return;
    json_put_uint(json, "lost_allocations", profile->heap.lost_allocations);
    json_put_uint(json, "lost_frees", profile->heap.lost_frees);
    if (!heap_measure_is_held(measure))
        return;
    json_put_uint(json, "maybe_freed",
                  min_u64(profile->heap.is_damaged ? UINT64_MAX : profile->heap.doubtful_bytes,
                          profile->counts.weight));
    json_put_seconds(json, "time_s", profile->heap.moment_ns);
    json_put_bool(json, "at_exit", profile->heap.is_at_exit);
}
