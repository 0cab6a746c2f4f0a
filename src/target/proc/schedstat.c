#include "target/proc/schedstat.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/clock.h"
#include "base/scope.h"
#include "target/proc/procfs.h"

// As proc(5) numbers the fields of stat.
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_USER_TICKS = 14,
    FIELD_SYSTEM_TICKS = 15,
    FIELD_CHILDREN_USER_TICKS = 16,
    FIELD_CHILDREN_SYSTEM_TICKS = 17,
    FIELD_CODE_START = 26,
    FIELD_STACK_TOP = 28,
    FIELD_CPU = 39,
};

enum { FLAG_EXITING = 4 };

#define STAT_TICK_NS (10 * NS_PER_MS)

struct schedstat schedstat_of(u32 tid)
{
    return (struct schedstat){ tid, -1, -1 };
}

static int open_file(u32 tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", tid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void schedstat_hold(struct schedstat *meter)
{
    meter->times_fd = open_file(meter->tid, "schedstat");
    meter->state_fd = open_file(meter->tid, "stat");
}

void schedstat_release(struct schedstat *meter)
{
    fd_close(&meter->times_fd);
    fd_close(&meter->state_fd);
}

static bool read_text(u32 tid, int held_fd, const char *name, char *out, size_t room)
{
    scoped(fd_close) int own_fd = held_fd < 0 ? open_file(tid, name) : -1;
    ssize_t size = pread(held_fd < 0 ? own_fd : held_fd, out, room - 1, 0);
    out[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static bool read_stat(const struct schedstat *meter, struct thread_stat *out, u64 *cpu_ns)
{
    char text[1280];
    if (!read_text(meter->tid, meter->state_fd, "stat", text, sizeof(text)))
        return false;
    const char *name_start = strchr(text, '(');
    char *at = strrchr(text, ')');
    if (!name_start || at < name_start || strlen(at) < 4)
        return false;
    *out = (struct thread_stat){ .state = at[2] };
    memcpy(out->comm, name_start + 1, min_u64((u64)(at - name_start - 1), sizeof(out->comm) - 1));

    u64 fields[FIELD_CPU + 1];
    at += 3;
    for (size_t number = FIELD_STATE + 1; number <= FIELD_CPU; number++)
        fields[number] = strtoull(at, &at, 10);
    out->is_exiting = fields[FIELD_FLAGS] & FLAG_EXITING;
    out->kernel_ns = fields[FIELD_SYSTEM_TICKS] * STAT_TICK_NS;
    out->cpu = (u32)fields[FIELD_CPU];
    out->parent_pid = (u32)fields[FIELD_PARENT];
    out->children_ns =
        (fields[FIELD_CHILDREN_USER_TICKS] + fields[FIELD_CHILDREN_SYSTEM_TICKS]) * STAT_TICK_NS;
    out->code_start = fields[FIELD_CODE_START];
    out->stack_top = fields[FIELD_STACK_TOP];
    *cpu_ns = (fields[FIELD_USER_TICKS] + fields[FIELD_SYSTEM_TICKS]) * STAT_TICK_NS;
    return true;
}

bool schedstat_state(const struct schedstat *meter, struct thread_stat *out)
{
    u64 cpu_ns;
    return read_stat(meter, out, &cpu_ns);
}

bool schedstat_process_state(u32 pid, struct thread_stat *out)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/stat", pid);
    scoped(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && schedstat_state(&(struct schedstat){ pid, -1, fd }, out);
}

// Some kernels have no schedstat, or fill it with zeros.
bool schedstat_times(const struct schedstat *meter, struct thread_times *out)
{
    char text[80];
    read_text(meter->tid, meter->times_fd, "schedstat", text, sizeof(text));
    char *at;
    out->cpu_ns = strtoull(text, &at, 10);
    out->runnable_ns = strtoull(at, &at, 10);
    out->arrivals = strtoull(at, NULL, 10);
    struct thread_stat state;
    return out->arrivals || read_stat(meter, &state, &out->cpu_ns);
}

// The sum of the fields of the status whose names end in `key`.
static u64 count_switches(const struct schedstat *meter, const char *key)
{
    scoped(buffer_free) struct buffer text = { 0 };
    procfs_read(meter->tid, "status", &text);
    u64 count = 0;
    for (const char *at = buffer_text(&text); (at = strstr(at, key));) {
        at += strlen(key);
        count += strtoull(at, NULL, 10);
    }
    return count;
}

u64 schedstat_waits(const struct schedstat *meter)
{
    return count_switches(meter, "\nvoluntary_ctxt_switches:");
}

u64 schedstat_switches(const struct schedstat *meter)
{
    return count_switches(meter, "voluntary_ctxt_switches:\t");
}

// The kernel adds up a running thread's time at its own ticks, which the coarse clock has too.
u64 schedstat_lag_ns(void)
{
    struct timespec tick = { .tv_nsec = STAT_TICK_NS };
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return (u64)tick.tv_nsec;
}

bool schedstat_process_ns(u32 pid, u64 *out)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        return false;
    *out = timespec_to_ns(time);
    return true;
}

u64 schedstat_reaped_ns(void)
{
    struct rusage usage = { 0 };
    getrusage(RUSAGE_CHILDREN, &usage);
    return (u64)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
           (u64)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}
