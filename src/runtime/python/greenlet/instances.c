#include "runtime/python/greenlet/instances.h"

#include "base/scope.h"
#include "walk/types.h"

enum { HEAD_WORDS = 3, SEARCH_BYTES = 16 << 10, MAX_BASES = 32 };
enum {
    MAX_OBJECTS = 8 << 20,
    TAIL_OBJECTS = 1024,  // How many are remembered of each walk.
    SAME_IN_A_ROW = 32,   // After that many that are as they were, so is the rest.
    YOUNG_OBJECTS = 8192, // That many of the youngest are always read: their addresses recur.
    TRAIL = 64,
    MAX_RETRIES = 256,
};

// The header that lies before an object, and the object's start. The low bits of both links are
// flags.
struct gc_node {
    u64 next, previous;
    u64 references, type;
};

enum { LINK_FLAGS = 3, IS_BEING_COLLECTED = 2, GC_HEADER_BYTES = 16 };

static bool read_node(const struct python_heap *heap, u64 address, struct gc_node *out)
{
    if (!address || !memory_read(heap->memory, address, out, sizeof(*out)) ||
        out->previous & IS_BEING_COLLECTED)
        return false;
    out->next &= ~(u64)LINK_FLAGS;
    out->previous &= ~(u64)LINK_FLAGS;
    return out->next;
}

static bool is_head(const struct python_heap *heap, u64 address)
{
    struct gc_node head, first;
    return read_node(heap, address, &head) && read_node(heap, head.next, &first) &&
           first.previous == address;
}

// Their place differs between patch releases, but three heads in a row are like nothing else there.
// The youngest list changes too fast to be checked. Debian's 3.13 aligns them to only 4 bytes.
bool instance_search_begin(struct instance_search *search, const struct python_heap *heap, u64 type,
                           const u64 regions[2])
{
    const u64 stride = HEAD_WORDS * sizeof(u64);
    for (u32 region = 0; region < 2; region++) {
        for (u64 at = regions[region]; at && at < regions[region] + SEARCH_BYTES; at += 4) {
            if (!is_head(heap, at) || !is_head(heap, at + stride) ||
                !is_head(heap, at + 2 * stride))
                continue;
            // Up to 3.13 a pointer to the first stands before the last.
            u64 last = at + 3 * stride, pointer = last + last % 8;
            last = python_read_field(heap, pointer, 0) == at ? pointer + 8 : last;
            if (!is_head(heap, last))
                continue;
            *search = (struct instance_search){
                .type = type,
                .heads = { at, at + stride, at + 2 * stride, last },
                .known = map_of(u64, bool),
                .subtypes = map_of(u64, bool),
            };
            for (u32 i = 0; i < GC_LIST_LIMIT; i++)
                search->tails[i] = map_of(u64, bool);
            return true;
        }
    }
    return false;
}

static bool is_subtype(struct instance_search *search, const struct python_heap *heap, u64 type)
{
    bool added;
    bool *known = map_insert(&search->subtypes, &type, &added);
    for (u32 i = 0; added && type && !*known && i < MAX_BASES; i++) {
        *known = type == search->type;
        type = python_read_field(heap, type, heap->row->inside.type_base);
    }
    return *known;
}

static bool is_any_head(const struct instance_search *search, u64 address)
{
    for (u32 i = 0; i < GC_LIST_LIMIT; i++) {
        if (search->heads[i] == address)
            return true;
    }
    return false;
}

// A walk towards the head of a list, and the last nodes that it has passed.
struct sweep {
    const struct python_heap *cached, *present;
    u64 address;
    struct gc_node node; // What is there.
    u64 trail[TRAIL];
    u64 count;
    u32 retries;
};

static bool step_back(struct sweep *sweep, const struct python_heap *heap)
{
    u64 from = sweep->address;
    sweep->address = sweep->node.previous;
    return read_node(heap, sweep->address, &sweep->node) && sweep->node.next == from;
}

// An object may be freed at any moment. The walk then goes on from the last that is still there.
static bool advance(struct sweep *sweep)
{
    sweep->trail[sweep->count % TRAIL] = sweep->address;
    bool has_moved = sweep->count && step_back(sweep, sweep->cached);
    for (u64 back = 0; !has_moved && back < TRAIL && sweep->retries++ < MAX_RETRIES; back++) {
        sweep->address = sweep->trail[(sweep->count - min_u64(back, sweep->count)) % TRAIL];
        has_moved = read_node(sweep->present, sweep->address, &sweep->node) &&
                    step_back(sweep, sweep->present);
    }
    return has_moved && ++sweep->count < MAX_OBJECTS;
}

static void sweep_list(struct instance_search *search, struct sweep *sweep, u32 list)
{
    struct map *tail = &search->tails[list];
    scoped(vector_release) u64_vector links = { 0 };
    sweep->address = search->heads[list];
    for (u32 same = 0; same < SAME_IN_A_ROW;) {
        if (!advance(sweep))
            return;
        if (sweep->address == search->heads[list])
            break;
        if (is_any_head(search, sweep->address)) // A collection has joined two lists.
            return;
        u64 object = sweep->address + GC_HEADER_BYTES;
        bool added = false;
        if (is_subtype(search, sweep->cached, sweep->node.type))
            map_insert(&search->known, &object, &added);
        if (added)
            vector_push(&search->instances, object);
        if (!list && sweep->count <= YOUNG_OBJECTS)
            continue;
        u64 link = hash_word(hash_word(hash_word(0, object), sweep->node.next), sweep->node.type);
        same = map_find(tail, &link) ? same + 1 : 0;
        if (!same && links.count < TAIL_OBJECTS)
            vector_push(&links, link);
    }
    if (tail->count + links.count > 4 * (size_t)TAIL_OBJECTS)
        map_free(tail);
    for (size_t i = 0; i < links.count; i++)
        map_insert(tail, &links.items[i], NULL);
}

u64 instance_search_update(struct instance_search *search, const struct python_heap *cached,
                           const struct python_heap *present)
{
    size_t kept = 0;
    for (size_t i = 0; i < search->instances.count; i++) {
        if (search->instances.items[i])
            search->instances.items[kept++] = search->instances.items[i];
    }
    search->instances.count = kept;
    map_free(&search->subtypes);
    u64 count = 0;
    // From the youngest on, so that what a collection moves meanwhile is still to come.
    for (u32 list = 0; list < GC_LIST_LIMIT; list++) {
        struct sweep sweep = { .cached = cached, .present = present };
        sweep_list(search, &sweep, list);
        count += sweep.count;
    }
    return count;
}

bool instance_search_check(struct instance_search *search, const struct python_heap *heap,
                           size_t index)
{
    u64 *object = &search->instances.items[index];
    struct gc_node node;
    if (memory_read(heap->memory, *object - GC_HEADER_BYTES, &node, sizeof(node)) && node.next &&
        is_subtype(search, heap, node.type))
        return true;
    map_remove(&search->known, object);
    *object = 0;
    return false;
}

void instance_search_free(struct instance_search *search)
{
    for (u32 i = 0; i < GC_LIST_LIMIT; i++)
        map_free(&search->tails[i]);
    map_free(&search->known);
    map_free(&search->subtypes);
    vector_free(&search->instances);
}
