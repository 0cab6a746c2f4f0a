#include "collect/stack/code_keeper.h"

#include "base/scope.h"
#include "base/text.h"
#include "collect/stack/code_description.h"

// docs/assembly.md states these. The first samples earn less, since they bring most of the names.
enum { FREE_BYTES = 16 << 10, MOST_BYTES = 16 << 20, CALLEE_BYTES = 32 };
enum { EARLY_SAMPLES = 10000, BYTES_PER_EARLY_SAMPLE = 3, BYTES_PER_SAMPLE = 16 };
// A library's odd sample says too little to be worth the look-ups, which delay the end.
enum { LEAST_OWN_SAMPLES = 8, LEAST_LIBRARY_SAMPLES = 3 };

struct candidate {
    struct module *module;
    u64 start, end;
    u64 samples;
    u64 cost;        // Its size, and once they are known, its callees.
    bool is_settled; // Kept, or not to be had.
};

struct module_code {
    struct map by_address, by_start; // -> 1 more than an index of `candidates`, or 0.
    vector(struct candidate) candidates;
    bool has_new_samples;
};

static void clear_module_code(void *state)
{
    struct module_code *code = state;
    map_free(&code->by_address);
    map_free(&code->by_start);
    vector_free(&code->candidates);
    *code = (struct module_code){ 0 };
}

static const struct slot_type code_slot = { sizeof(struct module_code), clear_module_code,
                                            clear_module_code };

void code_keeper_free(struct code_keeper *keeper)
{
    map_free(&keeper->digests);
}

void code_keeper_restart(struct code_keeper *keeper)
{
    map_free(&keeper->digests);
    keeper->samples = keeper->kept_bytes = 0;
}

static u64 room_of(const struct code_keeper *keeper)
{
    u64 early = min_u64(keeper->samples, EARLY_SAMPLES);
    u64 earned = BYTES_PER_EARLY_SAMPLE * early + BYTES_PER_SAMPLE * (keeper->samples - early);
    return min_u64(FREE_BYTES + earned, MOST_BYTES) - keeper->kept_bytes;
}

// Two builds at one path are one module to a reader, unless they have build IDs.
static void check_build(struct code_keeper *keeper, struct writer *writer, struct module *module)
{
    if (module->symbolizer_elf->build_id.size)
        return;
    if (!keeper->digests.key_size)
        keeper->digests = map_of(u64, u64);
    bool added;
    u64 *digest = map_insert(&keeper->digests, &(u64){ text_hash(module->path) }, &added);
    u64 own = module->symbolizer_elf->digest ^ module->size;
    if (!added && *digest != own) {
        scoped(machine_code_free) struct machine_code none = { 0 };
        code_name_file(&none, module->symbolizer_elf, module->path);
        writer_code(writer, &none);
    }
    *digest = own;
}

static void keep(struct code_keeper *keeper, struct writer *writer, pthread_mutex_t *lock,
                 struct candidate *candidate)
{
    struct module *module = candidate->module;
    scoped(machine_code_free) struct machine_code code;
    candidate->is_settled = true;
    pthread_mutex_unlock(lock);
    bool is_whole =
        code_copy(module->symbolizer_elf, module->path, candidate->start, candidate->end, &code);
    if (is_whole)
        code_describe(&code, module->symbols);
    pthread_mutex_lock(lock);
    if (!is_whole || elf_file_was_rewritten(module->symbolizer_elf))
        return;
    candidate->cost = code.bytes.count + CALLEE_BYTES * code.callees.count;
    candidate->is_settled = candidate->cost <= room_of(keeper);
    if (!candidate->is_settled)
        return;
    keeper->kept_bytes += candidate->cost;
    writer_code(writer, &code);
}

static u32 find_candidate(struct module_code *code, pthread_mutex_t *lock, struct module *module,
                          u64 elf_addr)
{
    struct candidate found = { .module = module };
    pthread_mutex_unlock(lock);
    bool has_extent = symbols_extent(module->symbols, elf_addr, &found.start, &found.end);
    pthread_mutex_lock(lock);
    if (!has_extent)
        return 0;
    found.cost = found.end - found.start;
    u32 *number = map_insert(&code->by_start, &found.start, NULL);
    if (!*number) {
        vector_push(&code->candidates, found);
        *number = (u32)code->candidates.count;
    }
    return *number;
}

void code_keeper_count(struct code_keeper *keeper, struct writer *writer, pthread_mutex_t *lock,
                       struct module *module, u64 elf_addr)
{
    keeper->samples++;
    if (!keeper->is_on || !module || !module->elf || module->is_execute_only ||
        module->symbolizer_elf->was_rewritten)
        return;
    struct module_code *code = slots_get(&module->slots, &code_slot);
    if (!code->by_address.key_size) {
        code->by_address = map_of(u64, u32);
        code->by_start = map_of(u64, u32);
        check_build(keeper, writer, module);
    }
    bool added;
    u32 *number = map_insert(&code->by_address, &elf_addr, &added);
    if (added)
        *number = find_candidate(code, lock, module, elf_addr);
    if (!*number)
        return;
    struct candidate *candidate = &code->candidates.items[*number - 1];
    u64 earned = ++candidate->samples * BYTES_PER_SAMPLE;
    code->has_new_samples = true;
    if (!candidate->is_settled && candidate->samples >= LEAST_OWN_SAMPLES &&
        candidate->end - candidate->start <= earned && candidate->cost <= room_of(keeper))
        keep(keeper, writer, lock, candidate);
}

static int compare_busiest(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left;
    const struct candidate *b = *(struct candidate *const *)right;
    return compare_u64(b->samples, a->samples) ?: compare_u64(a->cost, b->cost);
}

void code_keeper_share_rest(struct code_keeper *keeper, struct writer *writer,
                            pthread_mutex_t *lock, const struct modules *modules, bool finished)
{
    scoped(vector_release) vector(struct candidate *) waiting = { 0 };
    for (size_t i = 0; keeper->shares_rest && i < modules->all.count; i++) {
        struct module *module = modules->all.items[i];
        struct module_code *code = slots_find(&module->slots, &code_slot);
        if (!code || !(finished || (!module->users && code->has_new_samples)))
            continue;
        code->has_new_samples = false;
        for (size_t j = 0; j < code->candidates.count; j++) {
            struct candidate *candidate = &code->candidates.items[j];
            if (!candidate->is_settled &&
                (module->is_program || candidate->samples >= LEAST_LIBRARY_SAMPLES))
                vector_push(&waiting, candidate);
        }
    }
    vector_sort(&waiting, compare_busiest);
    u64 spared = finished ? 0 : room_of(keeper) / 2;
    for (size_t i = 0; i < waiting.count; i++) {
        if (waiting.items[i]->cost + spared <= room_of(keeper))
            keep(keeper, writer, lock, waiting.items[i]);
    }
}
