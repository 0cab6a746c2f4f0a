#include "engine/perf/fault_size.h"

#include <fcntl.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "target/proc/procfs.h"

// A read of a file's page also maps those in this aligned window that are cached ("fault-around").
enum { WINDOW_BYTES = 64 << 10, SMALLEST_PAGE_BYTES = 4 << 10 };

// Of an entry of /proc/PID/pagemap.
#define PAGE_IS_EXCLUSIVE (1ULL << 56)
#define PAGE_IS_FILE (1ULL << 61)
#define PAGE_IS_PRESENT (1ULL << 63)

struct area {
    u64 start, end;
    bool takes_writes; // To the file itself. Each then maps one page.
};

static bool find_area(u32 tid, u64 address, struct area *out)
{
    scoped(buffer_free) struct buffer maps = { 0 };
    if (!procfs_read(tid, "maps", &maps))
        return false;
    // Like "7f00-7f80 rw-s ...".
    for (char *rest = (char *)maps.items, *line; (line = strsep(&rest, "\n")) && *line;) {
        out->start = strtoull(line, &line, 16);
        out->end = strtoull(line + (*line == '-'), &line, 16);
        out->takes_writes = strlen(line) > 4 && line[2] == 'w' && line[4] == 's';
        if (address >= out->start && address < out->end)
            return true;
    }
    return false;
}

u64 fault_size_estimate(u32 tid, u64 address, u64 page_bytes)
{
    u64 small = (u64)getpagesize();
    if (page_bytes > small || small > WINDOW_BYTES)
        return page_bytes;
    scoped(memory_free) char *path = text_format("/proc/%u/pagemap", tid);
    scoped(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    u64 window = address & ~(u64)(WINDOW_BYTES - 1), count = WINDOW_BYTES / small;
    u64 entries[WINDOW_BYTES / SMALLEST_PAGE_BYTES];
    ssize_t size = (ssize_t)(count * sizeof(*entries));
    if (pread(fd, entries, (size_t)size, (off_t)(window / small * sizeof(*entries))) != size)
        return small;

    u64 own = entries[(address - window) / small];
    if (!(own & PAGE_IS_FILE)) // All who read what was never written share one page of zeros.
        return own & PAGE_IS_PRESENT && !(own & PAGE_IS_EXCLUSIVE) ? 0 : small;
    struct area area;
    if (!find_area(tid, address, &area) || area.takes_writes)
        return small;
    u64 bytes = 0;
    for (u64 i = 0, page = window; i < count; i++, page += small)
        bytes += page >= area.start && page < area.end && entries[i] & PAGE_IS_FILE ? small : 0;
    return bytes;
}
