#include "engine/bpf/loader.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "engine/bpf/btf_trim.h"
#include "engine/bpf/known_bad_kernels.h"
#include "engine/bpf/off_cpu.h"
#include "engine/explain_denial.h"

#define OUTERMOST_PID_NAMESPACE 0xeffffffcU
#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

enum { RING_LEAST_BYTES = 8 << 20, RING_BYTES_PER_CPU = 1 << 20, RING_MOST_BYTES = 128 << 20 };

static void sampler_release(struct sampler_bpf **program)
{
    sampler_bpf__destroy(*program);
}

__attribute__((format(printf, 2, 0))) static int print_log(enum libbpf_print_level level,
                                                           const char *format, va_list args)
{
    return vfprintf(stderr, format, args);
}

static struct error *explain_refusal(int code)
{
    if (code == EPERM || code == ENOSYS || geteuid() != 0)
        return explain_denied_bpf(code);
    if (access(KERNEL_BTF, R_OK) < 0)
        return error_hint(error_new("the bpf engine needs the kernel's type information"),
                          "Use a kernel built with CONFIG_DEBUG_INFO_BTF, and mount /sys.");
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) == 0)
        return error_new("this kernel is too old for the bpf engine: it lacks bpf_loop");
    return error_hint(error_new("the kernel refused the BPF program: %s", strerror(code)),
                      "Set STACKLINE_BPF_LOG=1 to see why.");
}

static struct error *configure(struct sampler_bpf *program, const struct source_options *options)
{
    const struct target *target = &options->target;
    int cpu_count = libbpf_num_possible_cpus();
    if (cpu_count <= 0)
        return error_new("cannot tell how many CPUs there may be: is /sys mounted?");
    u32 ring_bytes = RING_LEAST_BYTES;
    while (ring_bytes < RING_MOST_BYTES && ring_bytes / RING_BYTES_PER_CPU < (u32)cpu_count)
        ring_bytes *= 2;
    bpf_map__set_max_entries(program->maps.scratch_map, (u32)cpu_count);
    bpf_map__set_max_entries(program->maps.ring, ring_bytes);

    struct stat space = { .st_ino = OUTERMOST_PID_NAMESPACE };
    stat("/proc/self/ns/pid", &space);
    program->rodata->settings = (struct settings){
        .scope = SCOPE_FOLLOWED,
        .pid_namespace = space.st_ino == OUTERMOST_PID_NAMESPACE ? 0 : (u32)space.st_ino,
        .ring_wake_bytes = ring_bytes / 8,
        .ring_stack_bytes = ring_bytes / 4 * 3,
        .page_mask = (u32)getpagesize() - 1,
        .period_ns = (u32)(NS_PER_S / options->rate_hz),
        .idle = options->idle,
    };
    if (options->idle)
        bpf_off_cpu_enable(program);
    if (target->kind == TARGET_CGROUP || target->kind == TARGET_SYSTEM)
        program->rodata->settings.scope =
            target->kind == TARGET_CGROUP ? SCOPE_CGROUP : SCOPE_SYSTEM;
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

struct error *bpf_load(const struct source_options *options, struct sampler_bpf **out)
{
    const struct target *target = &options->target;
    struct error *err = kernel_check();
    if (err)
        return err;

    // Level 4 adds the verifier's statistics to the log.
    bool logging = getenv("STACKLINE_BPF_LOG") != NULL;
    libbpf_set_print(logging ? print_log : NULL);
    scoped(fd_close) int types_fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
    scoped(memory_free) char *types_path =
        types_fd < 0 ? NULL : text_format("/proc/self/fd/%d", types_fd);
    LIBBPF_OPTS(bpf_object_open_opts, opening, .kernel_log_level = logging ? 4 : 0,
                .btf_custom_path = types_path);
    scoped(sampler_release) struct sampler_bpf *program = sampler_bpf__open_opts(&opening);
    if (!program)
        return error_from_errno("cannot open the embedded BPF program");

    err = configure(program, options);
    if (err)
        return err;
    if (types_path)
        btf_trim_narrow(types_fd, bpf_object__btf(program->obj));
    int code = -sampler_bpf__load(program);
    if (code)
        return explain_refusal(code);
    err = target->kind == TARGET_CGROUP ? set_cgroup(program, target->cgroup) : NULL;
    if (!err)
        *out = take(program);
    return err;
}
