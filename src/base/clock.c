#include "base/clock.h"

#include <stdio.h>
#include <sys/stat.h>

// Set before main() runs.
static s64 own_offset_ns;

static ino_t namespace_of(const char *process, const char *kind)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof(path), "%s/ns/%s", process, kind);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool read_offset(const char *process, s64 *offset_ns)
{
    char path[64];
    snprintf(path, sizeof(path), "%s/timens_offsets", process);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    long long seconds = 0, nanoseconds = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers.
    bool is_read = fscanf(file, "%*s %lld %lld", &seconds, &nanoseconds) == 2;
    fclose(file);
    // The file is about the namespace of its children, which it may have left unentered.
    if (is_read && (seconds || nanoseconds) &&
        namespace_of(process, "time") != namespace_of(process, "time_for_children"))
        return false;
    if (is_read)
        *offset_ns = (s64)((u64)seconds * NS_PER_S + (u64)nanoseconds);
    return is_read;
}

__attribute__((constructor)) static void read_own_offset(void)
{
    read_offset("/proc/self", &own_offset_ns);
}

u64 clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC) - (u64)own_offset_ns;
}

struct timespec clock_deadline(u64 time_ns)
{
    s64 own_ns = (s64)(time_ns + (u64)own_offset_ns);
    return timespec_from_ns(time_ns && own_ns > 0 ? (u64)own_ns : time_ns != 0);
}

bool clock_offset_of(u32 pid, s64 *offset_ns)
{
    char process[32];
    snprintf(process, sizeof(process), "/proc/%u", pid);
    return read_offset(process, offset_ns);
}
