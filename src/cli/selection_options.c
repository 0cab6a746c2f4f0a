#include "cli/selection_options.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analysis/redact/redaction.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/input_time.h"
#include "cli/time_spec.h"

void selection_print_help(void)
{
    fputs(
        "Selection:\n"
        "      --measure WHAT     cpu; or after record --idle: wall (then the default), off-cpu,\n"
        "                         gil-wait; or task, the time of asyncio's tasks\n"
        "      --frames WHICH     mixed (default) hides the interpreter's call plumbing; python;\n"
        "                         all\n"
        "      --root WHAT        the frame under every stack: exe (default), process, thread,\n"
        "                         none\n"
        "      --pid N            only this process\n"
        "      --thread NAME|TID  only these threads\n"
        "      --from TIME        only samples from then on: 1.5s after the start, -10m before\n"
        "                         now, or on the clock, like 03:12 or \"2026-01-31 03:12:30\"\n"
        "      --to TIME          only samples before this\n"
        "      --zone NAME        only what ran inside this zone; also SUBSYSTEM/NAME\n"
        "      --label KEY=VALUE  only what ran with this label; may be repeated\n"
        "      --focus REGEX      only stacks with a frame that matches\n"
        "  -t, --threads          the same as --root thread\n"
        "  -F, --function         give each function its first line, not the current one\n"
        "      --nolineno         give no lines\n"
        "      --full-filenames   give Python files their whole path\n"
        "      --command-lines    put whole command lines into an export, which otherwise has\n"
        "                         only each program and its script\n"
        "      --source WHICH     the source code in an html page: sampled (default), the\n"
        "                         functions that were; whole files (default in view); none\n"
        "      --no-source        the same as --source none\n",
        stdout);
}

static struct error *set_time(struct selection *selection, int code, const char *value)
{
    *(code == OPTION_FROM ? &selection->from : &selection->to) = value;
    struct time_range range;
    return time_range_parse(selection->from, selection->to, clock_read_ns(CLOCK_REALTIME), &range);
}

static struct error *add_label(struct selection *selection, const char *value)
{
    const char *sign = strchr(value, '=');
    if (!sign || sign == value || !sign[1])
        return error_new("--label must be like KEY=VALUE, not \"%s\"", value);
    for (size_t i = 0; i < array_count(selection->labels); i++) {
        if (!selection->labels[i]) {
            selection->labels[i] = value;
            return NULL;
        }
    }
    return error_new("--label may be given at most %zu times", array_count(selection->labels));
}

struct error *selection_set(struct selection *selection, int code, const char *value)
{
    struct error *err = NULL;
    u32 choice = 0;
    switch (code) {
    case OPTION_MEASURE:
        err = cli_parse_choice("--measure", value, "cpu|wall|off-cpu|gil-wait|task", &choice);
        selection->measure = MEASURE_CPU + choice;
        break;
    case OPTION_FRAMES:
        err = cli_parse_choice("--frames", value, "mixed|python|all", &choice);
        selection->frames = choice;
        break;
    case OPTION_ROOT:
        err = cli_parse_choice("--root", value, "exe|process|thread|none", &choice);
        selection->root = choice;
        break;
    case OPTION_PID:
        return cli_parse_uint("--pid", value, 1, INT32_MAX, &selection->pid);
    case OPTION_FROM:
    case OPTION_TO:
        return set_time(selection, code, value);
    case OPTION_THREAD:
        selection->thread = value;
        break;
    case OPTION_ZONE:
        selection->zone = value;
        break;
    case OPTION_WITH_LABEL:
        return add_label(selection, value);
    case OPTION_FOCUS:
        selection->focus = value;
        break;
    case 't':
        selection->root = ROOT_THREAD;
        break;
    case 'F':
        selection->lines = LINES_FIRST;
        break;
    case OPTION_NOLINENO:
        selection->lines = LINES_NONE;
        break;
    case OPTION_SOURCE:
        err = cli_parse_choice("--source", value, "sampled|whole|none", &choice);
        selection->source = choice;
        break;
    case OPTION_COMMAND_LINES:
        selection->command_lines = true;
        break;
    case OPTION_NO_SOURCE:
        selection->source = SOURCE_NONE;
        break;
    case OPTION_FULL_FILENAMES:
        selection->full_filenames = true;
        break;
    default:
        break;
    }
    return err;
}

static struct error *open_input(struct input *input, char *const *paths, size_t count,
                                const struct selection *selection, bool redacts)
{
    static const char *const default_paths[] = { DEFAULT_RECORDING };

    *input = (struct input){ 0 };
    struct selection timed = *selection;
    struct error *err = input_open_in_time(count ? (const char *const *)paths : default_paths,
                                           count ? count : 1, &timed, &input->recording);
    if (err && !count && err->code == ENOENT)
        return error_hint(err, "Name a recording, or make one: stackline record -- COMMAND");
    if (err)
        return err;

    const struct recording *recording = input->recording;
    for (size_t i = recording->first_reader_note; i < recording->notes.count; i++)
        cli_warn("%s", tables_text(&recording->tables, recording->notes.items[i]));
    if (redacts)
        recording_redact(input->recording, selection->thread);
    err = profile_open(&input->profile, input->recording, &timed);
    u64 skipped = input->profile.counts.undecodable_chunks;
    if (skipped)
        cli_warn("%" PRIu64 " chunk%s of samples could not be decoded", skipped,
                 text_plural(skipped));
    return err;
}

struct error *input_open(struct input *input, char *const *paths, size_t count,
                         const struct selection *selection)
{
    return open_input(input, paths, count, selection, false);
}

struct error *input_open_for_export(struct input *input, char *const *paths, size_t count,
                                    const struct selection *selection)
{
    return open_input(input, paths, count, selection, !selection->command_lines);
}

void input_close(struct input *input)
{
    profile_close(&input->profile);
    recording_close(take(input->recording));
}

static bool is_file(const char *path, const struct stat *wanted)
{
    struct stat file;
    return stat(path, &file) == 0 && file.st_dev == wanted->st_dev && file.st_ino == wanted->st_ino;
}

struct error *input_check_output(const struct input *input, const char *path)
{
    const struct recording *recording = input->recording;
    struct stat output;
    if (stat(path, &output) < 0)
        return NULL;
    bool is_input = false;
    for (size_t i = 0; i < recording->files.count; i++)
        is_input |= is_file(recording->files.items[i].path, &output);
    for (size_t i = 0; i < recording->copies.count; i++)
        is_input |= is_file(recording->copies.items[i].path, &output);
    return is_input ? error_new("cannot write %s: it is the recording that is being read", path)
                    : NULL;
}
