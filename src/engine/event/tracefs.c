#include "engine/event/tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define MOUNT_POINT "/sys/kernel/tracing"
#define PROBE_PREFIX "stackline/call_"

// A probe's name holds the time of its birth. The kernel removes none that is in use, and after
// this long one that is not in use never will be.
#define PROBE_GRACE_NS (60 * NS_PER_S)

enum { PROBE_LIST_LIMIT = 16 << 20 };

// The result is -1, with errno set, on failure.
static int open_tracefs(void)
{
    struct statfs mounted;
    if (statfs(MOUNT_POINT, &mounted) == 0 && mounted.f_type == TRACEFS_MAGIC)
        return open(MOUNT_POINT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    scoped(fd_close) int setup = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (setup < 0 || syscall(SYS_fsconfig, setup, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, setup, FSMOUNT_CLOEXEC, 0);
}

static struct error *explain_refusal(int code)
{
    if (code == ENODEV)
        return error_new("this kernel was built without tracefs");
    if (code != EPERM && code != EACCES && code != EROFS)
        return error_new("cannot use tracefs: %s", strerror(code));
    struct error *err = error_new("it needs access to tracefs");
    err->code = EPERM;
    return error_hint(err, "Run with sudo. In a container, add the SYS_ADMIN capability.");
}

// `path` is like "sched/sched_switch".
static bool read_id(int tracefs, const char *path, u64 *id)
{
    scoped(memory_free) char *file = text_format("events/%s/id", path);
    scoped(fd_close) int fd = openat(tracefs, file, O_RDONLY | O_CLOEXEC);
    scoped(buffer_free) struct buffer text = { 0 };
    if (fd < 0 || !file_read_fd(fd, 32, &text))
        return false;
    *id = strtoull(buffer_text(&text), NULL, 10);
    return true;
}

struct error *tracefs_find(const char *name, u64 *id)
{
    scoped(fd_close) int tracefs = open_tracefs();
    if (tracefs < 0)
        return explain_refusal(errno);
    scoped(memory_free) char *path = text_copy(name);
    char *colon = strchr(path, ':');
    if (colon)
        *colon = '/';
    errno = ENOENT;
    if (!strpbrk(name, "/.") && read_id(tracefs, path, id))
        return NULL;
    if (errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG)
        return explain_refusal(errno);
    return error_hint(error_new("this kernel has no such tracepoint"),
                      "\"perf list tracepoint\" and " MOUNT_POINT "/available_events list them.");
}

// O_TRUNC would remove everybody's.
static int open_probe_list(int tracefs)
{
    return openat(tracefs, "uprobe_events", O_RDWR | O_CLOEXEC);
}

static void remove_from(int list, const char *name)
{
    scoped(memory_free) char *line = text_format("-:%s\n", name);
    if (write(list, line, strlen(line)) < 0)
        errno = 0; // It is in use, or has gone.
}

static void remove_abandoned(int list)
{
    scoped(buffer_free) struct buffer text = { 0 };
    file_read_fd(list, PROBE_LIST_LIMIT, &text);
    char *rest = (char *)buffer_text(&text);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (!text_starts_with(line, "p:" PROBE_PREFIX))
            continue;
        const char *name = strsep(&line, " ") + strlen("p:");
        if (strtoull(name + strlen(PROBE_PREFIX), NULL, 10) + PROBE_GRACE_NS < clock_now_ns())
            remove_from(list, name);
    }
}

struct error *tracefs_add_probe(int file_fd, const u64_vector *file_offsets, char **name, u64 *id)
{
    scoped(fd_close) int tracefs = open_tracefs();
    if (tracefs < 0)
        return explain_refusal(errno);
    scoped(fd_close) int list = open_probe_list(tracefs);
    if (list < 0)
        return errno == ENOENT ? error_new("this kernel was built without uprobes")
                               : explain_refusal(errno);
    remove_abandoned(list);

    scoped(memory_free) char *own = text_format(PROBE_PREFIX "%lu_%d", clock_now_ns(), getpid());
    bool is_added = true;
    for (size_t i = 0; is_added && i < file_offsets->count; i++) {
        scoped(memory_free) char *line =
            text_format("p:%s /proc/self/fd/%d:0x%lx\n", own, file_fd, file_offsets->items[i]);
        is_added = write(list, line, strlen(line)) >= 0;
    }
    if (is_added && read_id(tracefs, own, id)) {
        *name = take(own);
        return NULL;
    }
    struct error *err = error_from_errno("the kernel refuses a probe there");
    remove_from(list, own);
    return err;
}

void tracefs_remove_probe(const char *name)
{
    scoped(fd_close) int tracefs = open_tracefs();
    scoped(fd_close) int list = open_probe_list(tracefs);
    remove_from(list, name);
}
