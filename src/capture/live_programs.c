#include "capture/live_programs.h"

void live_programs_init(struct live_programs *programs)
{
    *programs = (struct live_programs){ .by_pid = map_of(u32, struct live_program) };
    pthread_rwlock_init(&programs->lock, NULL);
}

void live_programs_free(struct live_programs *programs)
{
    map_free(&programs->by_pid);
    pthread_rwlock_destroy(&programs->lock);
}

static bool runs_go(const struct process *process)
{
    for (size_t i = 0; i < process->space.current.count; i++) {
        const struct module *module = process->space.current.items[i].module;
        if (module && module->is_program && module->elf)
            return elf_file_section(module->elf, ".go.buildinfo").handle != NULL;
    }
    return false;
}

void live_programs_set(struct live_programs *programs, const struct process *process,
                       bool is_wanted)
{
    struct live_program program = { is_wanted, is_wanted && runs_go(process), { 0 } };
    if (is_wanted && process->python)
        program.python = *python_describe(process->python);

    pthread_rwlock_wrlock(&programs->lock);
    struct live_program *entry = map_insert(&programs->by_pid, &process->pid, NULL);
    programs->wanted_count = programs->wanted_count - entry->is_wanted + is_wanted;
    *entry = program;
    if (program.python.runtime_address || (is_wanted && !programs->guess.python.runtime_address))
        programs->guess = (struct live_program){ .is_wanted = true, .python = program.python };
    pthread_rwlock_unlock(&programs->lock);
}

void live_programs_remove(struct live_programs *programs, u32 pid)
{
    pthread_rwlock_wrlock(&programs->lock);
    const struct live_program *entry = map_find(&programs->by_pid, &pid);
    programs->wanted_count -= entry && entry->is_wanted;
    map_remove(&programs->by_pid, &pid);
    pthread_rwlock_unlock(&programs->lock);
}

bool live_programs_are_wanted(struct live_programs *programs)
{
    pthread_rwlock_rdlock(&programs->lock);
    bool any = programs->wanted_count;
    pthread_rwlock_unlock(&programs->lock);
    return any;
}

struct live_program live_programs_find(struct live_programs *programs, u32 pid)
{
    pthread_rwlock_rdlock(&programs->lock);
    const struct live_program *entry = map_find(&programs->by_pid, &pid);
    struct live_program program = entry ? *entry : programs->guess;
    pthread_rwlock_unlock(&programs->lock);
    return program;
}

u64 python_stamp(const struct python_process *python)
{
    return python->runtime_address ? hash_bytes(python, sizeof(*python)) : 0;
}
