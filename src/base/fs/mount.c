#include "base/fs/mount.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <string.h>

#include "base/scope.h"

// statx() tells it only from Linux 5.8, and may ask a server for the rest.
u64 mount_of(int fd)
{
    static const char key[] = "\nmnt_id:\t";
    char text[256];
    snprintf(text, sizeof(text), "/proc/self/fdinfo/%d", fd);
    scoped(fd_close) int info = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = info < 0 ? 0 : read(info, text, sizeof(text) - 1);
    text[size > 0 ? size : 0] = 0;
    const char *at = strstr(text, key);
    return at ? strtoull(at + sizeof(key) - 1, NULL, 10) : 0;
}

static bool mount_has(u64 mount, const char *path)
{
    scoped(fd_close) int fd = open(path, O_PATH | O_CLOEXEC);
    return fd >= 0 && mount_of(fd) == mount;
}

bool mount_is_ours(u64 mount)
{
    Dl_info libc;
    return mount && (mount_has(mount, "/") || mount_has(mount, "/proc/self/cwd") ||
                     mount_has(mount, "/proc/self/exe") ||
                     (dladdr(gnu_get_libc_version(), &libc) && mount_has(mount, libc.dli_fname)));
}
