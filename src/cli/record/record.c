// stackline record
#include <stdio.h>
#include <sys/stat.h>

#include "base/quantity.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/formats.h"
#include "cli/common/input.h"
#include "cli/options/command.h"
#include "cli/record/control.h"
#include "cli/record/output_file.h"
#include "cli/record/progress.h"
#include "cli/record/run.h"
#include "cli/report/summary.h"

struct record_job {
    struct record_options *options;
    char **arguments; // As they were typed after `record`.
    struct record_run run;
    struct destination destination;
    struct output export;
};

static void record_job_close(struct record_job *job)
{
    record_run_close(&job->run);
    destination_close(&job->destination);
    output_close(&job->export);
}

// STEM.sl, or STEM.2.sl and so on if that is taken, as by what an earlier kill has left.
static char *free_recording_path(const char *stem)
{
    char *path = text_format("%s.sl", stem);
    struct stat status;
    for (u32 number = 2; lstat(path, &status) == 0; number++) {
        free(path);
        path = text_format("%s.%u.sl", stem, number);
    }
    return path;
}

// An export is made from a recording, which lies beside it until then, or for a stream in the
// temporary folder.
static struct error *open_outputs(struct record_job *job)
{
    const struct record_options *options = job->options;
    if (!options->format)
        return destination_open(&job->destination, options->output);

    struct error *err = format_open(options->format, options->output, &job->export);
    if (err)
        return err;
    job->export.keeps_old = true;
    const char *folder = getenv("TMPDIR");
    scoped(memory_free) char *stem =
        job->export.place.path
            ? text_copy(job->export.place.path)
            : text_format("%s/stackline-%d", folder && *folder ? folder : "/tmp", getpid());
    scoped(memory_free) char *path = free_recording_path(stem);
    return destination_open(&job->destination, path);
}

static struct error *set_up(struct record_job *job)
{
    // Opening a FIFO waits for its reader, so that comes before signals are held back.
    struct stat status;
    bool awaits_reader = stat(job->options->output, &status) == 0 && S_ISFIFO(status.st_mode);
    struct error *err = awaits_reader ? open_outputs(job) : NULL;
    if (err)
        return err;

    // What the command prints must not get into the data.
    static const int output_to_errors[] = { -1, STDERR_FILENO, -1 };
    bool takes_output = destination_standard_stream(job->options->output) == STDOUT_FILENO;
    err = record_run_prepare(&job->run, takes_output ? output_to_errors : NULL);
    if (err)
        return err;
    watch_defer_suspension(&job->run.watch);
    err = awaits_reader ? NULL : open_outputs(job);
    const char *name = job->destination.path ? job->destination.path : job->options->output;
    return err ? err : record_run_start(&job->run, job->destination.fd, name);
}

static struct error *record_until_stopped(struct record_job *job)
{
    const struct record_options *options = job->options;
    struct progress_line line = progress_line_new(!options->quiet);
    if (line.enabled && !options->command && !options->duration_ns)
        fputs("Recording. Press Ctrl-C to stop.\n", stderr);
    bool goes_on = record_run_step(&job->run); // From the first step on, zones are taken too.
    control_say_ready(options->control_fd, options->recorder.heap ? &job->run.heap : NULL);
    for (; goes_on; goes_on = record_run_step(&job->run))
        progress_line_update(&line, &job->run.progress);
    progress_line_clear(&line);
    return record_run_finish(&job->run);
}

static void print_next_step(const struct record_job *job, struct next_step next,
                            const char *operands)
{
    scoped(buffer_free) struct buffer line = { 0 };
    buffer_printf(&line, "Next: stackline view%s, or stackline ", operands);
    if (next.needs_idle)
        buffer_add_text(&line, "record --idle");
    else
        buffer_printf(&line, "report%s %s", operands, next.report_options);
    for (char **word = job->arguments; next.needs_idle && *word; word++) {
        buffer_add_byte(&line, ' ');
        text_add_quoted(&line, *word);
    }
    scoped(buffer_free) struct buffer printable = { 0 };
    text_add_printable(&printable, buffer_text(&line));
    fprintf(stderr, "%s\n", buffer_text(&printable));
}

