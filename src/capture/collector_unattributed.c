// How the collector writes down CPU time that has no stack.
#include "capture/collector_state.h"

void collector_unattributed(struct collector *collector, u32 pid, u32 tid, u64 time_ns, u64 cpu_ns,
                            enum unattributed_cause cause)
{
    struct process *process = process_table_find(&collector->processes, pid, time_ns);
    if (!process)
        process = collector_discover(collector, pid, time_ns);
    // Weights are stored to the microsecond. A thread lets go of the GIL for a long system call.
    if (process->is_ours || cpu_ns < NS_PER_US ||
        (collector->gil_only && (!process->python || cause == UNATTRIBUTED_KERNEL)))
        return;
    struct thread *thread = map_find(&process->threads, &tid);
    if (!thread)
        thread = process_thread(process, pid, time_ns);
    thread->last_sample_ns = max_u64(thread->last_sample_ns, time_ns);

    struct pending_frame mark = {
        .kind = PENDING_NAMED,
        .named = naming_mark(&collector->naming, unattributed_mark(cause)),
    };
    struct pending_sample pending = {
        .sample = {
            .time_ns = process_table_time(&collector->processes, thread->last_sample_ns),
            .weight_ns = cpu_ns,
            .thread = process_table_thread_id(&collector->processes, process, thread),
        },
        .process = process,
        .monotonic_ns = time_ns,
        .frame_count = 1,
    };
    vector_push(&collector->naming.queue.frames, mark);
    vector_push(&collector->naming.queue.samples, pending);
}
