#include "record/select_engine.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "engine/bpf/source.h"
#include "engine/perf/source.h"
#include "engine/privileges.h"
#include "engine/ptrace/source.h"
#include "record/guess_runtimes.h"

enum { FULL_RATE_HZ = 999, LOW_RATE_HZ = 99, PARANOID_KERNEL_FRAMES = 1 };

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

// Only the default rate hangs on this, so for a command that has not started a guess will do.
static bool looks_interpreted(const struct source_options *options)
{
    const struct target *target = &options->target;
    return target->kind == TARGET_PROCESS ? process_hosts_runtime(target->pid)
                                          : options->likely_runtimes;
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
        options.likely_runtimes |= runtimes_to_preload(&options.target);
    return engines[engine].open(&options, out);
}

// If all fail, the error of the one that needs least is the one worth mending.
struct error *engine_open(enum engine engine, struct source_options options,
                          struct engine_choice *choice, struct source **out)
{
    options.likely_runtimes = runtimes_named_by(&options.target);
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
