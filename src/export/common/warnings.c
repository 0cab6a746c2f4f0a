#include "export/common/warnings.h"

#include <inttypes.h>

#include "analysis/heap_remarks.h"
#include "analysis/rss.h"
#include "base/scope.h"
#include "base/text.h"

enum { MOST_VICTIMS = 8 };

static void add_count(struct interner *out, const char *what, u64 count)
{
    if (!count)
        return;
    scoped(memory_free) char *text = text_format("%s: %" PRIu64, what, count);
    interner_add_text(out, text);
}

static void add_oom_kills(const struct profile *profile, struct interner *out)
{
    const struct recording *recording = profile->recording;
    scoped(vector_release) process_rss_vector all = { 0 };
    rss_summarize(recording, &profile->selection, &all);
    for (process_id id = 1, count = 0; id < all.count && count < MOST_VICTIMS; id++) {
        u32 pid = recording->processes.items[id].pid;
        if (!all.items[id].oom_victim || (profile->selection.pid && profile->selection.pid != pid))
            continue;
        scoped(memory_free) char *text =
            text_format("the OOM killer ended %s (pid %u)", profile_process_name(profile, id), pid);
        interner_add_text(out, text);
        count++;
    }
}

void warnings_add_heap(const struct profile *profile, struct interner *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    profile_add_heap_warning(profile, &text);
    for (char *rest = (char *)buffer_text(&text), *line; (line = strsep(&rest, "\n"));)
        interner_add_text(out, line);
}

void warnings_add_notes(const struct profile *profile, struct interner *out)
{
    const struct recording *recording = profile->recording;
    add_oom_kills(profile, out);
    for (size_t i = 0; i < recording->notes.count; i++)
        interner_add_text(out, tables_text(profile->tables, recording->notes.items[i]));
}

void warnings_collect(const struct profile *profile, struct interner *out)
{
    const struct recording *recording = profile->recording;
    add_count(out, "lost samples", recording->losses.samples);
    add_count(out, "lost zones", recording->losses.zones);
    add_count(out, "lost notices of mappings, forks and exits", recording->losses.events);
    warnings_add_heap(profile, out);
    warnings_add_notes(profile, out);
}
