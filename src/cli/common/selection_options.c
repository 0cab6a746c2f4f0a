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

static struct error *add_text(const char **list, size_t room, const char *name, const char *text)
{
    if (!*text)
        return error_new("%s must not be empty", name);
    for (size_t i = 0; i < room; i++) {
        if (!list[i]) {
            list[i] = text;
            return NULL;
        }
    }
    return error_new("%s may be given at most %zu times", name, room);
}

static struct error *add_own_path(void *values, const char *name, const char *text)
{
    return add_text(((struct selection *)values)->own_paths, OWN_PATH_LIMIT, name, text);
}

static struct error *add_hidden(void *values, const char *name, const char *text)
{
    return add_text(((struct selection *)values)->hidden, HIDE_LIMIT, name, text);
}

static struct error *add_label(void *values, const char *name, const char *text)
{
    struct selection *selection = values;
    const char *sign = strchr(text, '=');
    if (!sign || sign == text || !sign[1])
        return error_new("%s must be like KEY=VALUE, not \"%s\"", name, text);
    return add_text(selection->labels, array_count(selection->labels), name, text);
}

#define OPTION_VALUES struct selection
const struct option_row spelling_options[] = {
    { "frames", 0, "WHICH", FRAMES_HELP "; own keeps only the program's own code",
      SETS_CHOICE(frames, FRAMES_CHOICES "|own") },
    { "own", 0, "PATH",
      "the folder, file or package of the program's own code, in place of the guess; may be "
      "repeated",
      .completes = COMPLETE_FILE, .apply = add_own_path },
    { "no-inline", 0, NULL, "fold inlined frames into their real function", SETS_FLAG(no_inline) },
    { "root", 0, "WHAT", "the frame under every stack: exe (default), process, thread, none",
      SETS_CHOICE(root, "exe|process|thread|none"), NOTES_GIVEN(root_is_given) },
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
    { "hide", 0, "REGEX",
      "drop the frames that match, and give their time to their callers; may be repeated",
      .apply = add_hidden },
    { "start-at", 0, "REGEX", "only stacks with a frame that matches, which becomes their root",
      SETS_TEXT(start_at) },
    { FROM_OWN_GROUP(spelling_options) },
    { 0 },
};
#undef OPTION_VALUES
