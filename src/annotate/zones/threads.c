#include "annotate/zones/threads.h"

#include "target/proc/procfs.h"

static struct thread *find_by_inner_tid(struct zone_threads *threads, u32 inner_tid)
{
    struct process *process = threads->process;
    if (inner_tid == threads->inner_pid)
        return map_find(&process->threads, &process->pid);
    struct thread *found = NULL;
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        struct thread *thread = entry.value;
        struct procfs_status status;
        if (!thread->inner_tid && !thread->end_ns && !threads->has_read_procfs &&
            procfs_status(thread->tid, &status) && status.pid == process->pid) {
            thread->inner_tid = status.inner_tid;
            thread->row_is_current = false;
        }
        if (thread->inner_tid == inner_tid && (!found || thread->start_ns > found->start_ns))
            found = thread;
    }
    threads->has_read_procfs = true;
    return found;
}

thread_id zone_threads_find(void *context, u32 tid, u64 time_ns)
{
    struct zone_threads *threads = context;
    struct process *process = threads->process;
    struct thread *thread = threads->is_in_namespace ? find_by_inner_tid(threads, tid)
                                                     : map_find(&process->threads, &tid);
    bool may_be_news = time_ns > threads->complete_ns;
    if (may_be_news && (!thread || thread->end_ns))
        return 0;
    if (thread && !threads->needs_own_rows)
        return process_table_lasting_thread_id(threads->table, process, thread);

    // Or it came and went unseen.
    struct thread_row row = { .start_ns = time_ns };
    row.name = writer_string(threads->table->writer, thread ? thread->comm : "");
    row.tid = thread ? thread->tid : threads->is_in_namespace ? 0 : tid;
    row.inner_tid = threads->is_in_namespace ? tid : 0;
    row.process = process_table_process_id(threads->table, process);
    return writer_thread(threads->table->writer, 0, &row);
}
