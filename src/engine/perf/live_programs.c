#include "engine/perf/live_programs.h"

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/proc/procfs.h"

#define LINGER_NS NS_PER_S

void live_programs_init(struct live_programs *programs, const struct perf_rings *news,
                        bool wants_all)
{
    *programs =
        (struct live_programs){ news, wants_all, .by_pid = map_of(u32, struct live_program) };
    pthread_rwlock_init(&programs->lock, NULL);
}

void live_programs_free(struct live_programs *programs)
{
    map_free(&programs->by_pid);
    free(programs->known.path);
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

static void remember_interpreter(struct known_interpreter *known, const struct process *process,
                                 const struct python_process *python)
{
    const struct mapping *code =
        address_space_find(&process->space, python->text_start, UINT64_MAX);
    if (!code || !code->module)
        return;
    free(known->path);
    *known = (struct known_interpreter){ text_copy(code->module->path), code->start,
                                         code->end - code->start, *python };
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
    if (program.python.runtime_address)
        remember_interpreter(&programs->known, process, &program.python);
    pthread_rwlock_unlock(&programs->lock);
}

void live_programs_remove(struct live_programs *programs, u32 pid)
{
    pthread_rwlock_wrlock(&programs->lock);
    const struct live_program *entry = map_find(&programs->by_pid, &pid);
    if (entry && entry->is_wanted) {
        programs->wanted_count--;
        programs->wanted_until_ns = clock_now_ns() + LINGER_NS;
    }
    map_remove(&programs->by_pid, &pid);
    pthread_rwlock_unlock(&programs->lock);
}

bool live_programs_are_wanted(struct live_programs *programs)
{
    pthread_rwlock_rdlock(&programs->lock);
    bool any = programs->wanted_count || clock_now_ns() < programs->wanted_until_ns;
    pthread_rwlock_unlock(&programs->lock);
    return any;
}

struct live_program live_programs_find(struct live_programs *programs, u32 pid)
{
    pthread_rwlock_rdlock(&programs->lock);
    const struct live_program *entry = map_find(&programs->by_pid, &pid);
    struct live_program program =
        entry ? *entry : (struct live_program){ .is_wanted = programs->wants_all };
    pthread_rwlock_unlock(&programs->lock);
    return program;
}

struct probe {
    struct known_interpreter known;
    struct live_program *out;
};

static u64 moved(u64 address, u64 distance)
{
    return address ? address + distance : 0;
}

static void probe_mapping(void *context, struct mapping_event *mapping)
{
    const struct probe *probe = context;
    if (mapping->size != probe->known.code_size || !text_equal(mapping->path, probe->known.path))
        return;
    struct python_process python = probe->known.python;
    u64 distance = mapping->start - probe->known.code_start;
    python.runtime_address = moved(python.runtime_address, distance);
    python.text_start = moved(python.text_start, distance);
    python.text_end = moved(python.text_end, distance);
    python.interpreters_address = moved(python.interpreters_address, distance);
    python.holder_address = moved(python.holder_address, distance);
    python.code_type_address = moved(python.code_type_address, distance);
    *probe->out = (struct live_program){ .is_wanted = true, .python = python };
}

static bool has_news(const struct perf_rings *news)
{
    for (size_t i = 0; i < news->rings.count; i++) {
        if (perf_ring_filled(&news->rings.items[i]))
            return true;
    }
    return false;
}

struct live_program live_programs_probe(struct live_programs *programs, u32 pid, u32 tid)
{
    struct live_program program = live_programs_find(programs, pid);
    if (program.python.runtime_address)
        return program;
    pthread_rwlock_rdlock(&programs->lock);
    bool is_due =
        programs->known.path && (!map_find(&programs->by_pid, &pid) || has_news(programs->news));
    struct probe probe = { programs->known, &program };
    scoped(memory_free) char *path = probe.known.path = is_due ? text_copy(probe.known.path) : NULL;
    pthread_rwlock_unlock(&programs->lock);
    if (path)
        procfs_each_code_mapping(tid, probe_mapping, &probe);
    return program;
}

u64 python_stamp(const struct python_process *python)
{
    return python->runtime_address ? hash_bytes(python, sizeof(*python)) : 0;
}
