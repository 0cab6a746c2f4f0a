// The rows of `stackline report`, and the two ways of writing them.
#pragma once

#include "export/output.h"
#include "recording/ranking.h"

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
};

#define REPORT_KINDS "function|line|tree|callers|module|thread|process|wait|gil|task|zone"

struct report {
    const struct profile *profile;
    enum report_kind kind;
    struct ranking ranking;
    bool complete; // False if a limit left rows out.
};

static inline bool report_is_outline(enum report_kind kind)
{
    return kind == REPORT_TREE || kind == REPORT_CALLERS;
}

void report_write_text(const struct report *report, struct output *out);
void report_write_json(const struct report *report, struct output *out);
