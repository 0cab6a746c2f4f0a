// What follows the rows of a report: hints, losses and notes.
#include "analysis/waits/task_kinds.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/report/remarks.h"
#include "cli/report/report.h"

enum { NOTES_SHOWN = 3, TYPES_SHOWN = 8 };

// A thread's time in a task's zone is only that of the task's steps.
static void add_suspended_time(const struct profile *profile, struct buffer *warnings)
{
    if (profile->selection.measure != MEASURE_WALL || !profile->recording->zones.scopes.count ||
        !zone_filter_is_set(&profile->zone_filter))
        return;
    scoped(profile_close) struct profile tasks;
    error_free(profile_open_as(&tasks, profile, MEASURE_TASK));
    if (tasks.counts.weight > profile->counts.weight)
        buffer_printf(warnings,
                      "With the time that they were suspended, tasks spent %.3f s there: "
                      "--by task says where.\n",
                      (double)tasks.counts.weight / NS_PER_S);
}

static void add_other_types(const struct profile *profile, struct buffer *warnings)
{
    const struct recording *recording = profile->recording;
    size_t count = 0;
    for (sample_type_id id = 1; id < recording->sample_types.count; id++) {
        if (id == profile->type || ++count > TYPES_SHOWN)
            continue;
        buffer_add_text(warnings, count == 1 ? "Also recorded, for --measure: " : ", ");
        text_add_printable(warnings,
                           tables_text(profile->tables, recording->sample_types.items[id].name));
    }
    if (count)
        buffer_add_text(warnings, count > TYPES_SHOWN ? ", ...\n" : "\n");
}

void report_add_warnings(const struct report *report, struct buffer *text)
{
    const struct profile *profile = report->profile;
    scoped(buffer_free) struct buffer warnings = { 0 };
    bool by_zone = report_times_zones(report);
    if (!by_zone)
        remarks_add_idle_hint(profile, &warnings);
    if (report->kind == REPORT_FUNCTION && profile->selection.measure == MEASURE_WALL &&
        profile->counts.by_activity_ns[STATE_ON_CPU] < profile->counts.weight / 2)
        buffer_add_text(&warnings,
                        "Most of this is waiting: --by wait says where, and --measure cpu "
                        "leaves it out.\n");
    if (!by_zone)
        add_suspended_time(profile, &warnings);
    if (report->kind == REPORT_FUNCTION) {
        add_other_types(profile, &warnings);
        remarks_add_unnamed(profile, &warnings);
    }
    if (report->kind == REPORT_LABEL && profile->selection.measure == MEASURE_WALL &&
        task_kinds_of(profile->recording))
        buffer_add_text(&warnings,
                        "--measure task adds the time for which tasks were suspended.\n");
    const char *unseen = report->kind == REPORT_WAIT || report->kind == REPORT_TASK
                             ? task_kinds_unseen(profile->recording)
                             : NULL;
    if (unseen)
        buffer_printf(&warnings, "%s\n", unseen);
    if (!report->complete)
        buffer_add_text(&warnings, "Some rows are left out; --all shows them.\n");
    remarks_add_losses(profile, &warnings);
    remarks_add_notes(profile->recording, NOTES_SHOWN, &warnings);
    if (warnings.count)
        buffer_printf(text, "%s%s", profile->totals.count || by_zone ? "\n" : "",
                      buffer_text(&warnings));
}
