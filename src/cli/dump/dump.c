// stackline dump
#include <stdio.h>

#include "base/scope.h"
#include "cli/commands.h"
#include "cli/dump/output.h"
#include "cli/options.h"

enum {
    OPTION_FRAMES = OPTION_OWN,
    OPTION_FULL_FILENAMES,
    OPTION_PAUSE,
    OPTION_NONBLOCKING,
    OPTION_SYSROOT
};
enum { VALUE_LIMIT = 160, VALUE_GROWTH = 8, VALUE_MAX_LIMIT = VALUE_LIMIT * 64 };

struct request {
    u32 pid;
    const char *core;
    bool json;
    struct dump_options options;
    struct dump_style style;
};

static void print_help(void)
{
    fputs(
        "usage: stackline dump [OPTIONS] (-p PID | -c FILE)\n\n"
        "Shows the stack of every thread, who holds the GIL, who waits for whom, and any\n"
        "deadlock.\n\n"
        "  -p, --pid PID          a running process\n"
        "  -c, --core FILE        a core of the kernel or of gcore; may be gzip, zstd or xz\n"
        "  -l, --locals           show Python's local variables; repeat it for longer values\n"
        "  -s, --subprocesses     with -p: also the process's descendants\n"
        "  -j, --json             write JSON, a superset of py-spy's\n"
        "      --frames WHICH     mixed (default) hides the interpreter's call plumbing;\n"
        "                         python, all\n"
        "      --full-filenames   show whole paths\n"
        "      --pause            with -p: stop a thread if nothing else shows its native frames;\n"
        "                         that can cut a system call short\n"
        "      --nonblocking      with -p: never stop a thread (default)\n"
        "      --sysroot DIR      with -c: the root folder of the machine that it came from\n"
        "  -n, --native           accepted for py-spy's sake; native frames are the default\n",
        stdout);
    fputs("\nExamples:\n"
          "  stackline dump -p 4242\n"
          "  stackline dump -p 4242 --frames python --locals\n"
          "  stackline dump --core core\n",
          stdout);
}

static struct error *on_option(void *context, int code, const char *value)
{
    struct request *request = context;
    struct dump_options *options = &request->options;
    u32 choice = options->frames;
    struct error *err = NULL;
    switch (code) {
    case 'p':
        return cli_parse_uint("--pid", value, 1, INT32_MAX, &request->pid);
    case 'c':
        request->core = value;
        break;
    case 'l':
        request->style.locals = true;
        options->value_limit =
            min_u64(max_u64(options->value_limit * VALUE_GROWTH, VALUE_LIMIT), VALUE_MAX_LIMIT);
        break;
    case 's':
        options->children = true;
        break;
    case 'j':
        request->json = true;
        break;
    case OPTION_FRAMES:
        err = cli_parse_choice("--frames", value, "mixed|python|all", &choice);
        options->frames = choice;
        break;
    case OPTION_FULL_FILENAMES:
        request->style.full_filenames = true;
        break;
    case OPTION_PAUSE:
    case OPTION_NONBLOCKING:
        options->may_pause = code == OPTION_PAUSE;
        break;
    case OPTION_SYSROOT:
        options->sysroot = value;
        break;
    default:
        break;
    }
    return err;
}

static struct error *check(const struct request *request, const struct command_line *line)
{
    if (line->operand_count)
        return error_new("unexpected \"%s\": give a process with -p, or a core with -c",
                         line->operands[0]);
    if (!request->pid == !request->core)
        return error_new("give either a process, with -p PID, or a core, with -c FILE");
    if (request->pid && request->options.sysroot)
        return error_new("--sysroot is for cores: a running process has its own root");
    if (request->core && request->options.children)
        return error_new("--subprocesses is for running processes: a core holds only one");
    return NULL;
}

static struct error *run(const struct request *request)
{
    scoped(dump_free) struct dump dump = { 0 };
    struct error *err = request->core ? dump_core(request->core, &request->options, &dump)
                                      : dump_live(request->pid, &request->options, &dump);
    scoped(output_close) struct output out = { 0 };
    if (!err)
        err = output_open(&out, "-", false);
    if (err)
        return err;
    if (request->json)
        dump_write_json(&dump, &request->style, &out);
    else
        dump_write_text(&dump, &request->style, &out);
    err = output_finish(&out);
    for (size_t i = 0; i < dump.warnings.count; i++)
        cli_warn("%s", dump.warnings.items[i]);
    return err;
}

int command_dump(int argc, char **argv)
{
    static const struct option table[] = {
        { "pid", required_argument, NULL, 'p' },
        { "core", required_argument, NULL, 'c' },
        { "locals", no_argument, NULL, 'l' },
        { "subprocesses", no_argument, NULL, 's' },
        { "json", no_argument, NULL, 'j' },
        { "native", no_argument, NULL, 'n' },
        { "frames", required_argument, NULL, OPTION_FRAMES },
        { "full-filenames", no_argument, NULL, OPTION_FULL_FILENAMES },
        { "pause", no_argument, NULL, OPTION_PAUSE },
        { "nonblocking", no_argument, NULL, OPTION_NONBLOCKING },
        { "sysroot", required_argument, NULL, OPTION_SYSROOT },
        { 0 },
    };
    struct request request = { .style.colour = isatty(STDOUT_FILENO) && !getenv("NO_COLOR") };
    struct command_line line = {
        .command = "dump",
        .print_help = print_help,
        .options = table,
        .on_option = on_option,
        .context = &request,
    };
    int status;
    if (!cli_parse(&line, argc, argv, &status))
        return status;
    struct error *err = check(&request, &line);
    return err ? cli_fail_usage(line.command, err) : cli_finish(run(&request));
}
