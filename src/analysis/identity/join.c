// Joins the rows that one build has for one function.
//
// Those that know most about themselves go first, and each leaves the keys under which a row that
// knows less can find it. A key that two functions have left leads to neither.
#include <string.h>

#include "analysis/identity/internal.h"
#include "base/scope.h"
#include "base/text.h"

enum key_kind {
    KEY_GLOBAL,    // The signature.
    KEY_EXACT,     // The place and the signature.
    KEY_PLACE,     // gcc gives the inlined copies of a static no signature.
    KEY_LINE,      // The file of a declaration may be unknown.
    KEY_SIGNATURE, // For a part without a source.
    KEY_ANY,
    KEY_KIND_COUNT,
};

struct key {
    u64 kind, edition, source, signature, position;
};

#define AMBIGUOUS UINT32_MAX

static struct key key_of(const struct entry *entry, enum key_kind kind)
{
    struct key key = { kind, .edition = entry->edition };
    if (kind == KEY_GLOBAL || kind == KEY_EXACT || kind == KEY_SIGNATURE)
        key.signature = text_hash(entry->signature);
    if (kind == KEY_EXACT || kind == KEY_PLACE)
        key.source = text_hash(entry->source);
    if (kind == KEY_EXACT || kind == KEY_PLACE || kind == KEY_LINE)
        key.position = (u64)entry->first_line << 32 | entry->variant;
    return key;
}

// A row that says nothing of itself counts as one too: it may be provisional, or from an older
// recorder.
static bool is_part(const struct entry *entry)
{
    return entry->flags & FUNCTION_PART || !(entry->flags & FUNCTION_GLOBAL || entry->first_line ||
                                             entry->variant || *entry->source);
}

static bool may_use(const struct entry *entry, enum key_kind kind)
{
    if (entry->flags & FUNCTION_GLOBAL)
        return kind == KEY_GLOBAL;
    switch (kind) {
    case KEY_EXACT:
        return true;
    case KEY_PLACE:
        return entry->first_line && !*entry->signature;
    case KEY_LINE:
        return entry->first_line && !*entry->signature && !*entry->source;
    case KEY_GLOBAL: // A clone of a global function is a static.
        return is_part(entry) && (*entry->source || entry->variant);
    case KEY_SIGNATURE:
        return is_part(entry) && !*entry->source && !entry->variant;
    default:
        return is_part(entry) && !*entry->source && !entry->variant && !*entry->signature;
    }
}

static u32 ignorance(const struct entry *entry)
{
    return is_part(entry) << 4 | !(entry->flags & FUNCTION_GLOBAL) << 3 | !*entry->signature << 2 |
           !*entry->source << 1 | !entry->first_line;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return compare_u64(ignorance(a), ignorance(b)) ?: compare_u64(b->side, a->side) ?: compare_u64(a->function, b->function);
}

static u32 find_member(const struct map *members, const struct entry *entry)
{
    static const enum key_kind order[] = { KEY_EXACT,  KEY_PLACE,     KEY_LINE,
                                           KEY_GLOBAL, KEY_SIGNATURE, KEY_ANY };
    for (size_t i = 0; i < array_count(order); i++) {
        struct key key = key_of(entry, order[i]);
        const u32 *member = may_use(entry, order[i]) ? map_find(members, &key) : NULL;
        if (member && *member != AMBIGUOUS)
            return *member;
    }
    return AMBIGUOUS;
}

void entries_join(struct entry *entries, size_t count)
{
    qsort(entries, count, sizeof(*entries), compare_entries);
    scoped(map_free) struct map members = map_of(struct key, u32);
    for (u32 i = 0; i < count; i++) {
        struct entry *entry = &entries[i];
        u32 found = find_member(&members, entry);
        entry->member = found == AMBIGUOUS ? i : found;
        enum key_kind first = entry->flags & FUNCTION_GLOBAL ? KEY_GLOBAL : KEY_EXACT;
        for (enum key_kind kind = first; kind < KEY_KIND_COUNT; kind++) {
            struct key key = key_of(entry, kind);
            bool added;
            u32 *member = map_insert(&members, &key, &added);
            if (added)
                *member = entry->member;
            else if (*member != entry->member && kind != KEY_EXACT)
                *member = AMBIGUOUS;
        }
    }
}
