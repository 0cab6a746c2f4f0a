#include "cli/record/options.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/formats.h"

enum { HIGHEST_RATE_HZ = 100000 };

enum {
    OPTION_CGROUP = OPTION_OWN,
    OPTION_ENGINE,
    OPTION_PAUSE,
    OPTION_NONBLOCKING,
    OPTION_USER,
    OPTION_SYMBOL_DIR,
    OPTION_IGNORED
};

void record_options_print_help(void)
{
    fputs("  -p, --pid PID          attach to a running process\n"
          "  -a, --all              the whole system\n"
          "      --cgroup DIR       the processes of one cgroup and those below it\n"
          "  -r, --rate HZ          samples for each second on a CPU: 999; 99 with -a or ptrace\n"
          "  -d, --duration TIME    like 2, 1.5s, 200ms or 5m; a COMMAND then gets SIGTERM\n"
          "  -i, --idle             also record time off the CPU, with stacks\n"
          "  -g, --gil              keep only samples of threads that hold the GIL\n"
          "      --engine ENGINE    auto (default), bpf, perf or ptrace; see \"stackline doctor\"\n"
          "      --pause            without perf events, stop threads to get their native frames;\n"
          "                         that can cut a system call short\n"
          "      --nonblocking      never stop a thread (default)\n"
          "      --user NAME        run COMMAND as that user\n"
          "      --symbol-dir DIR   also look for debug files there; may be repeated\n",
          stdout);
}

static void print_help(void)
{
    fputs("usage: stackline record [OPTIONS] (-p PID | -a | --cgroup DIR | [--] COMMAND...)\n\n"
          "Samples the kernel, native and Python stacks of a program, its threads and its "
          "children.\n\n",
          stdout);
    record_options_print_help();
    fputs("  -o, --output FILE      default " DEFAULT_RECORDING "; an old one is kept as FILE.old\n"
          "  -f, --format FORMAT    write that export instead; the ending of FILE may tell\n"
          "  -q, --quiet            no progress and no summary\n\n"
          "An export takes --frames, --root, --threads, --function, --nolineno, --full-filenames,\n"
          "--command-lines and --source as in \"stackline export\". For py-spy's and samply's\n"
          "command lines, -s, -n, --subprocesses, --native, --save-only and --no-open are\n"
          "accepted.\n\n",
          stdout);
    formats_print_help();
    fputs("\nExamples:\n"
          "  stackline record -- python3 app.py\n"
          "  stackline record --idle -- python3 app.py\n"
          "  stackline record -p 4242 -d 10 -o flame.svg\n",
          stdout);
}

static struct error *set_target(struct record_options *options, int code, const char *value)
{
    struct target *target = &options->recorder.target;
    options->target_count++;
    if (code == 'p') {
        target->kind = TARGET_PROCESS;
        return cli_parse_uint("--pid", value, 1, INT32_MAX, &target->pid);
    }
    target->kind = code == 'a' ? TARGET_SYSTEM : TARGET_CGROUP;
    target->cgroup = value;
    return NULL;
}

static struct error *set_engine(struct record_options *options, const char *value)
{
    u32 choice = ENGINE_AUTO;
    struct error *err = cli_parse_choice("--engine", value, ENGINE_NAMES, &choice);
    options->recorder.engine = choice;
    return err;
}

static struct error *set_duration(struct record_options *options, const char *value)
{
    if (text_equal(value, "unlimited")) // As py-spy spells its default.
        return NULL;
    struct error *err = cli_parse_time("--duration", value, &options->duration_ns);
    return err || options->duration_ns ? err : error_new("--duration must be more than 0");
}

static struct error *add_symbol_folder(struct record_options *options, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return error_new("--symbol-dir %s is not a folder", path);
    vector_push(&options->symbol_folders, path);
    return NULL;
}

