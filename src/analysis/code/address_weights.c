#include "analysis/code/address_weights.h"

#include "analysis/code/kept_code.h"
#include "base/scope.h"

static int compare_addresses(const void *left, const void *right)
{
    const struct address_weight *a = left, *b = right;
    return compare_u64(a->module, b->module) ?: compare_u64(a->elf_addr, b->elf_addr);
}

void address_weights_find(const struct profile *profile, const struct sampled_function *functions,
                          size_t count, address_weights *out)
{
    const struct tables *tables = profile->tables;
    scoped(memory_free) u32 *numbers = alloc_zeroed(tables->functions.count, sizeof(u32));
    scoped(memory_free) u64 *last_counted = alloc_zeroed(count + 1, sizeof(u64));
    for (size_t i = 0; i < count; i++)
        numbers[functions[i].function] = (u32)i + 1;

    scoped(map_free) struct map sums = map_of(u64[3], struct address_weight);
    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    u64 serial = 1;
    for (struct sample sample; profile_reader_next(&in, &sample); serial++) {
        module_id module = sample.elf_addr ? sample_module(tables, in.recorded) : 0;
        bool is_inlined = true;
        for (stack_id id = sample.stack; id && is_inlined; id = tables->stacks.items[id].parent) {
            struct frame_row frame = tables->frames.items[tables->stacks.items[id].frame];
            u32 number = numbers[profile_identity(profile, frame.function).function];
            is_inlined = frame.flags & FRAME_INLINED;
            if (!number)
                continue;
            struct address_weight *sum =
                map_insert(&sums, (u64[]){ number - 1, module, sample.elf_addr }, NULL);
            bool is_first = last_counted[number] != serial;
            last_counted[number] = serial;
            *sum = (struct address_weight){ module, sample.elf_addr,
                                            sum->samples + is_first * in.count,
                                            sum->weight + is_first * sample.weight, is_inlined };
        }
    }
    for (struct map_entry entry = { 0 }; map_next(&sums, &entry);)
        vector_push(&out[*(const u64 *)entry.key], *(struct address_weight *)entry.value);
    for (size_t i = 0; i < count; i++)
        vector_sort(&out[i], compare_addresses);
}
