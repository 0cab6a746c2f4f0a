#include "analysis/diff_pairing.h"

#include <string.h>

#include "analysis/identity/paths.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"
#include "base/vector.h"

enum { PATH_DEPTH_MAX = 16 };

enum step {
    BY_SIGNATURE,
    BY_STEM,
    BY_BASE_NAME, // And then by one more folder at each step.
    BY_SHIFT = BY_BASE_NAME + PATH_DEPTH_MAX,
    BY_COLUMN,
    BY_LINE,
    BY_ORDER,
};

struct pairing {
    enum leftovers leftovers;
    u32 group_count;
};

struct run {
    struct candidate *items;
    size_t count;
};

static int compare_places(const struct candidate *a, const struct candidate *b)
{
    return compare_u64(a->line, b->line) ?: compare_u64(a->variant, b->variant);
}

static int compare_versions(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return compare_u64(a->version, b->version) ?: compare_places(a, b) ?: compare_u64(a->index, b->index);
}

static int compare_traits(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return compare_u64(a->trait, b->trait) ?: compare_versions(a, b);
}

// Of a run that is in order of version.
static size_t count_versions(struct run run)
{
    size_t versions = 0;
    for (size_t i = 0; i < run.count; i++)
        versions += !i || run.items[i].version != run.items[i - 1].version;
    return versions;
}

// A library's name without its version: "libssl" of "libssl.so.3" or "libssl-1.1.so".
static size_t stem_size(const char *name)
{
    size_t size = 0;
    while (name[size] && name[size] != '.' &&
           !(name[size] == '-' && name[size + 1] >= '0' && name[size + 1] <= '9'))
        size++;
    return size;
}

static u64 trait_of(const struct candidate *candidate, enum step step)
{
    if (step == BY_COLUMN) // Without a line, a variant is a number that a rebuild changes.
        return candidate->line ? candidate->variant : 0;
    if (step == BY_LINE)
        return candidate->line;
    if (step == BY_SIGNATURE)
        return text_hash(candidate->signature);
    const char *tail = path_tail(candidate->path, step == BY_STEM ? 1 : step - BY_STEM);
    return hash_bytes(tail, step == BY_STEM ? stem_size(tail) : strlen(tail));
}

// Gives the n-th of each version one group, if each has as many and their order is known. With
// `as_block`, their columns and the distances between them must have stayed too.
static bool pair_in_order(struct pairing *pairing, struct run run, size_t versions, bool as_block)
{
    size_t each = run.count / versions;
    if (run.count % versions)
        return false;
    for (size_t i = 0; i < run.count; i++) {
        const struct candidate *at = &run.items[i], *model = &run.items[i % each];
        bool follows = i && at->version == at[-1].version;
        if (follows != (i % each != 0) || (follows && !compare_places(at, at - 1)))
            return false;
        if (as_block && trait_of(at, BY_COLUMN) != trait_of(model, BY_COLUMN))
            return false;
        if (follows && as_block && at->line - at[-1].line != model->line - model[-1].line)
            return false;
    }
    for (size_t i = 0; i < run.count; i++)
        run.items[i].group = pairing->group_count + (u32)(i % each);
    pairing->group_count += each;
    return true;
}

// Whether one line has different ranks in two versions.
static bool lines_cross(struct run run)
{
    scoped(map_free) struct map ranks = map_of(u32[2], u32);
    for (u32 i = 0, rank = 0; i < run.count; i++) {
        const struct candidate *at = &run.items[i];
        rank = i && at->version == at[-1].version ? rank + 1 : 1;
        u32 *known = map_insert(&ranks, (u32[]){ at->line, at->variant }, NULL);
        if (at->line && *known && *known != rank)
            return true;
        *known = rank;
    }
    return false;
}

static void make_groups(struct pairing *pairing, struct run run, bool together)
{
    for (size_t i = 0; i < run.count; i++)
        run.items[i].group = together ? pairing->group_count : pairing->group_count++;
    pairing->group_count += together;
}

static struct run part_at(struct run run, size_t first)
{
    size_t end = first;
    while (end < run.count && run.items[end].trait == run.items[first].trait)
        end++;
    return (struct run){ run.items + first, end - first };
}

static void resolve(struct pairing *pairing, struct run run, enum step step);

static void divide(struct pairing *pairing, struct run run, size_t versions, enum step step)
{
    for (size_t i = 0; i < run.count; i++)
        run.items[i].trait = trait_of(&run.items[i], step);
    qsort(run.items, run.count, sizeof(*run.items), compare_traits);
    size_t kinds = 0;
    for (size_t i = 0; i < run.count; i += part_at(run, i).count)
        kinds += count_versions(part_at(run, i));
    // A trait that differs only between versions, as the folder of a build does, says nothing.
    if (kinds == versions) {
        resolve(pairing, run, step + 1);
        return;
    }

    size_t single = 0; // Those without a partner gather at the front.
    for (size_t i = 0; i < run.count;) {
        struct run part = part_at(run, i);
        bool has_partners = count_versions(part) > 1;
        if (has_partners)
            resolve(pairing, part, step + 1);
        for (size_t j = 0; j < part.count && !has_partners; j++) {
            struct candidate moved = part.items[j];
            part.items[j] = run.items[single];
            run.items[single++] = moved;
        }
        i += part.count;
    }
    if (single)
        resolve(pairing, (struct run){ run.items, single }, step + 1);
}

static void resolve(struct pairing *pairing, struct run run, enum step step)
{
    qsort(run.items, run.count, sizeof(*run.items), compare_versions);
    size_t versions = count_versions(run);
    if (versions <= 1 || versions == run.count) {
        make_groups(pairing, run, versions > 1);
    } else if (step == BY_SHIFT) {
        if (!pair_in_order(pairing, run, versions, true))
            resolve(pairing, run, step + 1);
    } else if (step == BY_ORDER) {
        if (!pair_in_order(pairing, run, versions, false))
            make_groups(pairing, run, pairing->leftovers == LEFTOVERS_TOGETHER);
    } else if (step != BY_LINE || lines_cross(run) ||
               !pair_in_order(pairing, run, versions, false)) {
        divide(pairing, run, versions, step);
    }
}

u32 pair_up(struct candidate *candidates, size_t count, enum leftovers leftovers)
{
    struct pairing pairing = { leftovers, 0 };
    if (count)
        resolve(&pairing, (struct run){ candidates, count }, BY_SIGNATURE);
    return pairing.group_count;
}
