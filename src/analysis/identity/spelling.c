// Spells the functions of one name apart: by module, signature, file, line and at last by number,
// each only where those before it have left two alike.
#include <string.h>

#include "analysis/identity/internal.h"
#include "base/scope.h"
#include "base/text.h"

enum trait { TRAIT_SIGNATURE, TRAIT_SOURCE, TRAIT_LINE, TRAIT_NUMBER };

void spelling_write(const char *name, enum function_kind kind, struct spelling spelling,
                    struct buffer *out)
{
    buffer_add_text(out, name);
    buffer_add_text(out, spelling.signature);
    if (spelling.number)
        buffer_printf(out, "#%u", spelling.number);
    if (kind == FUNCTION_KERNEL)
        buffer_add_text(out, "_[k]");
    bool has_place = *spelling.file || spelling.line;
    if (!*spelling.module && !has_place)
        return;
    buffer_add_text(out, " (");
    buffer_add_text(out, spelling.module);
    if (*spelling.module && has_place)
        buffer_add_text(out, ", ");
    buffer_add_text(out, spelling.file);
    if (spelling.line) {
        buffer_add_text(out, *spelling.file ? ":" : "line ");
        buffer_add_decimal(out, spelling.line, 0);
    }
    buffer_add_byte(out, ')');
}

static int compare_trait(const struct sibling *left, const struct sibling *right, enum trait trait)
{
    const struct function_identity *a = left->identity, *b = right->identity;
    switch (trait) {
    case TRAIT_SIGNATURE:
        return strcmp(a->signature, b->signature);
    case TRAIT_SOURCE:
        return strcmp(a->source, b->source);
    case TRAIT_LINE:
        return compare_u64(a->first_line, b->first_line);
    default:
        return compare_u64(a->variant, b->variant) ?: compare_u64(a->function, b->function);
    }
}

static int compare_siblings(const void *a, const void *b)
{
    int order = 0;
    for (enum trait trait = 0; trait <= TRAIT_NUMBER && !order; trait++)
        order = compare_trait(a, b, trait);
    return order;
}

static void spell_line(struct function_identity *identity)
{
    identity->spelling.line = identity->first_line;
    if (!*identity->spelling.file)
        identity->spelling.file = text_base_name(identity->source);
}

static void spell_sources(struct sibling *siblings, size_t count)
{
    scoped(memory_free) struct spelled_path *paths = alloc_zeroed(count, sizeof(*paths));
    for (size_t i = 0; i < count; i++) {
        const char *source = siblings[i].identity->source;
        paths[i] = (struct spelled_path){ source, text_base_name(source) };
    }
    paths_spell_apart(paths, count);
    for (size_t i = 0; i < count; i++)
        siblings[i].identity->spelling.file = paths[i].spelled;
}

// The siblings are in order, and alike in the traits before this one.
static void spell_from(struct sibling *siblings, size_t count, enum trait trait)
{
    if (count < 2)
        return;
    bool differ = trait == TRAIT_NUMBER || compare_trait(siblings, &siblings[count - 1], trait);
    if (differ && trait == TRAIT_SOURCE)
        spell_sources(siblings, count);
    for (size_t i = 0; i < count && differ; i++) {
        struct function_identity *identity = siblings[i].identity;
        if (trait == TRAIT_NUMBER)
            identity->spelling.number = (u32)i + 1;
        else if (trait == TRAIT_SIGNATURE)
            identity->spelling.signature = identity->signature;
        else if (trait == TRAIT_LINE)
            spell_line(identity);
    }
    for (size_t first = 0, end = 0; first < count && trait != TRAIT_NUMBER; first = end) {
        while (end < count && !compare_trait(&siblings[first], &siblings[end], trait))
            end++;
        spell_from(siblings + first, end - first, trait + 1);
    }
}

static void spell_cell(struct sibling *siblings, size_t count)
{
    qsort(siblings, count, sizeof(*siblings), compare_siblings);
    spell_from(siblings, count, TRAIT_SIGNATURE);
    // An overload that was only ever inlined may have no signature, and would read as all of them.
    for (size_t i = 0; i < count && count > 1; i++) {
        const struct spelling *spelling = &siblings[i].identity->spelling;
        if (!*spelling->signature && !*spelling->file && !spelling->number)
            spell_line(siblings[i].identity);
    }
}

static bool is_loader(const struct home *home)
{
    const char *name = text_base_name(home->path);
    return text_starts_with(name, "ld-") && strstr(name, ".so");
}

// A program's own functions keep their names. So do a library's beside the dynamic loader's private
// copies, or the name of `malloc` would depend on whether a sample fell into the start-up. The
// loader's `_start` is where each program begins, and is spelled as the program's is.
static void spell_modules(struct sibling *siblings, size_t count, bool programs_differ)
{
    scoped(memory_free) struct spelled_path *paths = alloc_zeroed(count, sizeof(*paths));
    size_t programs = 0, libraries = 0;
    for (size_t i = 0; i < count; i++) {
        const struct home *home = siblings[i].home;
        paths[i] = (struct spelled_path){ home->path, text_base_name(home->path) };
        if (!i || siblings[i].cell != siblings[i - 1].cell) {
            programs += home->is_program;
            libraries += !home->is_program && !is_loader(home);
        }
    }
    paths_spell_apart(paths, count);
    for (size_t i = 0; i < count; i++) {
        const struct home *home = siblings[i].home;
        bool root_tells = programs_differ && !strchr(paths[i].spelled, '/');
        bool is_plain = home->is_program ? programs == 1 || root_tells
                                         : !programs && libraries == 1 && !is_loader(home);
        is_plain |= is_loader(home) && text_equal(siblings[i].identity->name, "_start");
        siblings[i].identity->spelling.module = is_plain ? "" : paths[i].spelled;
    }
}

void siblings_spell(struct sibling *siblings, size_t count, bool programs_differ)
{
    if (siblings->cell != siblings[count - 1].cell)
        spell_modules(siblings, count, programs_differ);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && siblings[end].cell == siblings[first].cell)
            end++;
        spell_cell(siblings + first, end - first);
    }
}

// A managed function is spelled with its file, which its title needs only if it has a namesake.
void identities_entitle(struct identities *identities)
{
    struct function_identity *first = identities->items.items + 1;
    struct function_identity *end = identities->items.items + identities->items.count;
    scoped(map_free) struct map users = map_of(u64, u32); // Of the names of managed functions.
    for (const struct function_identity *at = first; at < end; at++) {
        if (at->kind == FUNCTION_MANAGED)
            map_insert(&users, &(u64){ text_hash(at->name) }, NULL);
    }
    for (const struct function_identity *at = first; at < end && users.count; at++) {
        u32 *count = map_find(&users, &(u64){ text_hash(at->name) });
        if (count)
            *count += at->kind != FUNCTION_KERNEL;
    }

    scoped(buffer_free) struct buffer title = { 0 };
    for (struct function_identity *at = first; at < end; at++) {
        title.count = 0;
        if (at->kind != FUNCTION_MANAGED ||
            *(u32 *)map_insert(&users, &(u64){ text_hash(at->name) }, NULL) > 1)
            spelling_write(at->name, FUNCTION_NATIVE, at->spelling, &title);
        at->title = title.count > strlen(at->name)
                        ? arena_text(&identities->titles, buffer_text(&title), title.count)
                        : at->name;
    }
}
