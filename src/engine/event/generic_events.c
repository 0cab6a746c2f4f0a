#include "engine/event/generic_events.h"

#include <string.h>

#include "base/text.h"

struct named_config {
    const char *name;
    u32 config;
};

static const struct named_config software[] = {
    { "page-faults", PERF_COUNT_SW_PAGE_FAULTS },
    { "faults", PERF_COUNT_SW_PAGE_FAULTS },
    { "minor-faults", PERF_COUNT_SW_PAGE_FAULTS_MIN },
    { "major-faults", PERF_COUNT_SW_PAGE_FAULTS_MAJ },
    { "alignment-faults", PERF_COUNT_SW_ALIGNMENT_FAULTS },
    { "emulation-faults", PERF_COUNT_SW_EMULATION_FAULTS },
    { "context-switches", PERF_COUNT_SW_CONTEXT_SWITCHES },
    { "cs", PERF_COUNT_SW_CONTEXT_SWITCHES },
    { "cgroup-switches", PERF_COUNT_SW_CGROUP_SWITCHES },
    { "cpu-migrations", PERF_COUNT_SW_CPU_MIGRATIONS },
    { "migrations", PERF_COUNT_SW_CPU_MIGRATIONS },
    { 0 },
};

static const struct named_config clocks[] = {
    { "cpu-clock", PERF_COUNT_SW_CPU_CLOCK },
    { "task-clock", PERF_COUNT_SW_TASK_CLOCK },
    { 0 },
};

static const struct named_config hardware[] = {
    { "cycles", PERF_COUNT_HW_CPU_CYCLES },
    { "cpu-cycles", PERF_COUNT_HW_CPU_CYCLES },
    { "instructions", PERF_COUNT_HW_INSTRUCTIONS },
    { "cache-references", PERF_COUNT_HW_CACHE_REFERENCES },
    { "cache-misses", PERF_COUNT_HW_CACHE_MISSES },
    { "branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
    { "branch-instructions", PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
    { "branch-misses", PERF_COUNT_HW_BRANCH_MISSES },
    { "bus-cycles", PERF_COUNT_HW_BUS_CYCLES },
    { "ref-cycles", PERF_COUNT_HW_REF_CPU_CYCLES },
    { "stalled-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
    { "idle-cycles-frontend", PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
    { "stalled-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
    { "idle-cycles-backend", PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
    { 0 },
};

// A cache's event is named by one of each of these two, like "LLC-" "load-misses".
static const struct named_config caches[] = {
    { "L1-dcache-", PERF_COUNT_HW_CACHE_L1D }, { "L1-icache-", PERF_COUNT_HW_CACHE_L1I },
    { "LLC-", PERF_COUNT_HW_CACHE_LL },        { "dTLB-", PERF_COUNT_HW_CACHE_DTLB },
    { "iTLB-", PERF_COUNT_HW_CACHE_ITLB },     { "branch-", PERF_COUNT_HW_CACHE_BPU },
    { "node-", PERF_COUNT_HW_CACHE_NODE },     { 0 },
};

enum { MISS = PERF_COUNT_HW_CACHE_RESULT_MISS << 16 };

static const struct named_config accesses[] = {
    { "loads", PERF_COUNT_HW_CACHE_OP_READ << 8 },
    { "load-misses", PERF_COUNT_HW_CACHE_OP_READ << 8 | MISS },
    { "stores", PERF_COUNT_HW_CACHE_OP_WRITE << 8 },
    { "store-misses", PERF_COUNT_HW_CACHE_OP_WRITE << 8 | MISS },
    { "prefetches", PERF_COUNT_HW_CACHE_OP_PREFETCH << 8 },
    { "prefetch-misses", PERF_COUNT_HW_CACHE_OP_PREFETCH << 8 | MISS },
    { 0 },
};

static bool find_config(const struct named_config *table, const char *name, u64 *config)
{
    while (table->name && !text_equal(table->name, name))
        table++;
    *config = table->config;
    return table->name;
}

static bool find_cache_config(const char *name, u64 *config)
{
    for (const struct named_config *cache = caches; cache->name; cache++) {
        if (text_starts_with(name, cache->name) &&
            find_config(accesses, name + strlen(cache->name), config)) {
            *config |= cache->config;
            return true;
        }
    }
    return false;
}

bool generic_event_find(const char *name, struct event_spec *out)
{
    out->kind = EVENT_COUNTER;
    out->perf_type = PERF_TYPE_SOFTWARE;
    out->has_kernel_frames = true;
    if (find_config(software, name, &out->config))
        out->kind = EVENT_SOFTWARE;
    else if (find_config(clocks, name, &out->config))
        out->type.unit = UNIT_NANOSECONDS;
    else if (find_config(hardware, name, &out->config))
        out->perf_type = PERF_TYPE_HARDWARE;
    else if (find_cache_config(name, &out->config))
        out->perf_type = PERF_TYPE_HW_CACHE;
    else
        return false;
    return true;
}

bool generic_event_needs_kernel(const struct event_spec *event)
{
    return event->kind == EVENT_SOFTWARE && (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                             event->config == PERF_COUNT_SW_CGROUP_SWITCHES ||
                                             event->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}
