// stackline dump
#include <stdio.h>

#include "base/log.h"
#include "base/scope.h"
#include "cli/common/selection_options.h"
#include "cli/dump/output.h"
#include "cli/options/command.h"

enum { VALUE_LIMIT = 160, VALUE_GROWTH = 8, VALUE_MAX_LIMIT = VALUE_LIMIT * 64 };

struct request {
    u32 pid;
    const char *core;
    bool json;
    struct dump_options options;
    struct dump_style style;
};

static struct error *show_more_locals(void *values, const char *name, const char *text)
{
    struct dump_options *options = &((struct request *)values)->options;
    options->value_limit =
        min_u64(max_u64(options->value_limit * VALUE_GROWTH, VALUE_LIMIT), VALUE_MAX_LIMIT);
    return NULL;
}

#define OPTION_VALUES struct request
static const struct option_row option_table[] = {
    { "pid", 'p', "PID", "a running process", SETS_PID(pid) },
    { "core", 'c', "FILE", "a core of the kernel or of gcore; may be gzip, zstd or xz",
      SETS_FILE(core) },
    { "locals", 'l', NULL, "show Python's local variables; repeat it for longer values",
      SETS_FLAG(style.locals), .apply = show_more_locals },
    { "subprocesses", 's', NULL, "with -p: also the process's descendants",
      SETS_FLAG(options.children) },
    { "json", 'j', NULL, "write JSON, a superset of py-spy's", SETS_FLAG(json) },
    { "frames", 0, "WHICH", FRAMES_HELP, SETS_CHOICE(options.frames, FRAMES_CHOICES) },
    { "full-filenames", 0, NULL, "show whole paths", SETS_FLAG(style.full_filenames) },
    { "pause", 0, NULL,
      "with -p: stop a thread if nothing else shows its native frames; that can cut a system call "
      "short",
      SETS_FLAG(options.may_pause) },
    { "nonblocking", 0, NULL, "with -p: never stop a thread (default)",
      SETS_FLAG_TO(options.may_pause, false) },
    { "sysroot", 0, "DIR", "with -c: the root folder of the machine that it came from",
      SETS_FOLDER(options.sysroot) },
    { "native", 'n', NULL, "accepted for py-spy's sake; native frames are the default",
      IS_IGNORED },
    { 0 },
};
#undef OPTION_VALUES

static struct error *check(const struct request *request, struct operands operands)
{
    if (operands.count)
        return error_new("unexpected \"%s\": give a process with -p, or a core with -c",
                         operands.items[0]);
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
        log_warning("%s", dump.warnings.items[i]);
    return err;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct request request = { .style.colour =
                                   isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &request, &operands, &status))
        return status;
    struct error *err = check(&request, operands);
    return err ? command_fail_usage(command, err) : cli_finish(run(&request));
}

const struct command dump_command = {
    .name = "dump",
    .summary = "show what every thread of a process or a core file is doing",
    .usage = "[OPTIONS] (-p PID | -c FILE)",
    .description =
        "Shows the stack of every thread, who holds the GIL, who waits for whom, and any deadlock.",
    .options = option_table,
    .examples = "stackline dump -p 4242\n"
                "stackline dump -p 4242 --frames python --locals\n"
                "stackline dump --core core",
    .run = run_command,
};
