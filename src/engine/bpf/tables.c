#include "engine/bpf/tables.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "runtime/registry.h"

#define SHORTEST_EPOCH_NS (10 * NS_PER_S)

enum {
    BLOCK_GRANULES = RULE_BLOCK_BYTES / GRANULE_BYTES,
    MODULE_SHARE_WORDS = POOL_WORDS / 4,
    RESERVE_WORDS = POOL_WORDS / 4, // For the files that are within their share.
    DIRECTORY_GRANULE_LIMIT =
        POOL_WORDS / 8, // Code past 1 GiB in one file is walked in user space.
    PROCESS_WORD_LIMIT =
        (PROCESS_MAPPING_LIMIT * sizeof(struct kernel_mapping) + sizeof(struct runtime_configs)) /
            4 +
        4,
};

// What the pool has of a module, and of a process. Each holds only within its epoch.
struct loaded_module {
    u32 epoch;
    u32 directory;
    u32 words;
};

struct loaded_process {
    u32 epoch;
    u32 mappings, mapping_count;
    u32 runtimes;
    u64 runtimes_stamp;
};

static const struct slot_type module_slot = { .size = sizeof(struct loaded_module) };
static const struct slot_type process_slot = { .size = sizeof(struct loaded_process) };

// The whole blocks that a module's code lies in.
struct code_range {
    u64 start;
    u64 granules;
};

static struct code_range code_range_of(const struct module *module)
{
    u64 start = UINT64_MAX;
    u64 end = 0;
    for (size_t i = 0; i < module->elf->segments.count; i++) {
        const struct elf_segment *segment = &module->elf->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X) {
            start = min_u64(start, segment->elf_addr);
            end = max_u64(end, segment->elf_addr + segment->file_size);
        }
    }
    if (end <= start)
        return (struct code_range){ 0 };
    start -= start % RULE_BLOCK_BYTES;
    u64 blocks = (end - start - 1) / RULE_BLOCK_BYTES + 1;
    return (struct code_range){ start, min_u64(blocks * BLOCK_GRANULES, DIRECTORY_GRANULE_LIMIT) };
}

static void empty_pool(struct kernel_tables *tables)
{
    __atomic_add_fetch(&tables->shared->epoch, 1, __ATOMIC_SEQ_CST);
    tables->shared->generated_rules = 0;
    tables->next_word = POOL_FIRST_WORD;
    tables->emptied_ns = clock_now_ns();
    // Any other process shows that it needs its tables by a sample that can be finished here. A
    // runtime's walk cannot.
    collector_make_all_due(tables->collector);
}

static void make_room(struct kernel_tables *tables, size_t words)
{
    if (tables->next_word + words > POOL_WORDS)
        empty_pool(tables);
}

// Aligned for any struct. There must be room.
static u32 allocate(struct kernel_tables *tables, size_t words)
{
    u32 first = tables->next_word;
    tables->next_word += (u32)(words + words % 2);
    return first;
}

static u32 store(struct kernel_tables *tables, const void *data, size_t size)
{
    u32 first = allocate(tables, size / sizeof(u32));
    memcpy(&tables->shared->pool[first], data, size);
    return first;
}

static u32 store_granule(struct kernel_tables *tables, const struct rule_block *block, u32 rules,
                         u32 granule_offset)
{
    size_t first = rule_block_row_at(block, granule_offset);
    size_t count = rule_block_row_at(block, granule_offset + GRANULE_BYTES - 1) - first + 1;
    u32 first_word = allocate(tables, 2 + count);
    u32 *words = &tables->shared->pool[first_word];
    words[0] = (u32)count;
    words[1] = rules;
    words[2] = block->rows.items[first] & 0xffff;
    for (size_t i = 1; i < count; i++)
        words[2 + i] = block->rows.items[first + i] - (granule_offset << 16);
    return first_word;
}

static bool has_directory(const struct kernel_tables *tables, const struct loaded_module *loaded)
{
    return loaded && loaded->epoch == tables->shared->epoch;
}

// Emptying the pool makes every process send copies of its stacks until its tables are back.
static bool must_wait(const struct kernel_tables *tables, const struct loaded_module *loaded,
                      size_t words)
{
    return has_directory(tables, loaded) && loaded->words > MODULE_SHARE_WORDS &&
           tables->next_word + words > POOL_WORDS - RESERVE_WORDS &&
           clock_now_ns() - tables->emptied_ns < SHORTEST_EPOCH_NS;
}

