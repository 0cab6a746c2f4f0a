#include "target/proc/memory_status.h"

#include <string.h>

#include "base/text.h"
#include "target/proc/procfs.h"

static u64 size_after(const char *status, const char *key)
{
    u64 kib;
    text_number_after(status, key, 10, &kib);
    return kib << 10;
}

bool memory_status_read(u32 tid, struct buffer *room, struct memory_status *out)
{
    const char *sizes =
        procfs_read(tid, "status", room) ? strstr(buffer_text(room), "\nVmHWM:") : NULL;
    if (!sizes)
        return false;
    *out = (struct memory_status){
        .anonymous_bytes = size_after(sizes, "\nRssAnon:"),
        .file_bytes = size_after(sizes, "\nRssFile:") + size_after(sizes, "\nRssShmem:"),
        .swap_bytes = size_after(sizes, "\nVmSwap:"),
        .high_water_bytes = size_after(sizes, "\nVmHWM:"),
    };
    return true;
}
