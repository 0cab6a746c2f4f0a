#include "engine/perf_syscall.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/scope.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

int perf_event_open(struct perf_event_attr *attributes, int pid, u32 cpu, unsigned long flags)
{
    attributes->size = sizeof(*attributes);
    return (int)syscall(SYS_perf_event_open, attributes, pid, (int)cpu, -1,
                        flags | PERF_FLAG_FD_CLOEXEC);
}

static struct error *read_cpu_list(const char *path, u32_vector *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    if (!file_read(path, 1 << 16, &text))
        return error_from_errno("cannot read %s", path);
    // Like "0-3,8,10-11".
    for (char *at = (char *)buffer_text(&text); *at >= '0' && *at <= '9'; at += *at == ',') {
        u32 first = (u32)strtoul(at, &at, 10);
        u32 last = *at == '-' ? (u32)strtoul(at + 1, &at, 10) : first;
        for (u32 cpu = first; cpu <= last; cpu++)
            vector_push(out, cpu);
    }
    return out->count ? NULL : error_new("%s lists no CPU", path);
}

struct error *perf_online_cpus(u32_vector *out)
{
    return read_cpu_list(CPU_FOLDER "/online", out);
}

// A thread's events can be opened for a CPU that is offline, and cannot be added to all its heirs
// later. But where SMT is off, half of the CPUs are offline for good, and would only take memory.
struct error *perf_ring_cpus(u32_vector *out)
{
    scoped(buffer_free) struct buffer smt = { 0 };
    if (file_read(CPU_FOLDER "/smt/control", 64, &smt) && strstr(buffer_text(&smt), "off"))
        return perf_online_cpus(out);
    error_free(read_cpu_list(CPU_FOLDER "/present", out));
    return out->count ? NULL : perf_online_cpus(out);
}
