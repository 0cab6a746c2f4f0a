#include "cli/common/selection_options.h"

#include <string.h>

#include "base/clock.h"
#include "cli/common/time_spec.h"

struct error *selection_check_time(const struct selection *selection)
{
    struct time_range range;
    return time_range_parse(selection->from, selection->to, clock_read_ns(CLOCK_REALTIME), &range);
}

static struct error *check_time(void *selection, const char *name, const char *text)
{
    return selection_check_time(selection);
}

// Which events there are, only the recording can tell.
static struct error *set_measure(void *selection, const char *name, const char *text)
{
    if (!*text)
        return error_new("%s needs a name", name);
    selection_set_measure(selection, text);
    return NULL;
}

static struct error *add_label(void *values, const char *name, const char *text)
{
    struct selection *selection = values;
    const char *sign = strchr(text, '=');
    if (!sign || sign == text || !sign[1])
        return error_new("%s must be like KEY=VALUE, not \"%s\"", name, text);
    for (size_t i = 0; i < array_count(selection->labels); i++) {
        if (!selection->labels[i]) {
            selection->labels[i] = text;
            return NULL;
        }
    }
    return error_new("%s may be given at most %zu times", name, array_count(selection->labels));
}

#define OPTION_VALUES struct selection
const struct option_row spelling_options[] = {
    { "frames", 0, "WHICH", FRAMES_HELP, SETS_CHOICE(frames, FRAMES_CHOICES) },
    { "root", 0, "WHAT", "the frame under every stack: exe (default), process, thread, none",
      SETS_CHOICE(root, "exe|process|thread|none") },
    { "threads", 't', NULL, "the same as --root thread", SETS_ENUM_TO(root, ROOT_THREAD) },
    { "function", 'F', NULL, "give each function its first line, not the current one",
      SETS_ENUM_TO(lines, LINES_FIRST) },
    { "nolineno", 0, NULL, "give no lines", SETS_ENUM_TO(lines, LINES_NONE) },
    { "full-filenames", 0, NULL, "give the files of a runtime's frames their whole path",
      SETS_FLAG(full_filenames) },
    { "command-lines", 0, NULL,
      "put whole command lines into an export, which otherwise has only each program and its "
      "script",
      SETS_FLAG(command_lines) },
    { "source", 0, "WHICH",
      "the source code in an html page: sampled (default), the functions that were; whole files "
      "(default in view); none",
      SETS_CHOICE(source, "sampled|whole|none") },
    { "no-source", 0, NULL, "the same as --source none", SETS_ENUM_TO(source, SOURCE_NONE) },
    { 0 },
};

const struct option_row selection_options[] = {
    { "measure", 0, "WHAT",
      "cpu; or after record --idle: wall (then the default), off-cpu, gil-wait; task, the time of "
      "asynchronous tasks; after record --memory: allocated, allocations, peak, live; or the name "
      "of a recorded event, like page-faults",
      .choices = "cpu|wall|off-cpu|gil-wait|task|allocated|allocations|peak|live",
      .apply = set_measure },
    { "pid", 0, "N", "only this process", SETS_PID(pid) },
    { "thread", 0, "NAME|TID", "only these threads", SETS_TEXT(thread) },
    { "from", 0, "TIME",
      "only samples from then on: 1.5s after the start, -10m before now, or on the clock, like "
      "03:12 or \"2026-01-31 03:12:30\"",
      SETS_TEXT(from), .apply = check_time },
    { "to", 0, "TIME", "only samples before this", SETS_TEXT(to), .apply = check_time },
    { "zone", 0, "NAME", "only what ran inside this zone; also SUBSYSTEM/NAME", SETS_TEXT(zone) },
    { "label", 0, "KEY=VALUE", "only what ran with this label; may be repeated",
      .apply = add_label },
    { "focus", 0, "REGEX", "only stacks with a frame that matches", SETS_TEXT(focus) },
    { FROM_OWN_GROUP(spelling_options) },
    { 0 },
};
#undef OPTION_VALUES
