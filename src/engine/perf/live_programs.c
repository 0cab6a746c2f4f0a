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
    for (u32 id = 0; id < RUNTIME_COUNT; id++)
        free(programs->known[id].path);
    pthread_rwlock_destroy(&programs->lock);
}

static void remember_runtime(struct known_runtime *known, const struct process *process,
                             const struct runtime_config *config)
{
    const struct mapping *code =
        address_space_find(&process->space, config->text_start, UINT64_MAX);
    if (!code || !code->module)
        return;
    free(known->path);
    *known = (struct known_runtime){ text_copy(code->module->path), code->start,
                                     code->end - code->start, *config };
}

void live_programs_set(struct live_programs *programs, const struct process *process,
                       bool is_wanted)
{
    struct live_program program = { is_wanted, is_wanted && process->runs_go,
                                    *runtime_set_configs(is_wanted ? process->runtimes : NULL),
                                    process->exec_ns };

    pthread_rwlock_wrlock(&programs->lock);
    struct live_program *entry = map_insert(&programs->by_pid, &process->pid, NULL);
    programs->wanted_count = programs->wanted_count - entry->is_wanted + is_wanted;
    *entry = program;
    for (u32 i = 0; i < program.runtimes.count; i++) {
        const struct runtime_config *config = &program.runtimes.items[i];
        remember_runtime(&programs->known[config->runtime], process, config);
    }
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
    struct known_runtime known[RUNTIME_COUNT]; // With paths of its own.
    struct live_program *out;
};

static void probe_mapping(void *context, struct mapping_event *mapping)
{
    struct probe *probe = context;
    struct runtime_configs *found = &probe->out->runtimes;
    for (u32 id = 0; id < RUNTIME_COUNT && found->count < PROCESS_RUNTIME_LIMIT; id++) {
        struct known_runtime *known = &probe->known[id];
        if (!known->path || mapping->size != known->code_size ||
            !text_equal(mapping->path, known->path))
            continue;
        runtime_config_move(&known->config, mapping->start - known->code_start);
        found->items[found->count++] = known->config;
        runtime_configs_seal(found);
        probe->out->is_wanted = true;
        free(take(known->path));
    }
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
    if (program.runtimes.count)
        return program;
    struct probe probe = { .out = &program };
    bool knows_any = false;
    pthread_rwlock_rdlock(&programs->lock);
    bool is_behind = !map_find(&programs->by_pid, &pid) || has_news(programs->news);
    for (u32 id = 0; is_behind && id < RUNTIME_COUNT; id++) {
        if (!programs->known[id].path)
            continue;
        probe.known[id] = programs->known[id];
        probe.known[id].path = text_copy(programs->known[id].path);
        knows_any = true;
    }
    pthread_rwlock_unlock(&programs->lock);
    if (knows_any)
        procfs_each_code_mapping(tid, probe_mapping, &probe);
    for (u32 id = 0; id < RUNTIME_COUNT; id++)
        free(probe.known[id].path);
    return program;
}
