// stackline record
#include <signal.h>
#include <stdio.h>

#include "app/commands.h"
#include "app/destination.h"
#include "app/progress.h"
#include "app/record_options.h"
#include "app/summary.h"
#include "app/watch.h"
#include "base/scope.h"
#include "base/text.h"

enum { STATUS_OWN_FAILURE = 125 };

#define TERMINATION_WAIT_NS (5 * NS_PER_S)

struct record_run {
    struct record_options *options;
    struct launch launch;
    struct watch watch;
    struct destination destination;
    struct output export;
    struct recorder *recorder;
    struct recorder_progress progress;
    const char *engine;
    bool timed_out;
    int failure_status;
};

static void record_run_close(struct record_run *run)
{
    recorder_close(run->recorder);
    launch_close(&run->launch);
    watch_close(&run->watch);
    destination_close(&run->destination);
    output_close(&run->export);
}

// An export is made from a recording, which lies beside it, or for a stream in the temporary
// folder.
static struct error *open_outputs(struct record_run *run)
{
    const struct record_options *options = run->options;
    if (!options->format)
        return destination_open(&run->destination, options->output);

    struct error *err = format_open(options->format, options->output, &run->export);
    if (err)
        return err;
    const char *folder = getenv("TMPDIR");
    scoped(memory_free) char *path =
        run->export.final_path
            ? text_format("%s.sl", run->export.final_path)
            : text_format("%s/stackline-%d.sl", folder && *folder ? folder : "/tmp", getpid());
    if (run->export.final_path)
        destination_hand_over(run->export.fd);
    return destination_open(&run->destination, path);
}

static struct error *set_up(struct record_run *run)
{
    struct record_options *options = run->options;
    struct target *target = &options->recorder.target;
    struct error *err = NULL;
    if (options->command) {
        err = launch_prepare(&run->launch, options->command, options->user);
        target->pid = run->launch.pid;
    } else if (target->kind == TARGET_PROCESS) {
        err = recorder_check_process(&target->pid);
    }
    if (!err)
        err = watch_open(&run->watch, target->pid, options->command ? &run->launch : NULL);
    if (!err)
        err = open_outputs(run);
    if (!err)
        err = recorder_start(&options->recorder, run->destination.fd, options->output,
                             &run->recorder);
    if (!err && options->command)
        err = launch_release(&run->launch, &run->failure_status);
    return err;
}

static struct error *record_until_stopped(struct record_run *run)
{
    const struct record_options *options = run->options;
    recorder_watch(run->recorder, run->watch.signal_fd);
    if (run->watch.process_fd >= 0)
        recorder_watch(run->recorder, run->watch.process_fd);
    struct progress_line line = progress_line_new(!options->quiet);
    if (line.enabled && !options->command && !options->duration_ns)
        fputs("Recording. Press Ctrl-C to stop.\n", stderr);

    // Attaching takes a while, and does not count.
    bool ready = recorder_step(run->recorder, 0, &run->progress);
    u64 end_ns =
        options->duration_ns ? run->progress.elapsed_ns + options->duration_ns : UINT64_MAX;
    for (;;) {
        if (ready)
            watch_check(&run->watch);
        if (watch_says_stop(&run->watch) || run->progress.failed)
            break;
        run->timed_out = run->progress.elapsed_ns >= end_ns;
        if (run->timed_out)
            break;
        progress_line_update(&line, &run->progress);
        ready = recorder_step(run->recorder, end_ns - run->progress.elapsed_ns, &run->progress);
    }
    progress_line_clear(&line);

    run->engine = recorder_engine(run->recorder);
    struct error *err = recorder_finish(run->recorder, &run->progress);
    recorder_close(take(run->recorder));
    return err;
}

static void await_command(struct record_run *run)
{
    if (!run->launch.pid)
        return;
    if (run->timed_out)
        kill((pid_t)run->launch.pid, SIGTERM);
    if (!watch_await_command(&run->watch, run->timed_out ? TERMINATION_WAIT_NS : UINT64_MAX))
        cli_warn("the command (pid %u) is still running after SIGTERM", run->launch.pid);
}

static void print_summary(const struct record_run *run, const struct input *input)
{
    const struct record_options *options = run->options;
    scoped(buffer_free) struct buffer name = { 0 };
    text_add_printable(&name, options->output);
    scoped(buffer_free) struct buffer line = { 0 };
    buffer_printf(&line, "\nRecorded %lu samples in %.2f s with the %s engine. Wrote %s",
                  run->progress.samples, (double)run->progress.elapsed_ns / 1e9, run->engine,
                  text_equal(options->output, "-") ? "standard output" : buffer_text(&name));
    if (!options->format) {
        buffer_add_text(&line, " (");
        progress_add_size(&line, run->progress.bytes);
        buffer_add_byte(&line, ')');
    }
    fprintf(stderr, "%s.\n", buffer_text(&line));
    if (!input->recording)
        return;

    summary_print(&input->profile, stderr);
    if (options->format || !run->progress.samples)
        return;
    bool is_default = text_equal(options->output, DEFAULT_RECORDING);
    const char *space = is_default ? "" : " ";
    const char *operand = is_default ? "" : buffer_text(&name);
    fprintf(stderr, "Next: stackline view%s%s, or stackline report%s%s --by tree\n", space, operand,
            space, operand);
}

static struct error *deliver(struct record_run *run)
{
    const struct record_options *options = run->options;
    struct destination *destination = &run->destination;
    char *path = options->format ? destination->temporary : destination->path;

    scoped(input_close) struct input input = { 0 };
    struct error *err = NULL;
    if (path && (options->format || !options->quiet))
        err = input_open(&input, &path, 1, &options->selection);
    if (!err && options->format)
        err = format_write(options->format, &input.profile, &run->export);
    if (!err && !options->quiet)
        print_summary(run, &input);
    return err;
}

// What was recorded for an export that cannot be made is kept as a recording.
static struct error *keep_recording(struct record_run *run, struct error *err)
{
    if (!err || !run->options->format)
        return err;
    struct error *second = destination_place(&run->destination);
    if (second)
        err = error_hint(err, "%s", second->hint);
    else
        err = error_hint(err, "What was recorded is in %s.", run->destination.path);
    error_free(second);
    return err;
}

static int record(struct record_run *run)
{
    struct error *err = set_up(run);
    if (err) {
        cli_fail(err);
        return run->failure_status;
    }

    struct error *misplaced = run->options->format ? NULL : destination_place(&run->destination);
    err = keep_recording(run, record_until_stopped(run));
    if (err && !err->hint)
        err = error_hint(err, "Recording has stopped. The file holds what came before.");
    // At once, since the command runs on.
    bool failed = cli_fail(misplaced) != STATUS_OK;
    failed |= cli_fail(err) != STATUS_OK;
    await_command(run);
    if (failed || cli_fail(keep_recording(run, deliver(run))) != STATUS_OK)
        return run->failure_status;
    return run->timed_out ? STATUS_OK : run->watch.command_status;
}

int command_record(int argc, char **argv)
{
    scoped(record_options_free) struct record_options options;
    int status;
    if (!record_options_parse(&options, argc, argv, &status))
        return status;

    scoped(record_run_close) struct record_run run = {
        .options = &options,
        .watch = { .signal_fd = -1, .process_fd = -1 },
        .destination.fd = -1,
        .failure_status = options.command ? STATUS_OWN_FAILURE : STATUS_FAILURE,
    };
    return record(&run);
}