static void print_summary(const struct record_job *job, const struct input *input)
{
    const struct record_options *options = job->options;
    scoped(buffer_free) struct buffer name = { 0 };
    text_add_printable(&name, options->output);
    scoped(buffer_free) struct buffer line = { 0 };
    buffer_printf(&line, "\nRecorded %lu samples in %.2f s with the %s engine. Wrote %s",
                  job->run.progress.samples, (double)job->run.progress.elapsed_ns / 1e9,
                  job->run.engine,
                  text_equal(options->output, "-") ? "standard output" : buffer_text(&name));
    if (!options->format) {
        buffer_add_text(&line, " (");
        quantity_add_size(&line, job->run.progress.bytes);
        buffer_add_byte(&line, ')');
    }
    fprintf(stderr, "%s.\n", buffer_text(&line));
    if (job->run.advice)
        fprintf(stderr, "%s\n", job->run.advice);
    if (options->recorder.gil_only && !job->run.progress.samples) {
        fputs("\nNo samples: no thread was seen to hold a GIL. Record without --gil.\n", stderr);
        return;
    }
    if (!input->recording)
        return;

    scoped(buffer_free) struct buffer operand = { 0 };
    if (!text_equal(options->output, DEFAULT_RECORDING))
        input_add_operand(&operand, options->output);
    const char *operands = options->format ? NULL : buffer_text(&operand);
    struct next_step next = summary_print(&input->profile, operands, stderr);
    next.needs_idle &= !options->control_fd;
    if (operands && (job->run.progress.samples || next.needs_idle))
        print_next_step(job, next, operands);
}

static struct error *deliver(struct record_job *job)
{
    const struct record_options *options = job->options;
    struct destination *destination = &job->destination;
    scoped(memory_free) char *handle = text_format("/proc/self/fd/%d", destination->fd);
    char *path = options->format ? handle : destination->path;

    struct selection selection = options->selection;
    selection.merges_threads = !options->format || options->format->merges_threads;
    scoped(input_close) struct input input = { 0 };
    struct error *err = options->format ? input_open_for_export(&input, &path, 1, &selection)
                                        : destination_check(destination);
    if (!err && path && !options->format && !options->quiet)
        err = input_open(&input, &path, 1, &selection);
    if (!err && options->format)
        err = format_write(options->format, &input.profile, &job->export);
    if (!err && options->format)
        destination_remove(destination);
    if (!err && !options->quiet) {
        print_summary(job, &input);
        formats_tell_of_source(&selection, job->export.source_files);
    }
    return err;
}

// What was recorded for an export that cannot be made is kept as a recording.
static struct error *keep_recording(struct record_job *job, struct error *err)
{
    if (!err || !job->options->format)
        return err;
    struct error *lost = destination_check(&job->destination);
    if (!lost)
        err = error_hint(err, "What was recorded is in %s.", job->destination.path);
    error_free(lost);
    return err;
}

static int record(struct record_job *job)
{
    struct error *err = set_up(job);
    if (err) {
        cli_fail(err);
        return job->run.failure_status;
    }

    struct error *misplaced = destination_place(&job->destination);
    err = keep_recording(job, record_until_stopped(job));
    if (err && !err->hint)
        err = error_hint(err, "Recording has stopped. The file holds what came before.");
    // At once, since the command runs on.
    bool failed = cli_fail(misplaced) != STATUS_OK;
    failed |= cli_fail(err) != STATUS_OK;
    int status = record_run_await(&job->run);
    if (failed || cli_fail(keep_recording(job, deliver(job))) != STATUS_OK)
        return job->run.failure_status;
    return status;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    scoped(record_options_free) struct record_options options = { 0 };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &options, &operands, &status))
        return status;
    struct error *err = record_options_complete(&options, operands);
    if (err)
        return command_fail_usage(command, err);
    record_options_default_output(&options);
    err = control_begin(options.control_fd);
    if (err)
        return cli_fail(err);

    scoped(record_job_close) struct record_job job = {
        .options = &options,
        .arguments = argv + 1,
        .run = record_run_new(&options),
        .destination.fd = -1,
    };
    status = record(&job);
    control_say_done(options.control_fd, status);
    return status;
}

const struct command record_command = {
    .name = "record",
    .summary = "profile a command, a process, a cgroup or the whole system",
    .usage = "[OPTIONS] (-p PID | -a | --cgroup DIR | [--] COMMAND...)",
    .description = "Samples the stacks of a program, its threads and its children: kernel and "
                   "native frames, and those of language runtimes.",
    .options = record_option_table,
    .operands = COMPLETE_COMMAND,
    .appendix = &formats_appendix,
    .examples = "stackline record -- ./server --port 8080\n"
                "stackline record --idle -- ./crawl.py\n"
                "stackline record -p 4242 -d 10 -o flame.svg",
    .run = run_command,
};
