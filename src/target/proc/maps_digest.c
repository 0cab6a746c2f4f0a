#include "target/proc/maps_digest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "base/scope.h"

// The kernel's struct procmap_query, which older headers lack.
struct map_query {
    u64 size, flags, address;
    struct {
        u64 start, end, flags, page_size, file_offset, inode;
        u32 device_major, device_minor;
    } found;
    u32 name_size, build_id_size;
    u64 name_address, build_id_address;
};
_Static_assert(sizeof(struct map_query) == 104, "shared with the kernel");

#define MAP_QUERY _IOWR('f', 17, struct map_query)
enum { QUERY_EXECUTABLE = 0x4, QUERY_OR_NEXT = 0x10 };

u64 maps_digest(u32 tid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/maps", tid);
    scoped(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct map_query query = { .size = sizeof(query), .flags = QUERY_EXECUTABLE | QUERY_OR_NEXT };
    u64 digest = 0;
    for (; ioctl(fd, MAP_QUERY, &query) == 0; query.address = query.found.end)
        digest += hash_bytes(&query.found, sizeof(query.found));
    return errno == ENOENT ? digest : 0;
}