static void on_code(void *context, struct module *module, u64 elf_addr)
{
    struct kernel_tables *tables = context;
    u32 *pool = tables->shared->pool;
    struct loaded_module *loaded = slots_get(&module->slots, &module_slot);
    struct code_range range = code_range_of(module);
    u64 granule = (elf_addr - range.start) / GRANULE_BYTES;
    if (granule >= range.granules ||
        (has_directory(tables, loaded) && pool[loaded->directory + granule]))
        return;

    const struct rule_block *block =
        rule_cache_block(collector_rules(tables->collector), module, elf_addr);
    size_t rules_size = block->rules.count * sizeof(struct unwind_rule);
    // Each granule has a head of two words, a first row of its own, and perhaps padding.
    size_t words = rules_size / sizeof(u32) + block->rows.count + 4 * BLOCK_GRANULES;
    if (must_wait(tables, loaded, words))
        return;
    make_room(tables, range.granules + words);
    if (!has_directory(tables, loaded)) {
        loaded->epoch = tables->shared->epoch;
        loaded->directory = allocate(tables, range.granules);
        loaded->words = (u32)range.granules;
        memset(&pool[loaded->directory], 0, range.granules * sizeof(u32));
    }
    loaded->words += (u32)words;

    u32 rules = store(tables, block->rules.items, rules_size);
    u32 *directory = &pool[loaded->directory + granule - granule % BLOCK_GRANULES];
    for (u32 i = 0; i < BLOCK_GRANULES; i++)
        __atomic_store_n(&directory[i], store_granule(tables, block, rules, i * GRANULE_BYTES),
                         __ATOMIC_RELEASE);
}

// All processes share one table, since a rule holds wherever its code is.
static struct generated_rule *generated_rules(struct kernel_tables *tables)
{
    enum { BYTES = GENERATED_BUCKETS * GENERATED_WAYS * sizeof(struct generated_rule) };

    struct shared_tables *shared = tables->shared;
    if (!shared->generated_rules) {
        make_room(tables, BYTES / sizeof(u32));
        u32 first = allocate(tables, BYTES / sizeof(u32));
        memset(&shared->pool[first], 0, BYTES);
        __atomic_store_n(&shared->generated_rules, first, __ATOMIC_RELEASE);
    }
    return (struct generated_rule *)&shared->pool[shared->generated_rules];
}

// The newest comes first in its bucket, in place of one that it supersedes or else of the oldest.
static void on_generated_rule(void *context, const struct generated_rule *rule)
{
    struct kernel_tables *tables = context;
    tables->runtimes |= GENERATED_WALKER;
    struct generated_rule *ways = &generated_rules(tables)[generated_bucket(rule->line)];
    u32 way = 0;
    while (way + 1 < GENERATED_WAYS &&
           !(ways[way].line == rule->line && ways[way].offsets & rule->offsets))
        way++;
    if (ways[way].seal == rule->seal)
        return;
    memmove(ways + 1, ways, way * sizeof(*ways));
    ways[0] = *rule;
}

void kernel_tables_init(struct kernel_tables *tables, struct shared_tables *shared,
                        int processes_fd, struct collector *collector)
{
    *tables = (struct kernel_tables){
        .shared = shared,
        .processes_fd = processes_fd,
        .collector = collector,
    };
    collector_observe_code(collector, (struct code_observer){ on_code, on_generated_rule, tables });
    empty_pool(tables);
}

void kernel_tables_free(struct kernel_tables *tables)
{
    vector_free(&tables->mappings);
}

// One with no granules if no sample has needed that code yet.
static struct kernel_mapping translate(const struct kernel_tables *tables,
                                       const struct mapping *mapping)
{
    u64 granules = min_u64((mapping->end - mapping->start) / GRANULE_BYTES, UINT32_MAX);
    const struct module *module = mapping->module;
    // The kernel's search goes by the sign of a difference, so [vsyscall] would hide its neighbour.
    if (mapping->start > INT64_MAX)
        return (struct kernel_mapping){ 0 };
    if (!module || !module->elf)
        return (struct kernel_mapping){ mapping->start, (u32)granules,
                                        module ? DIRECTORY_NO_RULES : DIRECTORY_GENERATED_CODE };
    const struct loaded_module *loaded = slots_find(&module->slots, &module_slot);
    if (!has_directory(tables, loaded) || mapping->bias % GRANULE_BYTES)
        return (struct kernel_mapping){ 0 };

    struct code_range range = code_range_of(module);
    u64 start = max_u64(mapping->start - mapping->bias, range.start);
    u64 end = min_u64(mapping->end - mapping->bias, range.start + range.granules * GRANULE_BYTES);
    if (end <= start)
        return (struct kernel_mapping){ 0 };
    return (struct kernel_mapping){ start + mapping->bias, (u32)((end - start) / GRANULE_BYTES),
                                    loaded->directory +
                                        (u32)((start - range.start) / GRANULE_BYTES) };
}

