#include "surroundings.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/text.h"
#include "fuzz.h"

long __real_syscall(long number, ...);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);
int __real_openat(int dir_fd, const char *path, int flags, ...);
int __wrap_openat(int dir_fd, const char *path, int flags, mode_t mode);
int __wrap_open(const char *path, int flags, mode_t mode);
int __real_clock_gettime(clockid_t clock, struct timespec *out);
int __wrap_clock_gettime(clockid_t clock, struct timespec *out);
int __real_fstat(int fd, struct stat *out);
int __wrap_fstat(int fd, struct stat *out);
int __real_statx(int fd, const char *path, int flags, unsigned mask, struct statx *out);
int __wrap_statx(int fd, const char *path, int flags, unsigned mask, struct statx *out);

enum { UNIX_TIME_S = 1700000000 };

static _Thread_local u64 fake_now_ns; // 0 between inputs.
static _Thread_local bool confined;

void surroundings_enter(void)
{
    fake_now_ns = 1000 * NS_PER_S;
}

void surroundings_leave(void)
{
    fake_now_ns = 0;
    confined = false;
}

void fuzz_confine(void)
{
    confined = true;
}

static const char *confined_path(const char *path)
{
    if (!confined || text_starts_with(path, "/proc/self/fd/"))
        return path;
    path += strspn(path, "/");
    return strstr(path, "..") ? "" : *path ? path : ".";
}

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_openat2)
        b = (long)confined_path((const char *)b);
    return __real_syscall(number, a, b, c, d, e, f);
}

int __wrap_openat(int dir_fd, const char *path, int flags, mode_t mode)
{
    return __real_openat(dir_fd, confined_path(path), flags, mode);
}

int __wrap_open(const char *path, int flags, mode_t mode)
{
    return __wrap_openat(AT_FDCWD, path, flags, mode);
}

// So that an input takes the same path however long it takes.
int __wrap_clock_gettime(clockid_t clock, struct timespec *out)
{
    if (!fake_now_ns)
        return __real_clock_gettime(clock, out);
    fake_now_ns += NS_PER_US;
    *out = (struct timespec){ (time_t)(fake_now_ns / NS_PER_S), (long)(fake_now_ns % NS_PER_S) };
    out->tv_sec += clock == CLOCK_REALTIME ? UNIX_TIME_S : 0;
    return 0;
}

// Files are kept in maps by these, so they decide the order of loops.
int __wrap_fstat(int fd, struct stat *out)
{
    int result = __real_fstat(fd, out);
    if (confined && result == 0) {
        out->st_dev = 1;
        out->st_ino = (ino_t)out->st_size + 1;
        out->st_mtim = (struct timespec){ .tv_sec = UNIX_TIME_S };
    }
    return result;
}

// A recording holds a hash of its own time of birth.
int __wrap_statx(int fd, const char *path, int flags, unsigned mask, struct statx *out)
{
    int result = __real_statx(fd, path, flags, mask, out);
    if (fake_now_ns && result == 0 && S_ISREG(out->stx_mode)) {
        out->stx_ino = 1;
        out->stx_btime = (struct statx_timestamp){ .tv_sec = UNIX_TIME_S };
    }
    return result;
}
