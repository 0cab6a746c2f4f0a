#include "collect/process/process_table.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"

void process_table_init(struct process_table *table, struct writer *writer, u64 start_ns)
{
    *table = (struct process_table){ .by_pid = map_of(u32, struct process *),
                                     .writer = writer,
                                     .start_ns = start_ns,
                                     .origin_ns = start_ns };
}

void process_table_free(struct process_table *table)
{
    for (struct map_entry entry = { 0 }; map_next(&table->by_pid, &entry);) {
        for (struct process *process = *(struct process **)entry.value; process;) {
            struct process *earlier = process->earlier;
            process_free(process);
            process = earlier;
        }
    }
    map_free(&table->by_pid);
}

void process_table_span_intervals(struct process_table *table)
{
    u64 origin[] = { clock_read_ns(CLOCK_REALTIME), table->start_ns, (u64)getpid() };
    table->run_id = hash_bytes(origin, sizeof(origin)) | 1;
}

struct process *process_table_add(struct process_table *table, u32 pid, u64 start_ns)
{
    struct process **latest = map_insert(&table->by_pid, &pid, NULL);
    struct process *process = process_new(pid, start_ns);
    process->replay = table->replay;
    process->earlier = *latest;
    if (process->earlier)
        process_end(process->earlier, start_ns);
    *latest = process;
    return process;
}

struct process *process_table_find(const struct process_table *table, u32 pid, u64 time_ns)
{
    struct process **latest = map_find(&table->by_pid, &pid);
    struct process *process = latest ? *latest : NULL;
    while (process && process->start_ns > time_ns && process->earlier)
        process = process->earlier;
    return process;
}

struct process *process_table_live(const struct process_table *table, u32 pid)
{
    struct process *process = process_table_find(table, pid, UINT64_MAX);
    return process && !process->end_ns ? process : NULL;
}

// 0 stays 0, and nothing else becomes it.
static u64 end_time(const struct process_table *table, u64 end_ns)
{
    return end_ns ? max_u64(process_table_time(table, end_ns), 1) : 0;
}

u64 process_table_identity(const struct process_table *table, const struct process *process)
{
    u64 parts[] = { table->run_id, process->pid, process->start_ns };
    return table->run_id ? hash_bytes(parts, sizeof(parts)) | 1 : 0;
}

// A machine has thousands of threads that sleep through an interval.
static bool needs_row(const struct process_table *table, u32 id, bool row_is_current)
{
    return !row_is_current && (id || !table->run_id);
}

// NULL where only its program can name it.
static char *name_service(const struct process_table *table, struct process *process)
{
    struct service *service = &process->service;
    if (table->services == SERVICES_BY_PLACE && process->container)
        service_name_container(service, process->container);
    if (service->declared)
        return text_copy(service->declared);
    if (table->services != SERVICES_BY_PLACE)
        return NULL;
    if (process->container)
        return service->container_name ? text_copy(service->container_name)
                                       : text_format("%.12s", process->container);
    return service->unit ? text_copy(service->unit) : NULL;
}

static void write_process(struct process_table *table, struct process *process)
{
    struct writer *writer = table->writer;
    scoped(memory_free) char *service = name_service(table, process);
    struct process_row row = {
        .pid = process->pid,
        .ppid = process->ppid,
        .inner_pid = process->inner_pid == process->pid ? 0 : process->inner_pid,
        .exe = writer_string(writer, process->exe),
        .program = writer_string(writer, process->program ? process->program : process->exe),
        .command = writer_string(writer, process->command),
        .argument_breaks = process->argument_breaks,
        .runtime =
            writer_string(writer, process->is_kernel ? "kernel" : process_runtime_titles(process)),
        .container = writer_string(writer, process->container),
        .service = writer_string(writer, service),
        .container_name = writer_string(writer, process->service.container_name),
        .pod = writer_string(writer, process->service.pod),
        .pod_namespace = writer_string(writer, process->service.pod_namespace),
        .start_ns = process_table_time(table, process->start_ns),
        .end_ns = end_time(table, process->end_ns),
        .file_uid = root_host_user(process->root),
        .identity = process_table_identity(table, process),
    };
    process->id = writer_process(writer, process->id, &row);
    process->row_is_current = true;
}

