// stackline top
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/options/command.h"
#include "cli/record/output_file.h"
#include "cli/record/run.h"
#include "cli/report/remarks.h"
#include "cli/report/summary.h"
#include "cli/top/display.h"
#include "recording/growth.h"
#include "recording/move.h"

enum { BY_FUNCTION, BY_LINE, BY_THREAD };
enum { DISPLAY_PATIENCE_S = 3, NOTES_SHOWN = 8 };

#define SHORTEST_DELAY_NS (10 * NS_PER_MS)

struct top {
    struct record_options options;
    u32 by;
    bool plain;

    struct record_run run;
    struct destination destination;
    int recording_fd;
    bool packs; // The destination is to be gzipped, and so is another file.
    u64 packed_size;
    struct top_display display;
    pthread_t display_thread;
    int display_priority;
    atomic_bool display_ended;
    struct error *display_failure;
};

static struct error *check_delay(void *values, const char *name, const char *text)
{
    struct top *top = values;
    return top->display.delay_ns < SHORTEST_DELAY_NS ? error_new("%s must be at least 10ms", name)
                                                     : NULL;
}

static struct error *set_measure(void *values, const char *name, const char *text)
{
    struct top *top = values;
    selection_set_measure(&top->options.selection, text);
    if (top->options.selection.measure == MEASURE_TYPED)
        return NULL;
    return error_new(
        "top's %s is for memory and events; time is CPU time, or wall time with --idle", name);
}

#define OPTION_VALUES struct top
static const struct option_row option_table[] = {
    { FROM_GROUP(sampling_options, options) },
    { "delay", 0, "TIME", "between refreshes; default 1s", SETS_TIME(display.delay_ns),
      .apply = check_delay },
    { "by", 0, "WHAT", "start with rows of function (default), line or thread",
      SETS_CHOICE(by, "function|line|thread") },
    { "measure", 0, "WHAT",
      "start with live (default with --memory), peak, allocated or allocations, which imply "
      "--memory; or with an event of "
      "-e",
      .choices = "allocated|allocations|peak|live", .apply = set_measure },
    { "frames", 0, "WHICH", FRAMES_HELP, SETS_CHOICE(options.selection.frames, FRAMES_CHOICES) },
    { "full-filenames", FROM_GROUP(spelling_options, options.selection) },
    { "plain", 0, NULL, "print tables even on a terminal", SETS_FLAG(plain) },
    { "output", FROM_GROUP(record_option_table, options),
      .help = "keep the recording; an old one is kept as FILE.old" },
    { "quiet", FROM_GROUP(record_option_table, options), .help = "no summary at the end" },
    { "subprocesses", FROM_GROUP(record_option_table, options),
      .title = "Accepted for py-spy's command lines" },
    { "native", FROM_GROUP(record_option_table, options) },
    { FROM_GROUP(record_option_table, options), .unlisted = true },
    { 0 },
};
#undef OPTION_VALUES

// Allocations are sampled only in a command that we start.
static void choose_measure(struct record_options *options, bool has_command)
{
    options->recorder.memory |= selection_wants_heap(&options->selection);
    if (options->recorder.memory && !options->selection.measure)
        selection_set_measure(&options->selection,
                              has_command ? heap_measure_name(HEAP_LIVE) : GROWTH_TYPE_NAME);
}

static bool parse(const struct command *command, struct top *top, int argc, char **argv,
                  int *status)
{
    struct operands operands;
    if (!command_parse(command, argc, argv, top, &operands, status))
        return false;
    top->options.recorder.live = true;
    if (top->options.selection.root == ROOT_THREAD)
        top->by = BY_THREAD;
    choose_measure(&top->options, operands.count > 0);
    struct error *err = record_options_complete(&top->options, operands);
    if (!err && top->options.format)
        err = error_hint(error_new("top writes recordings, not exports"),
                         "Use -o FILE.sl, then \"stackline export\".");
    *status = command_fail_usage(command, err);
    return *status == STATUS_OK;
}

