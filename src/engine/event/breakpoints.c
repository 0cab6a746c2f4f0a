#include "engine/event/breakpoints.h"

#include <linux/hw_breakpoint.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/perf_syscall.h"
#include "target/proc/mapped_file.h"
#include "target/proc/procfs.h"

struct site_search {
    int file_fd;
    u64 file_offset;
    char path[PATH_MAX];
    u64 address;
};

static void visit_mapping(void *context, struct mapping_event *mapping)
{
    struct site_search *search = context;
    u64 offset = search->file_offset - mapping->file_offset;
    // On some file systems a mapping shows another device than its file does.
    if (offset < mapping->size &&
        mapped_file_matches(search->file_fd, mapping, !text_equal(mapping->path, search->path)))
        search->address = mapping->start + offset;
}

bool breakpoint_place(const struct call_sites *sites, size_t index, u32 tid,
                      struct perf_event_attr *attributes)
{
    struct site_search search = { sites->file_fd, sites->file_offsets.items[index], "", 0 };
    file_path_of(sites->file_fd, search.path);
    procfs_each_code_mapping(tid, visit_mapping, &search);
    attributes->type = PERF_TYPE_BREAKPOINT;
    attributes->config = 0;
    attributes->bp_type = HW_BREAKPOINT_X;
    attributes->bp_addr = search.address;
    attributes->bp_len = sizeof(long);
    attributes->exclude_kernel = attributes->exclude_hv = attributes->remove_on_exec = 1;
    return search.address;
}

struct error *breakpoints_check(const struct call_sites *sites, u32 pid)
{
    if (sites->file_offsets.count > BREAKPOINT_LIMIT)
        return error_new("there are more functions of that name than breakpoints");
    struct procfs_status status;
    struct perf_event_attr attributes = { .disabled = 1 };
    if (!breakpoint_place(sites, 0, procfs_live_thread(pid, &status), &attributes))
        return error_new("process %u has not loaded that file", pid);
    scoped(fd_close) int fd = perf_event_open(&attributes, 0, (u32)-1, 0);
    return fd < 0 ? error_from_errno("cannot set a breakpoint") : NULL;
}
