// stackline import
#include "engine/perf_data/import.h"
#include "engine/perf_data/input_copy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analysis/measure.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/input.h"
#include "cli/options/command.h"
#include "cli/record/output_file.h"
#include "cli/report/summary.h"
#include "export/format.h"

enum { WRITER_WAIT_MS = 3000 };

struct options {
    const char *output;
    const char *event;
    text_list symbol_folders;
    bool quiet;
};

static struct error *refuse_export(void *values, const char *name, const char *path)
{
    if (!format_by_ending(path))
        return NULL;
    return error_hint(error_new("import writes a recording, but %s names an export", path),
                      "Import first, then run \"stackline export -o %s\".", path);
}

#define OPTION_VALUES struct options
static const struct option_row option_table[] = {
    { "output", 'o', "FILE",
      "the recording; default " DEFAULT_RECORDING "; an old one is kept as FILE.old",
      SETS_FILE(output), .apply = refuse_export },
    { "event", 'e', "NAME",
      "take only this event; by default each is a measure, and the first clock or cycles is CPU "
      "time",
      SETS_TEXT(event) },
    { "symbol-dir", 0, "DIR", "also look for debug files there; may be repeated",
      ADDS_TO_LIST(symbol_folders), .completes = COMPLETE_FOLDER },
    { "quiet", 'q', NULL, "no summary", SETS_FLAG(quiet) },
    { 0 },
};
#undef OPTION_VALUES

static void ignore_signal(int number)
{
}

static struct error *copy_stream(int stream_fd, int copy_fd)
{
    // In "perf record -o - | stackline import -", the first Ctrl-C is meant for perf.
    struct sigaction once = { .sa_handler = ignore_signal, .sa_flags = SA_RESETHAND | SA_RESTART };
    struct sigaction before;
    sigaction(SIGINT, &once, &before);
    struct error *err = import_copy_stream(stream_fd, copy_fd);
    sigaction(SIGINT, &before, NULL);
    return err;
}

// Replaces *fd with a nameless file that `fill` has written from it.
static struct error *replace_by_copy(int *fd, struct error *(*fill)(int fd, int copy_fd))
{
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/var/tmp";
    scoped(memory_free) char *path = text_format("%s/stackline-XXXXXX", folder);
    scoped(fd_close) int copy = mkostemp(path, O_CLOEXEC);
    if (copy < 0)
        return error_hint(error_from_errno("cannot keep a copy of it in %s", folder),
                          "Set TMPDIR to a folder that can be written.");
    unlink(path);

    struct error *err = fill(*fd, copy);
    close(*fd);
    *fd = take_fd(&copy);
    return err;
}

// The caller closes *fd, after a failure too.
static struct error *open_input(const char *path, const char *output, int *fd)
{
    *fd = text_equal(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat in, out;
    if (*fd < 0 || fstat(*fd, &in) < 0)
        return error_from_errno("open");
    if (stat(output, &out) == 0 && out.st_dev == in.st_dev && out.st_ino == in.st_ino)
        return error_new("it is also the output");
    if (S_ISDIR(in.st_mode))
        return error_hint(error_new("it is a folder"), "Record without --threads and --kcore.");
    if (isatty(*fd))
        return error_new("it is a terminal");
    if (S_ISREG(in.st_mode))
        return NULL;
    // A FIFO gets a while to find a writer, and then counts as empty.
    poll(&(struct pollfd){ .fd = *fd, .events = POLLIN }, 1, WRITER_WAIT_MS);
    fcntl(*fd, F_SETFL, fcntl(*fd, F_GETFL) & ~O_NONBLOCK);
    return replace_by_copy(fd, copy_stream);
}

static struct error *print_summary(char *path)
{
    scoped(input_close) struct input input = { 0 };
    struct error *err = input_open(&input, &path, 1, &(struct selection){ .merges_threads = true });
    if (err)
        return err;
    const struct profile *profile = &input.profile;
    u64 samples = profile->counts.samples;
    for (sample_type_id type = 1; type < input.recording->sample_types.count; type++) {
        if (type != profile->type)
            samples += measure_total(input.recording, &profile->selection, type).samples;
    }
    scoped(buffer_free) struct buffer name = { 0 };
    text_add_printable(&name, path);
    fprintf(stderr, "Imported %" PRIu64 " samples. Wrote %s.\n", samples, buffer_text(&name));
    summary_print(&input.profile, NULL, stderr);
    return NULL;
}

static struct error *run(const struct options *options, const char *path)
{
    const char *name = text_equal(path, "-") ? "standard input" : path;
    struct import_options importing = { options->event, options->symbol_folders.items,
                                        options->symbol_folders.count };
    scoped(destination_close) struct destination destination;
    struct error *err = destination_open(&destination, options->output);
    if (err)
        return err;

    scoped(fd_close) int fd = -1;
    err = open_input(path, options->output, &fd);
    if (!err && import_is_packed(fd))
        err = replace_by_copy(&fd, import_copy_unpacked);
    if (!err)
        err = import_perf_data(fd, destination.fd, options->output, &importing);
    if (err)
        return error_wrap(err, "cannot import %s", name);

    err = destination_place(&destination);
    return err || options->quiet || !destination.path ? err : print_summary(destination.path);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct options options = { .output = DEFAULT_RECORDING };
    struct operands operands;
    int status;
    if (command_parse(command, argc, argv, &options, &operands, &status))
        status = operands.count > 1
                     ? command_fail_usage(command, error_new("import takes one file at a time"))
                     : cli_fail(run(&options, operands.count ? operands.items[0] : "perf.data"));
    vector_free(&options.symbol_folders);
    return status;
}

const struct command import_command = {
    .name = "import",
    .summary = "make a recording from a perf.data",
    .usage = "[perf.data] [-o FILE]",
    .description = "Makes a recording from a file of \"perf record\"; - is standard input. Stacks "
                   "that perf copied (--call-graph dwarf) are unwound, and all frames named, from "
                   "the files here. The file may be in gzip, zstd or xz.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .examples = "stackline import\n"
                "stackline import perf.data -o run.sl",
    .run = run_command,
};
