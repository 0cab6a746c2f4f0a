#include "engine/bpf/loader.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "engine/bpf/btf_trim.h"
#include "engine/bpf/events.h"
#include "engine/bpf/known_bad_kernels.h"
#include "engine/bpf/off_cpu.h"
#include "engine/explain_denial.h"
#include "runtime/registry.h"

#define OUTERMOST_PID_NAMESPACE 0xeffffffcU
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

enum { RING_USUAL_BYTES = 8 << 20, RING_BYTES_PER_CPU = 1 << 20, RING_MOST_BYTES = 128 << 20 };

// At the agent's rate, this holds seconds of samples that each bring a copy of their stack.
enum { RING_CALM_BYTES = 4 << 20, CALM_RATE_HZ = 25 };

// A JIT's first samples bring so much code to read that copies of stacks pile up meanwhile.
enum { RING_BURST_BYTES = 32 << 20, BURST_RATE_HZ = 500 };

// An event with a period of its own may come much faster than any clock.
enum { RING_EVENT_BYTES = 64 << 20 };

__attribute__((format(printf, 2, 0))) static int print_log(enum libbpf_print_level level,
                                                           const char *format, va_list args)
{
    return vfprintf(stderr, format, args);
}

// No version decides, since distributions bring features to older kernels. The newest comes first.
static const char *missing_feature(void)
{
    static const struct {
        enum bpf_func_id id;
        const char *name;
    } helpers[] = {
        { BPF_FUNC_loop, "bpf_loop" },
        { BPF_FUNC_task_pt_regs, "bpf_task_pt_regs" },
        { BPF_FUNC_snprintf, "bpf_snprintf" },
        { BPF_FUNC_get_current_task_btf, "bpf_get_current_task_btf" },
        { BPF_FUNC_ringbuf_output, "BPF ring buffers" },
    };
    for (size_t i = 0; i < array_count(helpers); i++) {
        if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helpers[i].id, NULL) == 0)
            return helpers[i].name;
    }
    return libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SYSCALL, NULL) == 0
               ? "BPF programs of the type syscall"
               : NULL;
}

static struct error *explain_refusal(int code)
{
    if (code == EPERM || code == ENOSYS || geteuid() != 0)
        return explain_denied_bpf(code);
    if (access(KERNEL_BTF, R_OK) < 0)
        return error_hint(error_new("the bpf engine needs the kernel's type information"),
                          "Use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys.");
    const char *feature = missing_feature();
    if (feature)
        return error_new("this kernel is too old for the bpf engine: it lacks %s", feature);
    return error_hint(error_new("the kernel refused the BPF program: %s", strerror(code)),
                      "Set STACKLINE_BPF_LOG=1 to see why.");
}

static void size_working_memory(struct sampler_bpf *program)
{
    u32 slots = program->settings->cpu_count + program->settings->event_slots;
    bpf_map__set_max_entries(program->maps.scratch_map, slots);
    bpf_map__set_max_entries(program->maps.jit_map, slots);
    bpf_map__set_autocreate(program->maps.jit_map, program->settings->walkers & JIT_RUNTIMES);
}

// These can come while one of our other programs holds the ring's lock.
static bool could_deadlock(const char *event)
{
    return text_starts_with(event, "preemptirq:") ||
           (text_starts_with(event, "lock:") && !text_equal(event, "lock:contention_begin"));
}

static struct error *check_events(const struct source_options *options)
{
    for (size_t i = 0; i < options->event_count; i++) {
        const struct event_spec *event = &options->events[i];
        if (event->kind == EVENT_BREAKPOINT)
            return error_new("the bpf engine needs access to tracefs for %s", event->type.name);
        if (could_deadlock(event->type.name))
            return error_hint(
                error_new("a BPF program at %s could lock up the kernel", event->type.name),
                "Use --engine perf.");
    }
    return NULL;
}

static struct error *configure(struct sampler_bpf *program, const struct source_options *options)
{
    const struct target *target = &options->target;
    int cpu_count = libbpf_num_possible_cpus();
    if (cpu_count <= 0)
        return error_new("cannot tell how many CPUs there may be: is /sys mounted?");
    bool has_burst = options->likely_runtimes & JIT_RUNTIMES && options->rate_hz >= BURST_RATE_HZ;
    bool is_calm = options->rate_hz < CALM_RATE_HZ && !options->idle && !options->event_count;
    u32 ring_bytes = has_burst ? RING_BURST_BYTES : is_calm ? RING_CALM_BYTES : RING_USUAL_BYTES;
    for (size_t i = 0; i < options->event_count; i++)
        ring_bytes = options->events[i].type.period ? RING_EVENT_BYTES : ring_bytes;
    while (ring_bytes < RING_MOST_BYTES && ring_bytes / RING_BYTES_PER_CPU < (u32)cpu_count)
        ring_bytes *= 2;
    bpf_map__set_max_entries(program->maps.ring, ring_bytes);

