#include "target/proc/oom.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/proc/procfs.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

enum { COUNTER_FILE_LIMIT = 64 << 10 };

// The first version of the kernel's struct pidfd_info, which older headers lack.
struct pidfd_facts {
    u64 mask, cgroup_id;
    u32 ids[11];
    int exit_code;
};
_Static_assert(sizeof(struct pidfd_facts) == 64, "shared with the kernel");

#define GET_PIDFD_FACTS _IOWR(0xff, 11, struct pidfd_facts)
enum { PIDFD_FACT_EXIT = 1 << 3 };

bool oom_counter_read(const char *path, u64 *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    return file_read(path, COUNTER_FILE_LIMIT, &text) &&
           text_number_after(buffer_text(&text), "\noom_kill ", 10, out);
}

bool oom_count_of_machine(u64 *out)
{
    return oom_counter_read("/proc/vmstat", out);
}

// A cgroup without the controller is charged to the nearest one above it that has it. And a
// container may have its own cgroup mounted as the root.
static char *nearest_counter(const char *mount, char *cgroup, const char *name)
{
    cgroup[strcspn(cgroup, "\n")] = '\0';
    if (strstr(cgroup, "/..")) // Outside our cgroup namespace.
        return NULL;
    for (;;) {
        scoped(memory_free) char *path = text_format("%s%s/%s", mount, cgroup, name);
        if (access(path, R_OK) == 0)
            return take(path);
        char *last = strrchr(cgroup, '/');
        if (!last)
            return NULL;
        *last = '\0';
    }
}

char *oom_counter_path(u32 pid)
{
    scoped(buffer_free) struct buffer text = { 0 };
    if (!procfs_read(pid, "cgroup", &text))
        return NULL;
    char *lines = (char *)text.items;
    char *at = strstr(lines, ":memory:/");
    if (at)
        return nearest_counter(CGROUP_MOUNT "/memory", strchr(at, '/'), "memory.oom_control");
    at = text_starts_with(lines, "0::/") ? lines : strstr(lines, "\n0::/");
    return at ? nearest_counter(CGROUP_MOUNT, strchr(at, '/'), "memory.events.local") : NULL;
}

int process_fate_open(u32 pid)
{
    scoped(fd_close) int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pidfd_facts facts = { .mask = PIDFD_FACT_EXIT };
    return fd >= 0 && ioctl(fd, GET_PIDFD_FACTS, &facts) == 0 ? take_fd(&fd) : -1;
}

enum process_fate process_fate_of(u32 pid, int fd)
{
    // A fatal signal stays pending, also for a zombie. Once that is reaped the descriptor knows.
    scoped(buffer_free) struct buffer text = { 0 };
    u64 pending = 0, threads = 0;
    bool is_there = procfs_read(pid, "status", &text) &&
                    text_number_after(buffer_text(&text), "\nShdPnd:", 16, &pending) &&
                    text_number_after(buffer_text(&text), "\nThreads:", 10, &threads) && threads;
    struct pidfd_facts facts = { .mask = PIDFD_FACT_EXIT };
    if (fd >= 0 && ioctl(fd, GET_PIDFD_FACTS, &facts) == 0 && facts.mask & PIDFD_FACT_EXIT)
        return WIFSIGNALED(facts.exit_code) && WTERMSIG(facts.exit_code) == SIGKILL ? FATE_SIGKILL
                                                                                    : FATE_OTHER;
    if (!is_there)
        return FATE_UNKNOWN;
    return pending >> (SIGKILL - 1) & 1 ? FATE_SIGKILL : FATE_OTHER;
}
