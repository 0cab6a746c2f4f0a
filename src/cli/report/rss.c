#include "cli/report/rss.h"

#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"

enum { PEAKS_SHOWN = 3, VICTIMS_SHOWN = 8 };

static struct phrase size_of(u64 bytes)
{
    return unit_format(UNIT_BYTES, bytes);
}

static void add_process(const struct profile *profile, process_id id, struct buffer *out)
{
    text_add_printable(out, profile_process_name(profile, id));
    buffer_printf(out, " (pid %u)", profile->recording->processes.items[id].pid);
}

static bool is_selected(const struct profile *profile, process_id id)
{
    u32 pid = profile->selection.pid;
    return !pid || profile->recording->processes.items[id].pid == pid;
}

// Sizes from another moment would not add up to the peak.
static void add_parts(const struct process_rss *rss, struct buffer *out)
{
    const struct rss_reading *parts = &rss->highest;
    if (rss_bytes(parts) < rss->peak_bytes - rss->peak_bytes / 20)
        return;
    buffer_printf(out, ": %s anonymous, %s of files", size_of(parts->anonymous_bytes).text,
                  size_of(parts->file_bytes).text);
    if (parts->swap_bytes)
        buffer_printf(out, ", and %s more in swap", size_of(parts->swap_bytes).text);
}

static void add_peak(const struct profile *profile, process_id id, const struct process_rss *rss,
                     struct buffer *out)
{
    buffer_printf(out, "%s%s in ", rss->is_cut_short ? "at least " : "",
                  size_of(rss->peak_bytes).text);
    add_process(profile, id, out);
    add_parts(rss, out);
    if (rss->earlier_peak_bytes > rss->peak_bytes + rss->peak_bytes / 10)
        buffer_printf(out, "; earlier %s", size_of(rss->earlier_peak_bytes).text);
    buffer_add_byte(out, '\n');
}

// Takes it out of `all`. 0 if none is left.
static process_id take_highest(const struct profile *profile, process_rss_vector *all,
                               struct process_rss *out)
{
    process_id highest = 0;
    for (process_id id = 1; id < all->count; id++) {
        if (is_selected(profile, id) && all->items[id].peak_bytes > all->items[highest].peak_bytes)
            highest = id;
    }
    *out = all->items[highest];
    all->items[highest].peak_bytes = 0;
    return highest;
}

void report_add_oom_kills(const struct profile *profile, const process_rss_vector *all,
                          struct buffer *out)
{
    size_t count = 0;
    for (process_id id = 1; id < all->count; id++) {
        if (all->items[id].oom_victim != id || !is_selected(profile, id) || ++count > VICTIMS_SHOWN)
            continue;
        buffer_add_text(out, "The OOM killer ended ");
        add_process(profile, id, out);
        buffer_printf(out, " at %.3f s.\n",
                      (double)profile->recording->processes.items[id].end_ns / NS_PER_S);
    }
    if (count > VICTIMS_SHOWN)
        buffer_printf(out,
                      "The OOM killer ended %zu more, which \"stackline info --json\" lists.\n",
                      count - VICTIMS_SHOWN);
}

void report_add_rss(const struct profile *profile, struct buffer *out)
{
    scoped(vector_release) process_rss_vector all = { 0 };
    rss_summarize(profile->recording, &profile->selection, &all);
    const char *title = "Peak RSS: ", *indent = "          ";
    for (process_id id = 1; id < all.count; id++) {
        if (!all.items[id].family_peak_bytes || !is_selected(profile, id))
            continue;
        buffer_printf(out, "%s%s in ", title, size_of(all.items[id].family_peak_bytes).text);
        add_process(profile, id, out);
        buffer_add_text(out, " or in one of its descendants\n");
        title = indent;
    }
    u64 highest_bytes = 0;
    for (u32 shown = 0; shown < PEAKS_SHOWN; shown++, title = indent) {
        struct process_rss rss;
        process_id id = take_highest(profile, &all, &rss);
        highest_bytes = max_u64(highest_bytes, rss.peak_bytes);
        if (!id || rss.peak_bytes < highest_bytes / 4)
            break;
        buffer_add_text(out, title);
        add_peak(profile, id, &rss, out);
    }
    report_add_oom_kills(profile, &all, out);
}

struct phrase report_rss_peak(const struct process_rss *rss)
{
    struct phrase out = { "" };
    if (rss->peak_bytes)
        snprintf(out.text, sizeof(out.text), "%s%.40s", rss->is_cut_short ? ">= " : "",
                 size_of(rss->peak_bytes).text);
    return out;
}

static void put_reading(struct json *json, const char *key, const struct rss_reading *reading)
{
    json_key(json, key);
    if (!reading->process) {
        json_null(json);
        return;
    }
    json_begin_object(json);
    json_put_seconds(json, "time_s", reading->time_ns);
    json_put_uint(json, "anonymous_bytes", reading->anonymous_bytes);
    json_put_uint(json, "file_bytes", reading->file_bytes);
    json_put_uint(json, "swap_bytes", reading->swap_bytes);
    json_end_object(json);
}

void report_put_rss(struct json *json, const struct process_rss *rss)
{
    json_put_uint(json, "peak_rss_bytes", rss->peak_bytes);
    json_put_bool(json, "peak_rss_is_exact", rss->peak_is_exact);
    if (rss->earlier_peak_bytes)
        json_put_uint(json, "earlier_peak_rss_bytes", rss->earlier_peak_bytes);
    if (rss->family_peak_bytes)
        json_put_uint(json, "family_peak_rss_bytes", rss->family_peak_bytes);
    put_reading(json, "highest_rss", &rss->highest);
    put_reading(json, "last_rss", &rss->last);
    json_put_bool(json, "oom_killed", rss->oom_victim);
}