static struct error *on_option(void *context, int code, const char *value)
{
    struct record_options *options = context;
    if (code >= OPTION_EXTRA && code < OPTION_SELECTION)
        return options->extra->on_option(options->extra->context, code, value);
    switch (code) {
    case 'p':
    case 'a':
    case OPTION_CGROUP:
        return set_target(options, code, value);
    case 'o':
        options->output = value;
        return NULL;
    case 'f':
        return formats_parse(value, &options->format);
    case 'r':
        return cli_parse_uint("--rate", value, 1, HIGHEST_RATE_HZ, &options->recorder.rate_hz);
    case 'd':
        return set_duration(options, value);
    case 'i':
        options->recorder.idle = true;
        return NULL;
    case 'g':
        options->recorder.gil_only = true;
        return NULL;
    case 'q':
        options->quiet = true;
        return NULL;
    case OPTION_ENGINE:
        return set_engine(options, value);
    case OPTION_PAUSE:
    case OPTION_NONBLOCKING:
        options->recorder.may_pause = code == OPTION_PAUSE;
        return NULL;
    case OPTION_USER:
        options->user = value;
        return NULL;
    case OPTION_SYMBOL_DIR:
        return add_symbol_folder(options, value);
    case 's':
    case 'n':
    case OPTION_IGNORED:
        return NULL;
    default:
        return selection_set(&options->selection, code, value);
    }
}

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

static void choose_output(struct record_options *options)
{
    if (options->output && !options->format)
        options->format = format_by_ending(options->output);
    if (options->output || options->extra)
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

struct error *record_options_complete(struct record_options *options,
                                      const struct command_line *line)
{
    struct recorder_options *recorder = &options->recorder;
    if (line->operand_count) {
        options->command = line->operands;
        options->target_count++;
    }
    if (options->target_count != 1)
        return error_new("%s: a COMMAND, -p PID, -a or --cgroup DIR",
                         options->target_count ? "record only one target" : "say what to record");
    if (options->user && !options->command)
        return error_new("--user needs a COMMAND to run");

    if (recorder->gil_only && recorder->engine == ENGINE_PERF)
        return error_new("--gil needs Python's state, which the perf engine cannot read");

    recorder->target.arguments = options->command;
    recorder->symbol_folders = options->symbol_folders.items;
    recorder->symbol_folder_count = options->symbol_folders.count;
    describe_target(options);
    choose_output(options);
    return NULL;
}

static const struct option table[] = {
    { "pid", required_argument, NULL, 'p' },
    { "all", no_argument, NULL, 'a' },
    { "cgroup", required_argument, NULL, OPTION_CGROUP },
    { "output", required_argument, NULL, 'o' },
    { "format", required_argument, NULL, 'f' },
    { "rate", required_argument, NULL, 'r' },
    { "duration", required_argument, NULL, 'd' },
    { "idle", no_argument, NULL, 'i' },
    { "gil", no_argument, NULL, 'g' },
    { "engine", required_argument, NULL, OPTION_ENGINE },
    { "user", required_argument, NULL, OPTION_USER },
    { "symbol-dir", required_argument, NULL, OPTION_SYMBOL_DIR },
    { "quiet", no_argument, NULL, 'q' },
    { "subprocesses", no_argument, NULL, 's' },
    { "native", no_argument, NULL, 'n' },
    { "pause", no_argument, NULL, OPTION_PAUSE },
    { "nonblocking", no_argument, NULL, OPTION_NONBLOCKING },
    { "save-only", no_argument, NULL, OPTION_IGNORED },
    { "no-open", no_argument, NULL, OPTION_IGNORED },
    SPELLING_OPTIONS,
};

struct error *record_options_set(struct record_options *options, const char *name,
                                 const char *value)
{
    for (size_t i = 0; i < array_count(table); i++) {
        if (text_equal(table[i].name, name))
            return on_option(options, table[i].val, value);
    }
    return error_new("unknown option --%s", name);
}

bool record_options_parse(struct record_options *options, const struct command_line *extra,
                          int argc, char **argv, int *status)
{
    scoped(vector_release) vector(struct option) rows = { 0 };
    for (size_t i = 0; i < array_count(table); i++)
        vector_push(&rows, table[i]);
    for (const struct option *row = extra ? extra->options : NULL; row && row->name; row++)
        vector_push(&rows, *row);
    vector_push(&rows, (struct option){ 0 });

    *options = (struct record_options){ .extra = extra };
    struct command_line line = {
        .command = extra ? extra->command : "record",
        .print_help = extra ? extra->print_help : print_help,
        .options = rows.items,
        .on_option = on_option,
        .context = options,
        .stop_at_operand = true,
    };
    if (!cli_parse(&line, argc, argv, status))
        return false;
    *status = cli_fail_usage(line.command, record_options_complete(options, &line));
    return *status == STATUS_OK;
}

void record_options_free(struct record_options *options)
{
    vector_free(&options->symbol_folders);
    buffer_free(&options->description);
    buffer_free(&options->default_output);
}
