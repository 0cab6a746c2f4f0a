#include "cli/record/run.h"

#include <signal.h>

#include "base/log.h"
#include "base/scope.h"
#include "cli/record/control.h"

enum { STATUS_OWN_FAILURE = 125 };

#define TERMINATION_WAIT_NS (5 * NS_PER_S)

struct record_run record_run_new(struct record_options *options)
{
    return (struct record_run){
        .options = options,
        .watch = { .signal_fd = -1, .process_fd = -1 },
        .failure_status = options->command ? STATUS_OWN_FAILURE : STATUS_FAILURE,
    };
}

void record_run_close(struct record_run *run)
{
    recorder_close(take(run->recorder));
    launch_close(&run->launch);
    watch_close(&run->watch);
    free(take(run->advice));
}

struct error *record_run_prepare(struct record_run *run, const int *streams)
{
    struct record_options *options = run->options;
    struct target *target = &options->recorder.target;
    // A process that has asked for the recording opens the library itself.
    struct heap_injection *heap =
        options->recorder.memory && (options->command || options->control_fd) ? &run->heap : NULL;
    options->recorder.heap = heap ? &heap->settings : NULL;
    struct error *err =
        heap ? heap_injection_prepare(options->recorder.memory_interval_bytes, heap) : NULL;
    if (err)
        return err;
    if (options->command) {
        err = launch_prepare(&run->launch, options->command, options->user, streams, heap);
        target->pid = run->launch.pid;
    } else if (target->kind == TARGET_PROCESS) {
        err = recorder_check_process(&target->pid);
    }
    return err ? err : watch_open(&run->watch, target->pid, options->command ? &run->launch : NULL);
}

struct error *record_run_start(struct record_run *run, int fd, const char *name)
{
    struct error *err = recorder_start(&run->options->recorder, fd, name, &run->recorder);
    if (!err && run->options->command)
        err = launch_release(&run->launch, &run->failure_status);
    if (err)
        return err;
    recorder_watch(run->recorder, run->watch.signal_fd);
    if (run->watch.process_fd >= 0)
        recorder_watch(run->recorder, run->watch.process_fd);
    if (run->options->control_fd)
        recorder_watch(run->recorder, (int)run->options->control_fd);
    return NULL;
}

bool record_run_step(struct record_run *run)
{
    u64 timeout_ns = run->end_ns ? run->end_ns - run->progress.elapsed_ns : 0;
    if (recorder_step(run->recorder, timeout_ns, &run->progress) || run->watch.process_fd < 0)
        watch_check(&run->watch);
    // Attaching takes a while, and does not count.
    u64 duration_ns = run->options->duration_ns;
    if (!run->end_ns)
        run->end_ns = duration_ns ? run->progress.elapsed_ns + duration_ns : UINT64_MAX;

    if (watch_says_stop(&run->watch) || run->progress.failed ||
        control_says_stop(run->options->control_fd))
        return false;
    run->cut_short = run->progress.elapsed_ns >= run->end_ns;
    return !run->cut_short;
}

struct error *record_run_finish(struct record_run *run)
{
    if (run->launch.end.pid)
        recorder_note_command_end(run->recorder, run->launch.end);
    struct error *err = recorder_finish(run->recorder, &run->progress);
    run->engine = recorder_engine(run->recorder);
    run->advice = recorder_advice(run->recorder);
    recorder_close(take(run->recorder));
    return err;
}

int record_run_await(struct record_run *run)
{
    if (run->launch.pid && run->cut_short)
        kill((pid_t)run->launch.pid, SIGTERM);
    if (run->launch.pid &&
        !watch_await_command(&run->watch, run->cut_short ? TERMINATION_WAIT_NS : UINT64_MAX))
        log_warning("the command (pid %u) is still running after SIGTERM", run->launch.pid);
    return run->cut_short ? STATUS_OK : run->watch.command_status;
}
