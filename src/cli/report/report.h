// The rows of `stackline report`, and the two ways of writing them.
#pragma once

#include "analysis/flat_profile.h"
#include "export/encode/json.h"

// In the order of REPORT_KINDS.
enum report_kind {
    REPORT_FUNCTION,
    REPORT_LINE,
    REPORT_TREE,
    REPORT_CALLERS,
    REPORT_MODULE,
    REPORT_THREAD,
    REPORT_PROCESS,
    REPORT_WAIT,
    REPORT_GIL,
    REPORT_TASK,
    REPORT_ZONE,
    REPORT_LABEL,
    REPORT_LOCK,
};

#define REPORT_KINDS \
    "function|line|tree|callers|module|thread|process|wait|gil|task|zone|label|lock"

struct report {
    const struct profile *profile;
    enum report_kind kind;
    struct ranking ranking;
    bool leads_with_own;
    const char *operands; // As a command names the recordings, with a space before each.
    bool complete;        // False if a limit left rows out.
};

static inline bool report_is_outline(enum report_kind kind)
{
    return kind == REPORT_TREE || kind == REPORT_CALLERS;
}

// Under a measure that is not time, zones are a ranking like any other.
static inline bool report_times_zones(const struct report *report)
{
    return report->kind == REPORT_ZONE && !report->profile->type;
}

static inline const char *report_subsystem(const struct report *report,
                                           const struct ranking_row *row)
{
    const struct recording *recording = report->profile->recording;
    return tables_text(&recording->tables,
                       row->zone ? recording->zones.events.items[row->zone].row.subsystem : 0);
}

void report_write_text(const struct report *report, struct output *out);
void report_write_json(const struct report *report, struct output *out);

// Appends the table of the first `count` rows of a ranking of tasks.
void report_add_tasks(const struct profile *profile, const struct ranking *ranking, size_t count,
                      size_t line_width, struct buffer *out);

// Appends the table of a ranking of processes, each under its parent.
void report_add_process_tree(const struct report *report, size_t line_width, struct buffer *out);

// Appends what follows the tables of a text: what was left out, and what was lost.
void report_add_warnings(const struct report *report, struct buffer *text);

// The parts of the JSON around a report's rows. More keys may follow the first.
struct json report_begin_json(const struct report *report, struct output *out);
void report_begin_rows(struct json *json);
void report_end_json(struct json *json);

// Adds "states": the seconds of each activity.
void report_put_states(struct json *json, const struct profile *profile);