static void top_close(struct top *top)
{
    record_run_close(&top->run);
    top_table_close(&top->display.table);
    terminal_close(&top->display.terminal);
    child_pty_close(&top->display.output);
    fd_close(&top->display.stop_fd);
    destination_close(&top->destination);
    fd_close(&top->recording_fd);
}

// The keys and the screen are ours. Streams that lead elsewhere stay the command's.
static struct error *prepare_target(struct top *top)
{
    if (top->plain || !top->options.command)
        return record_run_prepare(&top->run, NULL);
    struct child_pty *output = &top->display.output;
    struct error *err = child_pty_open(output);
    if (err)
        return err;
    scoped(fd_close) int empty_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    scoped(fd_close) int output_fd = take_fd(&output->command_fd);
    const int streams[] = { isatty(STDIN_FILENO) ? empty_fd : -1, output_fd,
                            isatty(STDERR_FILENO) ? output_fd : -1 };
    return record_run_prepare(&top->run, streams);
}

static struct error *open_recording(struct top *top)
{
    const char *path = top->options.output;
    if (!path)
        return file_open_private(&top->recording_fd);
    struct error *err = destination_open(&top->destination, path);
    if (err)
        return err;
    if (!top->destination.path)
        return error_new("top reads its recording back, so %s must be a regular file", path);
    top->packs = text_ends_with(path, ".gz");
    if (top->packs)
        return file_open_private(&top->recording_fd);
    top->recording_fd = fcntl(top->destination.fd, F_DUPFD_CLOEXEC, 0);
    return top->recording_fd < 0 ? error_from_errno("cannot write %s", path) : NULL;
}

// The display follows a plain file, from which each flush is copied.
static struct error *pack_flushes(struct top *top)
{
    u64 start = top->packed_size;
    top->packed_size = top->run.progress.bytes;
    if (!top->packs || start == top->packed_size ||
        recording_move(top->recording_fd, start, top->packed_size, top->destination.fd, true))
        return NULL;
    return error_from_errno("cannot write %s", top->options.output);
}

static void *show(void *context)
{
    struct top *top = context;
    setpriority(PRIO_PROCESS, (id_t)gettid(), top->display_priority); // Not the recorder's.
    top->display_failure = (top->plain ? top_show_plain : top_show_screen)(&top->display);
    top->display_ended = true;
    return NULL;
}

static struct error *set_up(struct top *top)
{
    struct top_display *display = &top->display;
    top->plain = top->plain || !terminal_open(&display->terminal);
    top->display_priority = getpriority(PRIO_PROCESS, 0);
    struct error *err = prepare_target(top);
    if (!err && top->plain)
        watch_defer_suspension(&top->run.watch);
    if (!err && !top->plain)
        err = terminal_catch_signals(&display->terminal);
    if (!err)
        err = open_recording(top);
    if (err)
        return err;
    display->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (display->stop_fd < 0)
        return error_from_errno("eventfd");

    top_table_open(&display->table, top->recording_fd, &top->options.selection);
    display->table.of_threads = top->by == BY_THREAD;
    display->table.live_totals.view.key = top->by == BY_LINE ? RANK_BY_LINE : RANK_BY_FUNCTION;
    const char *name =
        top->options.output && !top->packs ? top->options.output : "the temporary recording";
    err = record_run_start(&top->run, top->recording_fd, name);
    if (!err && pthread_create(&top->display_thread, NULL, show, top) != 0)
        return error_new("cannot start a thread");
    return err;
}

// A reader that takes nothing must not make us deaf to signals.
static void await_display(struct top *top)
{
    eventfd_write(top->display.stop_fd, 1);
    for (;;) {
        struct timespec due;
        clock_gettime(CLOCK_MONOTONIC, &due);
        due.tv_sec += DISPLAY_PATIENCE_S;
        if (pthread_clockjoin_np(top->display_thread, NULL, CLOCK_MONOTONIC, &due) == 0)
            return;
        watch_check(&top->run.watch);
        if (top->run.watch.signal_count)
            _exit(record_run_await(&top->run));
    }
}