process_id process_table_process_id(struct process_table *table, struct process *process)
{
    if (!process->id)
        write_process(table, process);
    return process->id;
}

static void write_thread_until(struct process_table *table, struct process *process,
                               struct thread *thread, u64 end_ns)
{
    u64 start_ns = max_u64(thread->start_ns, thread->row_start_ns);
    struct thread_row row = {
        .process = process_table_process_id(table, process),
        .tid = thread->tid,
        .inner_tid = thread->inner_tid == thread->tid ? 0 : thread->inner_tid,
        .name = writer_string(table->writer,
                              thread->managed_name ? thread->managed_name : thread->comm),
        .pthread_id = thread->pthread_id,
        .start_ns = process_table_time(table, max_u64(start_ns, table->begin_ns)),
        .end_ns = end_time(table, end_ns),
    };
    thread->id = writer_thread(table->writer, thread->id, &row);
}

static void write_thread(struct process_table *table, struct process *process,
                         struct thread *thread)
{
    write_thread_until(table, process, thread, thread->end_ns);
    thread->row_is_current = true;
}

void process_table_hand_over_thread(struct process_table *table, struct process *process,
                                    struct thread *thread, const char *name, u64 time_ns)
{
    if (text_equal(name, thread->managed_name))
        return;
    if (thread->id && thread->keeps_row) {
        name = thread->reused_by->name;
    } else if (thread->id) {
        time_ns = max_u64(max_u64(time_ns, thread->last_sample_ns), thread->row_start_ns);
        write_thread_until(table, process, thread, time_ns);
        thread->id = 0;
        thread->row_start_ns = time_ns;
    }
    thread_set_managed_name(thread, name);
}

thread_id process_table_lasting_thread_id(struct process_table *table, struct process *process,
                                          struct thread *thread)
{
    thread->keeps_row = true;
    return process_table_thread_id(table, process, thread);
}

thread_id process_table_thread_id(struct process_table *table, struct process *process,
                                  struct thread *thread)
{
    if (!thread->id)
        write_thread(table, process, thread);
    return thread->id;
}

void process_table_forget_thread(struct process_table *table, struct process *process, u32 tid)
{
    struct thread *thread = map_find(&process->threads, &tid);
    if (needs_row(table, thread->id, thread->row_is_current))
        write_thread(table, process, thread);
    thread_free(thread);
    map_remove(&process->threads, &tid);
}

static void sweep_process(struct process_table *table, struct process *process, u64 before_ns)
{
    if (!process->id && (process->is_prelude || process_is_left_out(process)))
        return;
    if (needs_row(table, process->id, process->row_is_current))
        write_process(table, process);

    scoped(vector_release) u32_vector ended = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        struct thread *thread = entry.value;
        if (needs_row(table, thread->id, thread->row_is_current))
            write_thread(table, process, thread);
        if (thread->end_ns && thread->end_ns < before_ns)
            vector_push(&ended, thread->tid);
    }
    for (size_t i = 0; i < ended.count; i++)
        process_table_forget_thread(table, process, ended.items[i]);
    address_space_forget(&process->space, before_ns);
}

void process_table_sweep(struct process_table *table, u64 ended_before_ns)
{
    scoped(vector_release) u32_vector emptied = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&table->by_pid, &entry);) {
        for (struct process **link = entry.value; *link;) {
            struct process *process = *link;
            sweep_process(table, process, ended_before_ns);
            if (process->end_ns && process->end_ns < ended_before_ns) {
                *link = process->earlier;
                process_free(process);
            } else {
                link = &process->earlier;
            }
        }
        if (!*(struct process **)entry.value)
            vector_push(&emptied, *(const u32 *)entry.key);
    }
    for (size_t i = 0; i < emptied.count; i++)
        map_remove(&table->by_pid, &emptied.items[i]);
}
