#include "collect/process/process.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/jit/known_jits.h"
#include "target/proc/procfs.h"

enum { CONTAINER_ID_DIGITS = 64 };
enum { COMMAND_LIMIT = 4090 }; // Less than the kernel program copies, so that its cut shows too.

struct process *process_new(u32 pid, u64 start_ns)
{
    struct process *process = alloc_new(struct process);
    process->pid = process->inner_pid = pid;
    process->start_ns = process->exec_ns = start_ns;
    process->threads = map_of(u32, struct thread);
    return process;
}

void thread_free(struct thread *thread)
{
    free(thread->managed_name);
    slots_free(&thread->slots);
}

void process_free(struct process *process)
{
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);)
        thread_free(entry.value);
    map_free(&process->threads);
    process_drop_runtimes(process);
    if (process->jit)
        jit_names_free(process->jit);
    slots_free(&process->slots);
    address_space_free(&process->space, process->end_ns);
    root_release(process->root);
    free(process->exe);
    free(process->program);
    free(process->command);
    free(process->container);
    service_free(&process->service);
    free(process);
}

static char *copy_or_null(const char *text)
{
    return text ? text_copy(text) : NULL;
}

void process_inherit(struct process *process, const struct process *parent)
{
    process->exec_ns = parent->exec_ns;
    process->uid = parent->uid;
    process->exe = copy_or_null(parent->exe);
    process->program = copy_or_null(parent->program);
    process->command = copy_or_null(parent->command);
    process->argument_breaks = parent->argument_breaks;
    process->container = copy_or_null(parent->container);
    process->service = service_copy(&parent->service);
    process->is_unwanted = parent->is_unwanted;
    process->is_kernel = parent->is_kernel;
    process->root = root_of_child(process->pid, parent->root);
    address_space_copy(&process->space, &parent->space);
    process->runs_go = parent->runs_go;
    process->map_kind = parent->map_kind;
    process_inherit_runtimes(process, parent);
}

// The kernel maps the executable before anything else. If that is no program but the dynamic
// loader, the program is the one that the loader maps.
static void learn_program(struct process *process, const char *path, const struct module *module)
{
    scoped(memory_free) char *plain = procfs_plain_path(path);
    if (!process->exe) {
        process->exe = text_copy(plain);
        process->exe_may_be_loader = true;
    }
    if (module->is_program) {
        process->exe_may_be_loader = false;
        if (!text_equal(plain, process->exe))
            process->program = take(plain);
    }
    process->row_is_current = false;
}

static u64 mapping_bias(const struct mapping_event *event, const struct module *module)
{
    u64 elf_addr = event->file_offset;
    if (module && module->elf)
        elf_file_mapped_addr(module->elf, event->file_offset - module->file_offset, event->size,
                             &elf_addr);
    return module ? event->start - elf_addr : 0;
}

bool process_map(struct process *process, const struct mapping_event *event, struct module *module)
{
    struct mapping mapping = {
        .start = event->start,
        .end = event->start + event->size,
        .bias = mapping_bias(event, module),
        .module = module,
    };
    return process_add_mapping(process, mapping, event->path, event->time_ns);
}

bool process_add_mapping(struct process *process, struct mapping mapping, const char *path,
                         u64 time_ns)
{
    const struct module *module = mapping.module;
    if (module && *path == '/' && (!process->exe || process->exe_may_be_loader))
        learn_program(process, path, module);
    mapping.is_shared = !module && modules_path_is_shared_memory(path);
    bool tables_wrong = address_space_add(&process->space, mapping, time_ns);

    if (!module)
        return tables_wrong;

    process->runs_go |= module->is_go_program;
    process->map_kind = max_u64(process->map_kind, known_jits_map_kind(module->path));
    return process_host_runtimes(process, &mapping, time_ns) || tables_wrong;
}