static void store_mappings(struct kernel_tables *tables, const struct process *process,
                           struct loaded_process *loaded)
{
    tables->mappings.count = 0;
    for (size_t i = 0; i < process->space.current.count; i++) {
        struct kernel_mapping mapping = translate(tables, &process->space.current.items[i]);
        if (mapping.granules && tables->mappings.count < PROCESS_MAPPING_LIMIT)
            vector_push(&tables->mappings, mapping);
    }
    size_t size = tables->mappings.count * sizeof(struct kernel_mapping);
    if (size &&
        (tables->mappings.count != loaded->mapping_count ||
         memcmp(&tables->shared->pool[loaded->mappings], tables->mappings.items, size) != 0))
        loaded->mappings = store(tables, tables->mappings.items, size);
    loaded->mapping_count = (u32)tables->mappings.count;
}

static void publish(struct kernel_tables *tables, struct process *process, u64 as_of_ns)
{
    make_room(tables, PROCESS_WORD_LIMIT);
    struct loaded_process *loaded = slots_get(&process->slots, &process_slot);
    if (loaded->epoch != tables->shared->epoch)
        *loaded = (struct loaded_process){ .epoch = tables->shared->epoch };
    store_mappings(tables, process, loaded);
    const struct runtime_configs *configs = runtime_set_configs(process->runtimes);
    if (configs->count && configs->stamp != loaded->runtimes_stamp)
        loaded->runtimes = store(tables, configs->items, configs->count * sizeof(*configs->items));
    loaded->runtimes_stamp = configs->stamp;
    tables->runtimes |= process_runtime_mask(process);

    // Should the map be full, the process's samples keep coming as stack copies.
    struct kernel_process entry = {
        .as_of_ns = as_of_ns,
        .epoch = loaded->epoch,
        .mappings = loaded->mappings,
        .runtimes = loaded->runtimes,
        .mapping_count = (u16)loaded->mapping_count,
        .runtime_count = (u16)configs->count,
    };
    bpf_map_update_elem(tables->processes_fd, &process->pid, &entry, BPF_ANY);
}

void kernel_tables_publish(struct kernel_tables *tables, u64 as_of_ns)
{
    // Stops short if the pool had to be emptied twice, since then the live processes do not fit.
    u32 last_epoch = tables->shared->epoch + 1;
    for (struct process *process; tables->shared->epoch <= last_epoch &&
                                  (process = collector_next_due(tables->collector));) {
        if (process->end_ns)
            bpf_map_delete_elem(tables->processes_fd, &process->pid);
        else
            publish(tables, process, as_of_ns);
    }
}

void kernel_tables_note_exec(struct kernel_tables *tables, u32 pid, u64 time_ns)
{
    struct kernel_process entry;
    if (bpf_map_lookup_elem(tables->processes_fd, &pid, &entry) == 0 && entry.as_of_ns < time_ns)
        bpf_map_delete_elem(tables->processes_fd, &pid);
}

u64 kernel_tables_sweep(struct kernel_tables *tables)
{
    u64 count = 0;
    u32 pid, next;
    bool has_next = bpf_map_get_next_key(tables->processes_fd, NULL, &next) == 0;
    // The walk starts over when its key has been deleted, so it has to be bounded.
    for (u32 steps = 0; has_next && steps < PROCESS_LIMIT; steps++) {
        pid = next;
        has_next = bpf_map_get_next_key(tables->processes_fd, &pid, &next) == 0;
        if (!collector_process(tables->collector, pid, UINT64_MAX) && kill((pid_t)pid, 0) < 0 &&
            errno == ESRCH)
            bpf_map_delete_elem(tables->processes_fd, &pid);
        else
            count++;
    }
    return count;
}
