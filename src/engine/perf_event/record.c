#include "engine/perf_event/record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "collect/collector_events.h"

static void read_file_identity(u16 misc, struct cursor *in, struct mapping_event *out)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        u8 size = (u8)cursor_u32(in);
        out->build_id = cursor_bytes(in, 20);
        out->build_id.size = min_u64(out->build_id.size, size);
        return;
    }
    u32 major_number = cursor_u32(in);
    u32 minor_number = cursor_u32(in);
    out->device = makedev(major_number, minor_number);
    out->inode = cursor_u64(in);
    out->inode_generation = cursor_u64(in);
}

bool perf_record_mapping(u32 type, u16 misc, struct bytes body, struct mapping_event *out)
{
    if ((type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2) ||
        misc & PERF_RECORD_MISC_MMAP_DATA)
        return false;
    struct cursor in = cursor_over(body);
    *out = (struct mapping_event){ .pid = cursor_u32(&in) };
    out->tid = cursor_u32(&in);
    out->start = cursor_u64(&in);
    out->size = cursor_u64(&in);
    out->file_offset = cursor_u64(&in);
    if (type == PERF_RECORD_MMAP2) {
        read_file_identity(misc, &in, out);
        cursor_skip(&in, 2 * sizeof(u32)); // Protection and flags.
    }
    out->path = cursor_text(&in);
    return !in.failed;
}

static void apply_mapping(struct collector *collector, u32 type, u16 misc, struct bytes body,
                          u64 time_ns)
{
    struct mapping_event mapping;
    if (!perf_record_mapping(type, misc, body, &mapping))
        return;
    mapping.time_ns = time_ns;
    collector_mapping(collector, &mapping);
}

static void apply_comm(struct collector *collector, u16 misc, struct cursor *in, u64 time_ns)
{
    u32 pid = cursor_u32(in);
    u32 tid = cursor_u32(in);
    const char *comm = cursor_text(in);
    if (in->failed || !pid)
        return;
    if (misc & PERF_RECORD_MISC_COMM_EXEC)
        collector_exec(collector, time_ns, pid, comm);
    else
        collector_rename(collector, time_ns, pid, tid, comm);
}

static void apply_task(struct collector *collector, u32 type, struct cursor *in, u64 time_ns)
{
    u32 pid = cursor_u32(in);
    u32 parent_pid = cursor_u32(in);
    u32 tid = cursor_u32(in);
    u32 parent_tid = cursor_u32(in);
    if (in->failed || !pid) // A task outside our PID namespace has the id 0.
        return;
    if (type == PERF_RECORD_FORK)
        collector_fork(collector, time_ns, pid, tid, parent_pid, parent_tid);
    else
        collector_exit(collector, time_ns, pid, tid);
}

void perf_record_apply(struct collector *collector, u32 type, u16 misc, struct bytes body,
                       u64 time_ns)
{
    struct cursor in = cursor_over(body);
    switch (type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        apply_mapping(collector, type, misc, body, time_ns);
        break;
    case PERF_RECORD_COMM:
        apply_comm(collector, misc, &in, time_ns);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        apply_task(collector, type, &in, time_ns);
        break;
    case PERF_RECORD_LOST:
        cursor_skip(&in, sizeof(u64));
        collector_lost(collector, (struct losses){ .events = cursor_u64(&in) });
        break;
    default:
        break;
    }
}
