#include "cli/report/remarks.h"

#include <inttypes.h>

#include "analysis/heap_remarks.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/heap.h"

#define IDLE_WORTH_A_HINT_NS (100 * NS_PER_MS)

static void add_share(struct buffer *out, u64 part, u64 whole)
{
    double percent = 100.0 * (double)part / (double)whole;
    if (percent < 0.05)
        buffer_add_text(out, " (under 0.1%)");
    else
        buffer_printf(out, " (%.1f%%)", percent);
}

static void add_status(const struct profile *profile, enum stack_status status, const char *title,
                       struct buffer *out)
{
    const struct profile_counts *counts = &profile->counts;
    if (!counts->by_status[status])
        return;
    buffer_printf(out, "%s: %" PRIu64, title, counts->by_status[status]);
    add_share(out, counts->by_status[status], counts->samples);
    const char *separator = ": ";
    for (enum stack_end end = 0; end < STACK_END_COUNT; end++) {
        if (stack_end_status(end) != status || !counts->by_end[end])
            continue;
        buffer_printf(out, "%s%s", separator, recording_end_reason(profile->recording, end).text);
        if (counts->by_end[end] != counts->by_status[status])
            buffer_printf(out, " (%" PRIu64 ")", counts->by_end[end]);
        separator = ", ";
    }
    buffer_add_byte(out, '\n');
}

static void add_unattributed(const struct profile_counts *counts, struct buffer *out)
{
    const struct unattributed_time *time = &counts->unattributed;
    if (!time->total_ns)
        return;
    buffer_printf(out, "Unattributed CPU time: %.3f s", (double)time->total_ns / NS_PER_S);
    add_share(out, time->total_ns, counts->by_activity_ns[STATE_ON_CPU]);
    const char *separator = ": ";
    for (enum unattributed_cause cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        if (!time->by_cause_ns[cause])
            continue;
        buffer_printf(out, "%s%s", separator, unattributed_cause_name(cause));
        if (time->by_cause_ns[cause] != time->total_ns)
            buffer_printf(out, " (%.3f s)", (double)time->by_cause_ns[cause] / NS_PER_S);
        separator = ", ";
    }
    buffer_add_byte(out, '\n');
}

void remarks_add_losses(const struct profile *profile, struct buffer *out)
{
    add_unattributed(&profile->counts, out);
    struct losses losses = profile->recording->losses;
    if (losses.samples)
        buffer_printf(out, "Lost samples: %" PRIu64 "%s\n", losses.samples,
                      profile->counts.unattributed.total_ns ? ""
                      : profile->type                       ? ", which may be missing here"
                                                            : ", whose time is missing here");
    profile_add_heap_warning(profile, out);
    if (losses.events)
        buffer_printf(out, "Lost events: %" PRIu64 " notices of mappings, forks or exits\n",
                      losses.events);
    if (losses.zones)
        buffer_printf(out, "Lost zones: %" PRIu64 ", whose time is missing here\n", losses.zones);
    add_status(profile, STACK_TRUNCATED, "Truncated stacks", out);
    add_status(profile, STACK_ERROR, "Stack errors", out);
    if (profile->counts.lost_symbols)
        buffer_printf(out, "Lost symbols: %" PRIu64 ", shown as [lost symbol]\n",
                      profile->counts.lost_symbols);
}

void remarks_add_notes(const struct recording *recording, size_t most, struct buffer *out)
{
    size_t count = recording->first_reader_note;
    for (size_t i = 0; i < min_u64(count, most); i++) {
        buffer_add_text(out, "Note: ");
        text_add_printable(out, tables_text(&recording->tables, recording->notes.items[i]));
        buffer_add_byte(out, '\n');
    }
    if (count > most)
        buffer_printf(out, "Note: \"stackline info\" lists %zu more.\n", count - most);
}

bool remarks_add_idle_hint(const struct profile *profile, struct buffer *out)
{
    bool filtered = selection_is_filtered(&profile->selection);
    bool empty = !profile->counts.samples && !profile->counts.weight;
    u64 cpu_ns = profile->counts.weight, wall_ns = profile->recording->duration_ns;
    if (profile->type && !filtered) {
        if (empty && profile_heap_measure(profile)) {
            report_add_empty_heap(profile, out);
        } else if (empty) {
            buffer_add_text(out, "No samples of ");
            text_add_printable(out, profile_measure_name(profile));
            buffer_add_text(out, ".\n");
        }
        return false;
    }
    if (filtered || recording_has_waits(profile->recording)) {
        if (empty)
            buffer_add_text(out, "No samples match the selection.\n");
        return false;
    }
    if (empty)
        buffer_add_text(out,
                        "No samples: the target hardly ran on a CPU. If it is stuck, \"stackline "
                        "dump\" shows where.\n");
    else if (cpu_ns < wall_ns / 2 && wall_ns - cpu_ns >= IDLE_WORTH_A_HINT_NS)
        buffer_printf(out, "On a CPU for only %.3f s of %.3f s. ", (double)cpu_ns / NS_PER_S,
                      (double)wall_ns / NS_PER_S);
    else
        return false;
    buffer_add_text(out, "To see what it waited for, record with --idle.\n");
    return true;
}

void remarks_add_unnamed(const struct profile *profile, struct buffer *out)
{
    const struct tables *tables = profile->tables;
    scoped(memory_free) u64 *weights = alloc_zeroed(tables->modules.count, sizeof(u64));
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        struct function_row function =
            tables_frame_function(tables, tables->stacks.items[total->stack].frame);
        if (function.flags & FUNCTION_UNNAMED && !(function.flags & FUNCTION_PLUMBING))
            weights[function.module] += total->weight;
    }
    size_t before = out->count;
    for (size_t id = 1; id < tables->modules.count; id++) {
        if (weights[id] <= profile->counts.weight / 10)
            continue;
        buffer_printf(out, "Unnamed functions: %s", profile_format(profile, weights[id]).text);
        add_share(out, weights[id], profile->counts.weight);
        buffer_add_text(out, " in ");
        text_add_printable(out, tables_text(tables, tables->modules.items[id].path));
        buffer_add_byte(out, '\n');
    }
    if (out->count > before)
        buffer_add_text(out, "With the debug files at hand, \"stackline symbolize\" names them.\n");
}
