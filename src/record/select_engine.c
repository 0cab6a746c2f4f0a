#include "record/select_engine.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/fs/command_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/bpf/source.h"
#include "engine/perf/source.h"
#include "engine/privileges.h"
#include "engine/ptrace/maps_poller.h"
#include "engine/ptrace/source.h"
#include "runtime/probe.h"
#include "target/proc/procfs.h"

enum { FULL_RATE_HZ = 999, LOW_RATE_HZ = 99, PARANOID_KERNEL_FRAMES = 1, FIRST_LINE_LIMIT = 256 };

static const struct {
    const char *name;
    struct error *(*open)(const struct source_options *options, struct source **out);
} engines[ENGINE_COUNT] = {
    [ENGINE_AUTO] = { "auto", NULL },
    [ENGINE_BPF] = { "bpf", bpf_source_open },
    [ENGINE_PERF] = { "perf", perf_source_open },
    [ENGINE_PTRACE] = { "ptrace", ptrace_source_open },
};

const char *engine_name(enum engine engine)
{
    return engines[engine].name;
}

static bool hosts_runtime(u32 pid)
{
    struct procfs_status status;
    u32 tid = procfs_live_thread(pid, &status);
    struct modules modules;
    modules_init(&modules, NULL, 0);
    struct maps_poller poller = maps_poller_new(pid);
    maps_poller_update(&poller, &(struct code_look){ &modules, NULL, tid, clock_now_ns(), false });
    const struct hosted_runtimes *hosted = poller.process->hosted;
    bool found = false;
    for (u32 i = 0; hosted && i < hosted->count; i++)
        found |= hosted->items[i].instance && !hosted->items[i].file->ops->has_only_labels;
    maps_poller_free(&poller);
    modules_free(&modules);
    return found;
}

static u32 guess_runtimes(const struct target *target)
{
    scoped(memory_free) char *exe = target->kind == TARGET_PROCESS ? procfs_exe(target->pid) : NULL;
    if (!target->arguments)
        return exe ? runtimes_likely(exe, (struct bytes){ (const u8 *)"", 0 }) : 0;
    scoped(fd_close) int fd = command_file_open(target->arguments[0]);
    scoped(buffer_free) struct buffer start = { 0 };
    file_read_fd(fd, FIRST_LINE_LIMIT, &start);
    const char *line = buffer_text(&start);
    return runtimes_likely(target->arguments[0],
                           (struct bytes){ (const u8 *)line, strcspn(line, "\n") });
}

static u32 runtimes_in_command(const struct target *target)
{
    scoped(fd_close) int fd = target->arguments ? command_file_open(target->arguments[0]) : -1;
    struct elf_file *elf;
    struct error *err = fd < 0 ? NULL : elf_file_open(fd, &elf);
    u32 found = 0;
    if (fd >= 0 && !err) {
        found = runtimes_with_only_labels(elf);
        elf_file_close(elf);
    }
    error_free(err);
    return found;
}

// Only the default rate hangs on this, so for a command that has not started a guess will do.
static bool looks_interpreted(const struct source_options *options)
{
    const struct target *target = &options->target;
    return target->kind == TARGET_PROCESS ? hosts_runtime(target->pid) : options->likely_runtimes;
}

static u32 default_rate_hz(enum engine engine, const struct source_options *options)
{
    bool preempts = engine == ENGINE_PTRACE ||
                    (engine == ENGINE_PERF && options->live_reading && looks_interpreted(options));
    return preempts || options->target.kind == TARGET_SYSTEM ? LOW_RATE_HZ : FULL_RATE_HZ;
}

static char *advise(const struct source *source, const struct source_options *options,
                    const struct error *bpf_error)
{
    struct privileges ours = privileges_read();
    bool is_privileged = ours.has_bpf && ours.has_perfmon && !ours.in_user_namespace;
    const char *gain = "deeper stacks, and interpreted frames at less cost";
    if (source->polls)
        gain = options->may_pause ? "kernel frames, and never stop a thread"
                                  : "native and kernel frames";
    else if (!is_privileged && ours.perf_paranoid > PARANOID_KERNEL_FRAMES)
        gain = "the time spent in the kernel, deeper stacks, and interpreted frames at less cost";
    if (is_privileged)
        return text_format("The bpf engine would add %s, but %s.", gain, bpf_error->message);
    return text_format("With %s, the bpf engine would add %s.",
                       geteuid() ? "sudo" : "the SYS_ADMIN capability", gain);
}

static struct error *open_one(enum engine engine, struct source_options options,
                              struct engine_choice *choice, struct source **out)
{
    if (!options.rate_hz)
        options.rate_hz = default_rate_hz(engine, &options);
    choice->rate_hz = options.rate_hz;
    if (engine == ENGINE_BPF)
        options.likely_runtimes |= runtimes_in_command(&options.target);
    return engines[engine].open(&options, out);
}

// If all fail, the error of the one that needs least is the one worth mending.
struct error *engine_open(enum engine engine, struct source_options options,
                          struct engine_choice *choice, struct source **out)
{
    options.likely_runtimes = guess_runtimes(&options.target);
    if (engine != ENGINE_AUTO)
        return open_one(engine, options, choice, out);

    options.live_reading = READ_MANAGED;
    struct error *bpf_error = open_one(ENGINE_BPF, options, choice, out);
    if (!bpf_error)
        return NULL;

    struct error *err = open_one(ENGINE_PERF, options, choice, out);
    // A rate that is too high for the kernel's own sampling is no reason to see less.
    bool may_trace = options.target.kind == TARGET_COMMAND || options.target.kind == TARGET_PROCESS;
    if (err && may_trace && err->code != ERANGE) {
        error_free(err);
        err = open_one(ENGINE_PTRACE, options, choice, out);
    }
    if (!err)
        choice->advice = advise(*out, &options, bpf_error);
    error_free(bpf_error);
    return err;
}
