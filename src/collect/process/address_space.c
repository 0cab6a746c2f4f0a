#include "collect/process/address_space.h"

#include <string.h>

// The index of the first current mapping that ends after `address`.
static size_t first_ending_after(const mapping_vector *current, u64 address)
{
    size_t low = 0;
    for (size_t high = current->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (current->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct mapping part_of(struct mapping mapping, u64 start, u64 end)
{
    mapping.start = max_u64(mapping.start, start);
    mapping.end = min_u64(mapping.end, end);
    module_share(mapping.module);
    return mapping;
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
    return a->module == b->module && a->bias == b->bias && a->is_shared == b->is_shared;
}

bool address_space_add(struct address_space *space, struct mapping mapping, u64 time_ns)
{
    mapping_vector *current = &space->current;
    size_t first = first_ending_after(current, mapping.start ? mapping.start - 1 : 0);
    size_t end = first;
    size_t replaced_count = space->replaced.count;
    struct mapping before = { 0 };
    struct mapping after = { 0 };
    struct mapping merged = mapping;

    // Takes out all that overlaps or touches the new mapping, and keeps what lies outside it.
    for (; end < current->count && current->items[end].start <= mapping.end; end++) {
        struct mapping old = current->items[end];
        if (same_code(&old, &mapping)) {
            merged.start = min_u64(merged.start, old.start);
            merged.end = max_u64(merged.end, old.end);
        } else {
            if (old.start < mapping.start)
                before = part_of(old, old.start, mapping.start);
            if (old.end > mapping.end)
                after = part_of(old, mapping.end, old.end);
            if (old.start < mapping.end && old.end > mapping.start) {
                vector_push(&space->replaced, part_of(old, mapping.start, mapping.end));
                vector_last(&space->replaced).until_ns = time_ns;
            }
        }
        module_release(old.module, time_ns);
    }

    size_t added = 1 + !!before.end + !!after.end;
    size_t tail = current->count - end;
    vector_reserve(current, first + added + tail);
    memmove(current->items + first + added, current->items + end, tail * sizeof(mapping));
    current->count = first + added + tail;
    if (before.end)
        current->items[first++] = before;
    current->items[first++] = merged;
    if (after.end)
        current->items[first] = after;
    return space->replaced.count > replaced_count;
}

const struct mapping *address_space_find(const struct address_space *space, u64 address,
                                         u64 time_ns)
{
    const struct mapping *found = NULL;
    for (size_t i = space->replaced.count; i-- && space->replaced.items[i].until_ns > time_ns;) {
        const struct mapping *old = &space->replaced.items[i];
        if (address >= old->start && address < old->end)
            found = old;
    }
    if (found)
        return found;
    size_t index = first_ending_after(&space->current, address);
    if (index == space->current.count || space->current.items[index].start > address)
        return NULL;
    return &space->current.items[index];
}

const struct mapping *address_space_next(const struct address_space *space, u64 address)
{
    size_t index = first_ending_after(&space->current, address);
    return index < space->current.count ? &space->current.items[index] : NULL;
}

static void copy_mappings(mapping_vector *to, const mapping_vector *from)
{
    for (size_t i = 0; i < from->count; i++)
        vector_push(to, part_of(from->items[i], 0, UINT64_MAX));
}

void address_space_copy(struct address_space *space, const struct address_space *parent)
{
    copy_mappings(&space->current, &parent->current);
    copy_mappings(&space->replaced, &parent->replaced);
}

bool address_space_keep(struct address_space *space, const bool *is_mapped, u64 time_ns)
{
    size_t count = space->current.count;
    space->current.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct mapping mapping = space->current.items[i];
        if (is_mapped[i]) {
            space->current.items[space->current.count++] = mapping;
        } else {
            mapping.until_ns = time_ns;
            vector_push(&space->replaced, mapping);
        }
    }
    return space->current.count < count;
}

void address_space_forget(struct address_space *space, u64 before_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < space->replaced.count; i++) {
        struct mapping old = space->replaced.items[i];
        if (old.until_ns < before_ns)
            module_release(old.module, old.until_ns);
        else
            space->replaced.items[kept++] = old;
    }
    space->replaced.count = kept;
}

void address_space_free(struct address_space *space, u64 time_ns)
{
    address_space_forget(space, UINT64_MAX);
    for (size_t i = 0; i < space->current.count; i++)
        module_release(space->current.items[i].module, time_ns);
    vector_free(&space->current);
    vector_free(&space->replaced);
}