static struct error *record_until_stopped(struct top *top)
{
    struct record_run *run = &top->run;
    struct error *unpacked = NULL;
    for (u32 signals_seen = 0; record_run_step(run) && !(unpacked = pack_flushes(top));) {
        run->cut_short = top->display_ended;
        if (run->cut_short)
            break;
        if (run->watch.signal_count > signals_seen)
            top->display.command_was_signalled = true;
        signals_seen = run->watch.signal_count;
    }
    struct error *err = record_run_finish(run);
    if (!err)
        err = unpacked ? take(unpacked) : pack_flushes(top);
    error_free(unpacked);
    await_display(top);
    return err;
}

// The screen is gone, so it leaves the account that `record` gives. Plain tables lack only the
// notes.
static struct error *print_summary(struct top *top)
{
    if (top->plain) {
        const struct profile *profile = &top->display.table.live_totals.profile;
        scoped(buffer_free) struct buffer text = { 0 };
        remarks_add_losses(profile, &text);
        remarks_add_notes(profile->recording, NOTES_SHOWN, &text);
        if (top->run.advice)
            buffer_printf(&text, "%s\n", top->run.advice);
        fputs(buffer_text(&text), stderr);
        return NULL;
    }
    scoped(memory_free) char *path = text_format("/proc/self/fd/%d", top->recording_fd);
    scoped(input_close) struct input input;
    struct error *err = input_open(&input, &path, 1, &top->options.selection);
    if (err)
        return err;
    fprintf(stderr, "\nSaw %lu samples in %.2f s with the %s engine.\n", top->run.progress.samples,
            (double)top->run.progress.elapsed_ns / NS_PER_S, top->run.engine);
    if (top->run.advice)
        fprintf(stderr, "%s\n", top->run.advice);
    summary_print(&input.profile, NULL, stderr);
    return NULL;
}

static int run_top(struct top *top)
{
    struct record_run *run = &top->run;
    if (cli_fail(set_up(top)) != STATUS_OK)
        return run->failure_status;
    struct error *misplaced = destination_place(&top->destination);
    struct error *err = record_until_stopped(top);

    child_pty_release(&top->display.output, run->watch.signal_fd);
    bool failed = cli_fail(misplaced) != STATUS_OK;
    failed |= cli_fail(err) != STATUS_OK;
    int display_status = cli_finish(top->display_failure);
    int status = record_run_await(run);
    child_pty_release(&top->display.output, run->watch.signal_fd);

    if (failed || display_status == STATUS_FAILURE)
        return run->failure_status;
    if (display_status != STATUS_OK)
        return display_status;
    if (!top->options.quiet && cli_fail(print_summary(top)) != STATUS_OK)
        return run->failure_status;
    return top->display.terminal.ending_signal ? 128 + top->display.terminal.ending_signal : status;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct top top = {
        .destination.fd = -1,
        .recording_fd = -1,
        .display = { .terminal.signal_fd = -1,
                     .output = CHILD_PTY_NONE,
                     .delay_ns = NS_PER_S,
                     .stop_fd = -1 },
    };
    int status;
    if (parse(command, &top, argc, argv, &status)) {
        top.run = record_run_new(&top.options);
        status = run_top(&top);
        top_close(&top);
    }
    record_options_free(&top.options);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "watch where the time goes, live",
    .usage = "[OPTIONS] (-p PID | -a | --cgroup DIR | [--] COMMAND...)",
    .description = "Shows where a program spends its time, live. Press ? there for the keys. "
                   "Without a terminal it prints a table at each interval.",
    .options = option_table,
    .operands = COMPLETE_COMMAND,
    .examples = "stackline top -p 4242\n"
                "stackline top --by line --frames managed -- ruby app.rb",
    .run = run_command,
};