void process_set_command(struct process *process, struct bytes arguments)
{
    while (arguments.size && !arguments.data[arguments.size - 1])
        arguments.size--;
    scoped(buffer_free) struct buffer room = { 0 };
    arguments = text_cut(arguments, COMMAND_LIMIT, &room);
    size_t size = arguments.size;
    if (!size)
        return;
    free(process->command);
    process->command = alloc_zeroed(size + 1, 1);
    process->argument_breaks = 0;
    for (size_t i = 0, spaces = 0; i < size; i++) {
        process->command[i] = (char)(arguments.data[i] ? arguments.data[i] : ' ');
        if (!arguments.data[i] && spaces < 64)
            process->argument_breaks |= 1ULL << spaces;
        spaces += process->command[i] == ' ';
    }
    process->row_is_current = false;
}

// Docker, containerd, CRI-O and Podman all put the id, 64 hexadecimal digits, in the cgroup's name.
bool process_set_container(struct process *process, const char *cgroup)
{
    const char *id = NULL;
    for (const char *at = cgroup; *at;) {
        size_t digits = strspn(at, "0123456789abcdef");
        if (digits == CONTAINER_ID_DIGITS)
            id = at;
        at += digits ? digits : 1;
    }
    if (!id)
        return false;
    if (process->container && strncmp(process->container, id, CONTAINER_ID_DIGITS) != 0)
        service_forget_container(&process->service);
    free(process->container);
    process->container = text_format("%.*s", CONTAINER_ID_DIGITS, id);
    process->row_is_current = false;
    return true;
}

struct thread *process_thread(struct process *process, u32 tid, u64 time_ns)
{
    struct thread *thread = map_find(&process->threads, &tid);
    if (!thread) {
        thread = map_insert(&process->threads, &tid, NULL);
        *thread = (struct thread){ .tid = tid, .inner_tid = tid, .start_ns = time_ns };
        if (process->end_ns)
            thread->end_ns = time_ns;
        else
            process->live_threads++;
    }
    return thread;
}

void process_end_thread(struct process *process, struct thread *thread, u64 time_ns)
{
    if (thread->end_ns)
        return;
    thread->end_ns = time_ns;
    thread->row_is_current = false;
    if (!--process->live_threads) {
        process->end_ns = time_ns;
        process->row_is_current = false;
    }
}

void process_end(struct process *process, u64 time_ns)
{
    if (process->end_ns)
        return;
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);)
        process_end_thread(process, entry.value, time_ns);
    process->end_ns = time_ns;
    process->row_is_current = false;
}

void thread_set_comm(struct thread *thread, const char *comm)
{
    if (strncmp(thread->comm, comm, sizeof(thread->comm) - 1) == 0)
        return;
    snprintf(thread->comm, sizeof(thread->comm), "%.15s", comm);
    thread->row_is_current = false;
}

void thread_set_managed_name(struct thread *thread, const char *name)
{
    if (!name || (thread->managed_name && text_equal(name, thread->managed_name)))
        return;
    free(thread->managed_name);
    thread->managed_name = text_copy(name);
    thread->row_is_current = false;
}

// 0 if unknown.
static u64 start_unix_ns(const struct process *process)
{
    const struct replay *replay = process->replay;
    if (replay) {
        u64 age_ns = process->start_ns - replay->start_ns; // 0 if it was running already.
        // An earlier snapshot may be stale, and there is no code to compare it with.
        bool needs_later = age_ns || process->map_kind == PERF_MAP_SNAPSHOT;
        return needs_later ? replay->start_unix_ns + age_ns : 0;
    }
    // A process that we found running has a start of 0.
    u64 age_ns = process->start_ns ? clock_now_ns() - process->start_ns
                                   : clock_read_ns(CLOCK_BOOTTIME) - procfs_start_ns(process->pid);
    return clock_read_ns(CLOCK_REALTIME) - age_ns;
}

u32 process_live_pid(const struct process *process)
{
    return process->replay || process->is_from_core || process->end_ns ? 0 : process->pid;
}

struct jit_names *process_jit(struct process *process)
{
    if (!process->jit)
        process->jit = jit_names_new(start_unix_ns(process));
    if (process->replay)
        jit_names_set_process(process->jit, process->pid, process->root, process->replay->uid);
    else
        jit_names_set_process(process->jit, process->inner_pid, process->root, process->uid);
    jit_names_set_writer(process->jit, process_live_pid(process),
                         process->replay ? PERF_MAP_LOG : process->map_kind);
    return process->jit;
}
