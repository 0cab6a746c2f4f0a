#include "cli/record/options.h"

#include <sys/stat.h>

#include "base/quantity.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/formats.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "engine/heap/preload.h"

enum { HIGHEST_RATE_HZ = 100000 };

static struct error *set_target(struct record_options *options, enum target_kind kind)
{
    options->target_count++;
    options->recorder.target.kind = kind;
    return NULL;
}

static struct error *target_process(void *options, const char *name, const char *text)
{
    return set_target(options, TARGET_PROCESS);
}

static struct error *target_system(void *options, const char *name, const char *text)
{
    return set_target(options, TARGET_SYSTEM);
}

static struct error *target_cgroup(void *options, const char *name, const char *text)
{
    return set_target(options, TARGET_CGROUP);
}

static struct error *set_duration(void *values, const char *name, const char *text)
{
    struct record_options *options = values;
    if (text_equal(text, "unlimited")) { // As py-spy spells its default.
        options->duration_ns = 0;
        return NULL;
    }
    struct error *err = quantity_parse_time(name, text, &options->duration_ns);
    return err || options->duration_ns ? err : error_new("%s must be more than 0", name);
}

static struct error *check_folder(void *values, const char *name, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_new("%s %s is not a folder", name, path);
    return NULL;
}

static struct error *check_memory_interval(void *values, const char *name, const char *text)
{
    struct recorder_options *recorder = &((struct record_options *)values)->recorder;
    recorder->memory = true;
    if (!recorder->memory_interval_bytes ||
        recorder->memory_interval_bytes > HEAP_INTERVAL_LIMIT_BYTES)
        return error_new("%s must be from 1 byte to 1T", name);
    return NULL;
}

static void forget_process(struct record_options *options)
{
    if (options->wanted)
        regfree(options->wanted);
    free(take(options->wanted));
}

static struct error *set_process(void *values, const char *name, const char *text)
{
    struct record_options *options = values;
    forget_process(options);
    scoped(memory_free) regex_t *expression = alloc_new(regex_t);
    int code = regcomp(expression, text, REG_EXTENDED | REG_NOSUB);
    if (code) {
        char reason[128];
        regerror(code, expression, reason, sizeof(reason));
        return error_new("%s \"%s\" is not a regular expression: %s", name, text, reason);
    }
    options->wanted = take(expression);
    return NULL;
}

static struct error *set_format(void *values, const char *name, const char *text)
{
    struct record_options *options = values;
    return formats_parse(text, &options->format);
}

#define OPTION_VALUES struct record_options
const struct option_row sampling_options[] = {
    { "pid", 'p', "PID", "attach to a running process", SETS_PID(recorder.target.pid),
      .apply = target_process },
    { "all", 'a', NULL, "the whole system", .apply = target_system },
    { "cgroup", 0, "DIR", "the processes of one cgroup and those below it",
      SETS_FOLDER(recorder.target.cgroup), .apply = target_cgroup },
    { "process", 0, "REGEX",
      "with -a or --cgroup, only the processes whose name or command line matches",
      .apply = set_process },
    { "rate", 'r', "HZ", "samples for each second on a CPU: 999; 99 with -a or ptrace",
      SETS_UINT(recorder.rate_hz, 1, HIGHEST_RATE_HZ) },
    { "duration", 'd', "TIME",
      "stop after that long, like 2, 1.5s, 200ms or 5m; a COMMAND then gets SIGTERM",
      .apply = set_duration },
    { "idle", 'i', NULL, "also record time off the CPU, with stacks", SETS_FLAG(recorder.idle) },
    { "event", 'e', "NAME",
      "also take stacks at this event; one like page-faults or cycles, GROUP:TRACEPOINT or "
      "call:[FILE:]FUNCTION; may be repeated",
      ADDS_TO_LIST(event_names) },
    { "period", 0, "N", "one stack for each N events; by default, about 1000 a second at most",
      SETS_UINT(recorder.event_period, 1, UINT32_MAX) },
    { "memory", 0, NULL, "also sample allocations, with stacks", SETS_FLAG(recorder.memory) },
    { "memory-interval", 0, "SIZE",
      "the mean bytes between two such samples; default 512K, and more where that costs too much",
      SETS_SIZE(recorder.memory_interval_bytes), .apply = check_memory_interval },
    { "gil", 'g', NULL, "keep only samples of threads that hold the GIL",
      SETS_FLAG(recorder.gil_only) },
    { "engine", 0, "ENGINE", "auto (default), bpf, perf or ptrace; see \"stackline doctor\"",
      SETS_CHOICE(recorder.engine, ENGINE_NAMES) },
    { "pause", 0, NULL,
      "without perf events, stop threads to get their native frames; that can cut a system call "
      "short",
      SETS_FLAG(recorder.may_pause) },
    { "nonblocking", 0, NULL, "never stop a thread (default)",
      SETS_FLAG_TO(recorder.may_pause, false) },
    { "user", 0, "NAME", "run COMMAND as that user", SETS_TEXT(user), .completes = COMPLETE_USER },
    { "symbol-dir", 0, "DIR", "also look for debug files there; may be repeated",
      ADDS_TO_LIST(symbol_folders), .completes = COMPLETE_FOLDER, .apply = check_folder },
    { 0 },
};

