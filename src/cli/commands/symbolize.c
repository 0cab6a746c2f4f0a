// stackline symbolize
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/gzip.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/sigbus_guard.h"
#include "cli/common/input.h"
#include "cli/options/command.h"
#include "cli/record/output_file.h"
#include "export/format.h"
#include "recording/move.h"
#include "symbolize/rewrite.h"

struct options {
    const char *output;
    text_list symbol_folders;
};

#define OPTION_VALUES struct options
static const struct option_row option_table[] = {
    { "symbol-dir", 0, "DIR", "also look for debug files there; may be repeated",
      ADDS_TO_LIST(symbol_folders), .completes = COMPLETE_FOLDER },
    { "output", 'o', "OUT",
      "the new recording; by default it replaces FILE, which is kept as FILE.old",
      SETS_FILE(output) },
    { 0 },
};
#undef OPTION_VALUES

static struct error *check_paths(const struct options *options, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return error_hint(error_new("%s is a folder", path), "Give its recordings one at a time.");
    if (!options->output && (text_equal(path, "-") || (exists && !S_ISREG(status.st_mode))))
        return error_hint(error_new("%s cannot be replaced", path),
                          "Name the new recording with -o.");
    if (options->output && format_by_ending(options->output))
        return error_new("symbolize writes a recording, but %s names an export", options->output);
    for (size_t i = 0; i < options->symbol_folders.count; i++) {
        const char *folder = options->symbol_folders.items[i];
        if (stat(folder, &status) < 0)
            return error_from_errno("cannot use --symbol-dir %s", folder);
        if (!S_ISDIR(status.st_mode))
            return error_new("--symbol-dir %s is not a folder", folder);
    }
    return NULL;
}

static void add_outcomes(const struct namer *namer, struct buffer *out)
{
    const struct tables *tables = namer->tables;
    for (size_t id = 1; id < tables->modules.count; id++) {
        const struct module_outcome *outcome = &namer->outcomes[id];
        if (!outcome->has_gained && !outcome->has_unnamed)
            continue;
        struct module_row module = tables->modules.items[id];
        scoped(buffer_free) struct buffer line = { 0 };
        buffer_printf(&line, "%s: ", tables_text(tables, module.path));
        if (outcome->has_gained)
            buffer_add_text(&line, outcome->has_unnamed ? "named in part" : "named");
        else if (outcome->problem)
            buffer_printf(&line, "not named: %s", outcome->problem);
        else
            buffer_printf(&line, "not named: no debug file has its build ID, %s",
                          tables_text(tables, module.build_id));
        text_add_printable(out, buffer_text(&line));
        buffer_add_byte(out, '\n');
    }
}

// What was not our own original does not become one: the paths in an original are trusted further.
static bool copy_out(const struct recording *recording, int fd, int out_fd, bool gzip)
{
    u64 size = (u64)lseek(fd, 0, SEEK_END);
    const struct recording_file *file = &recording->files.items[0];
    if (recording->files.count == 1 && file->is_original && file->owner_uid == geteuid())
        return recording_move(fd, 0, size, out_fd, gzip);
    scoped(buffer_free) struct buffer content = { 0 };
    return file_read_at(fd, 0, size, &content) && (!gzip || gzip_pack(&content)) &&
           file_write_all(out_fd, buffer_bytes(&content));
}

static struct error *write_out(const struct recording *recording, int fd, const char *path)
{
    scoped(destination_close) struct destination destination;
    struct error *err = destination_open(&destination, path);
    if (!err && !copy_out(recording, fd, destination.fd, text_ends_with(path, ".gz")))
        err = error_from_errno("cannot write %s", path);
    return err ?: destination_place(&destination);
}

static struct error *symbolize(const struct options *options, const struct recording *recording,
                               const char *path)
{
    scoped(fd_close) int fd = memfd_create("recording", MFD_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot make room for the new recording");
    scoped(namer_free) struct namer namer;
    namer_init(&namer, recording, options->symbol_folders.items, options->symbol_folders.count);
    u64 renamed = 0;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < recording->files.count; i++)
        err = rewrite_recording(&namer, &recording->files.items[i], fd, &renamed);
    const char *output = options->output ?: renamed ? path : NULL;
    if (!err && output)
        err = write_out(recording, fd, output);
    if (err)
        return err;

    scoped(buffer_free) struct buffer text = { 0 };
    add_outcomes(&namer, &text);
    buffer_printf(&text, "%" PRIu64 " sample%s got new names or lines. %s ", renamed,
                  text_plural(renamed), output ? "Wrote" : "Nothing is changed in");
    text_add_printable(&text, output ?: path);
    fprintf(stderr, "%s.\n", buffer_text(&text));
    return NULL;
}

static struct error *run(const struct options *options, const char *path)
{
    sigbus_guard_install();
    scoped(recording_release) struct recording *recording = NULL;
    struct error *err = check_paths(options, path) ?: recording_open(&path, 1, &recording);
    return err ?: symbolize(options, recording, path);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct options options = { 0 };
    struct operands operands;
    int status;
    if (command_parse(command, argc, argv, &options, &operands, &status))
        status =
            operands.count > 1
                ? command_fail_usage(command, error_new("symbolize takes one file at a time"))
                : cli_fail(run(&options, operands.count ? operands.items[0] : DEFAULT_RECORDING));
    vector_free(&options.symbol_folders);
    return status;
}

const struct command symbolize_command = {
    .name = "symbolize",
    .summary = "name a recording's native code afterwards, from debug files",
    .usage = "[FILE] [--symbol-dir DIR] [-o OUT]",
    .description = "Gives names, lines and inlined functions to the native code of a recording "
                   "(default " DEFAULT_RECORDING ") that had none. Debug files are known by their "
                   "build IDs, and the programs themselves may be gone.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .examples = "stackline symbolize\n"
                "stackline symbolize prod.sl --symbol-dir . -o named.sl",
    .run = run_command,
};