    struct stat space = { .st_ino = OUTERMOST_PID_NAMESPACE };
    stat("/proc/self/ns/pid", &space);
    *program->settings = (struct settings){
        .scope = SCOPE_FOLLOWED,
        .pid_namespace = space.st_ino == OUTERMOST_PID_NAMESPACE ? 0 : (u32)space.st_ino,
        .ring_wake_bytes = ring_bytes / 8,
        .ring_stack_bytes = ring_bytes / 4 * 3,
        .page_mask = (u32)getpagesize() - 1,
        .period_ns = (u32)(NS_PER_S / options->rate_hz),
        .idle = options->idle,
        .walkers = options->likely_runtimes,
        .cpu_count = (u32)cpu_count,
    };
    bpf_events_enable(program, options);
    size_working_memory(program);
    if (options->idle)
        bpf_off_cpu_enable(program);
    if (target->kind == TARGET_CGROUP || target->kind == TARGET_SYSTEM)
        program->settings->scope = target->kind == TARGET_CGROUP ? SCOPE_CGROUP : SCOPE_SYSTEM;
    return NULL;
}

static struct error *set_cgroup(struct sampler_bpf *program, const char *folder)
{
    struct error *err = explain_denied_cgroup(folder);
    if (err)
        return err;
    scoped(fd_close) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    u32 key = 0;
    if (bpf_map_update_elem(bpf_map__fd(program->maps.cgroup_map), &key, &fd, BPF_ANY) < 0)
        return error_from_errno("cannot select the cgroup %s", folder);
    return NULL;
}

// A program that is open, and the file of the kernel's types that it will be relocated by.
struct opened {
    struct sampler_bpf *program;
    int types_fd;
};

static void opened_close(struct opened *opened)
{
    sampler_close(opened->program);
    fd_close(&opened->types_fd);
}

static struct error *open_program(u32 walkers, struct opened *out)
{
    // Level 4 adds the verifier's statistics to the log.
    bool logging = getenv("STACKLINE_BPF_LOG") != NULL;
    libbpf_set_print(logging ? print_log : NULL);
    out->types_fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    scoped(memory_free) char *types_path =
        out->types_fd < 0 ? NULL : text_format("/proc/self/fd/%d", out->types_fd);
    LIBBPF_OPTS(bpf_object_open_opts, opening, .kernel_log_level = logging ? 4 : 0,
                .btf_custom_path = types_path);
    int code = sampler_open(walkers, &opening, &out->program);
    return code ? error_new("cannot open the embedded BPF program: %s", strerror(-code)) : NULL;
}

static struct error *load_program(struct opened *opened)
{
    if (opened->types_fd >= 0)
        btf_trim_narrow(opened->types_fd, bpf_object__btf(opened->program->obj));
    int code = -bpf_object__load_skeleton(opened->program->skeleton);
    return code ? explain_refusal(code) : NULL;
}

struct error *bpf_load(const struct source_options *options, struct sampler_bpf **out)
{
    scoped(opened_close) struct opened opened = { .types_fd = -1 };
    struct error *err = kernel_check() ?: check_events(options);
    if (!err)
        err = open_program(options->likely_runtimes, &opened);
    if (!err)
        err = configure(opened.program, options);
    if (!err)
        err = load_program(&opened);
    if (!err && options->target.kind == TARGET_CGROUP)
        err = set_cgroup(opened.program, options->target.cgroup);
    if (!err)
        *out = take(opened.program);
    return err;
}

// All but the JITs' working memory, and the sections of global variables, of which the programs
// that walk use only the settings.
static struct error *share_maps(struct sampler_bpf *program, const struct sampler_bpf *first)
{
    struct bpf_map *map;
    bpf_object__for_each_map(map, program->obj)
    {
        if (!bpf_map__is_internal(map) && bpf_map__autocreate(map) &&
            map != program->maps.jit_map &&
            bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(first->obj, bpf_map__name(map))))
            return error_from_errno("cannot share the BPF map %s", bpf_map__name(map));
    }
    return NULL;
}

struct error *bpf_load_walkers(const struct sampler_bpf *first, u32 walkers,
                               struct sampler_bpf **out)
{
    scoped(opened_close) struct opened opened = { .types_fd = -1 };
    struct error *err = open_program(walkers, &opened);
    if (err)
        return err;
    struct sampler_bpf *program = opened.program;
    *program->settings = *first->settings;
    program->settings->walkers = walkers;
    size_working_memory(program);
    struct bpf_program *each;
    bpf_object__for_each_program(each, program->obj)
        bpf_program__set_autoload(each, each == program->progs.on_tick);
    bpf_program__set_autoload(program->progs.on_resume, first->settings->idle);
    bpf_events_enable_like(program, first);

    err = share_maps(program, first);
    if (!err)
        err = load_program(&opened);
    if (!err)
        *out = take(opened.program);
    return err;
}
