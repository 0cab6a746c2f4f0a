// How the collector accounts for CPU time: its ticks, and what has no stack.
#include "collect/internal.h"

static struct process *discover(void *collector, u32 pid, u64 start_ns)
{
    return collector_discover(collector, pid, start_ns);
}

static void write_unattributed(void *collector, struct process *process, struct thread *thread,
                               u64 time_ns, u64 cpu_ns, enum unattributed_cause cause)
{
    collector_add_unattributed(collector, process, thread, time_ns, cpu_ns, cause);
}

void collector_open_ledger(struct collector *collector, struct ledger_options options)
{
    collector->period_ns = options.period_ns;
    struct ledger_host host = {
        .processes = &collector->processes,
        .lost_samples = &collector->losses.samples,
        .has_waits = collector->has_waits,
        .context = collector,
        .discover = discover,
        .write = write_unattributed,
    };
    collector->ledger = ledger_new(host, options);
}

void collector_close_ledger(struct collector *collector)
{
    ledger_close(collector->ledger);
}

void collector_note_gap(struct collector *collector, enum unattributed_cause cause, u64 cpu_ns)
{
    ledger_note_gap(collector->ledger, cause, cpu_ns);
}

bool collector_admit_tick(struct collector *collector, struct process *process,
                          struct raw_sample *raw)
{
    if (!collector->ledger)
        return true;
    u64 period_ns = collector->period_ns;
    struct thread *thread = process_thread(process, raw->tid, raw->time_ns);
    if (raw->tick_ns > period_ns)
        raw->weight = raw->tick_ns;
    ledger_fill_silence(collector->ledger, process, thread, raw->time_ns);
    ledger_credit(collector->ledger, raw->pid, raw->tid, raw->time_ns,
                  raw->tick_ns ?: raw->weight ?: period_ns);
    return !raw->tick_ns || raw->weight ||
           !thinning_drops(&thread->thinning, raw->tick_ns, (u32)period_ns,
                           (u32)hash_bytes(&raw->time_ns, sizeof(raw->time_ns)));
}

void collector_add_unattributed(struct collector *collector, struct process *process,
                                struct thread *thread, u64 time_ns, u64 cpu_ns,
                                enum unattributed_cause cause)
{
    u64 weight = (cpu_ns + NS_PER_US / 2) / NS_PER_US * NS_PER_US; // As it is stored.
    // A thread lets go of the GIL for a long system call.
    if (process_is_left_out(process) || !weight ||
        (collector->gil_only &&
         (!runtime_set_with_gil(process->runtimes) || cause == UNATTRIBUTED_KERNEL)))
        return;
    thread->last_sample_ns = max_u64(thread->last_sample_ns, time_ns);

    struct pending_frame mark = {
        .kind = PENDING_NAMED,
        .named = symbolizer_mark(&collector->symbolizer, unattributed_mark(cause)),
    };
    struct pending_sample pending = {
        .sample = {
            .time_ns = process_table_time(&collector->processes, thread->last_sample_ns),
            .weight = weight,
            .thread = process_table_thread_id(&collector->processes, process, thread),
        },
        .process = process,
        .monotonic_ns = time_ns,
        .frame_count = 1,
    };
    vector_push(&collector->symbolizer.queue.frames, mark);
    vector_push(&collector->symbolizer.queue.samples, pending);
}

void collector_unattributed(struct collector *collector, u32 pid, u32 tid, u64 time_ns, u64 cpu_ns,
                            enum unattributed_cause cause)
{
    struct process *process = process_table_find(&collector->processes, pid, time_ns);
    if (!process)
        process = collector_discover(collector, pid, time_ns);
    struct thread *thread = map_find(&process->threads, &tid);
    if (!thread)
        thread = process_thread(process, pid, time_ns);
    ledger_credit(collector->ledger, pid, thread->tid, time_ns, cpu_ns);
    ledger_place_gap(collector->ledger, cause, cpu_ns);
    collector_add_unattributed(collector, process, thread, time_ns, cpu_ns, cause);
}