const struct option_row record_option_table[] = {
    { FROM_OWN_GROUP(sampling_options) },
    { "output", 'o', "FILE",
      "where to write; default " DEFAULT_RECORDING "; an old one is kept as FILE.old",
      SETS_FILE(output) },
    { "format", 'f', "FORMAT", "write that export instead; the ending of FILE may tell",
      .choice_at = formats_name_at, .apply = set_format },
    { "quiet", 'q', NULL, "no progress and no summary", SETS_FLAG(quiet) },
    { "control-fd", 0, "FD", "for stackline.profile()", SETS_UINT(control_fd, 1, INT32_MAX),
      .unlisted = true, .command_line_only = true },
    { FROM_GROUP(spelling_options, selection), .title = "For an export" },
    { "subprocesses", 's', NULL, "children are always followed", IS_IGNORED,
      .title = "Accepted for py-spy's and samply's command lines" },
    { "native", 'n', NULL, "native frames are always taken", IS_IGNORED },
    { "save-only", 0, NULL, "no server is ever started", IS_IGNORED },
    { "no-open", 0, NULL, "no browser is ever started", IS_IGNORED },
    { 0 },
};
#undef OPTION_VALUES

static void describe_target(struct record_options *options)
{
    const struct target *target = &options->recorder.target;
    struct buffer *text = &options->description;
    if (target->kind == TARGET_PROCESS)
        buffer_printf(text, "pid %u", target->pid);
    else if (target->kind == TARGET_CGROUP)
        buffer_printf(text, "cgroup %s", target->cgroup);
    else if (target->kind == TARGET_SYSTEM)
        buffer_add_text(text, "the whole system");
    for (char **word = options->command; word && *word; word++)
        buffer_printf(text, "%s%s", word == options->command ? "" : " ", *word);
    options->recorder.description = buffer_text(text);
}

void record_options_default_output(struct record_options *options)
{
    if (options->output)
        return;
    // Not standard output, which is the command's.
    const struct format *format = options->format;
    if (format && text_equal(format->default_path, "-"))
        buffer_printf(&options->default_output, "stackline.%s", format->name);
    else
        buffer_add_text(&options->default_output,
                        format ? format->default_path : DEFAULT_RECORDING);
    options->output = buffer_text(&options->default_output);
}

struct error *record_options_complete(struct record_options *options, struct operands operands)
{
    struct recorder_options *recorder = &options->recorder;
    if (operands.count) {
        options->command = operands.items;
        options->target_count++;
    }
    if (options->target_count != 1)
        return error_new("%s: a COMMAND, -p PID, -a or --cgroup DIR",
                         options->target_count ? "record only one target" : "say what to record");
    if (options->user && !options->command)
        return error_new("--user needs a COMMAND to run");

    if (options->wanted && (options->command || recorder->target.kind == TARGET_PROCESS))
        return error_new("--process picks among many processes, and so needs -a or --cgroup");

    if (options->control_fd && (options->command || recorder->target.kind != TARGET_PROCESS))
        return error_new("--control-fd needs -p");

    if (recorder->gil_only && recorder->engine == ENGINE_PERF)
        return error_new("--gil needs a runtime's state, which the perf engine cannot read");

    if (recorder->event_period && !options->event_names.count)
        return error_new("--period needs an event, given with -e");

    recorder->wanted = options->wanted;
    recorder->event_names = options->event_names.items;
    recorder->event_count = options->event_names.count;
    recorder->target.arguments = options->command;
    recorder->symbol_folders = options->symbol_folders.items;
    recorder->symbol_folder_count = options->symbol_folders.count;
    describe_target(options);
    if (options->output && !options->format)
        options->format = format_by_ending(options->output);
    return NULL;
}

void record_options_free(struct record_options *options)
{
    forget_process(options);
    vector_free(&options->symbol_folders);
    vector_free(&options->event_names);
    buffer_free(&options->description);
    buffer_free(&options->default_output);
}
