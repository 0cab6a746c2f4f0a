// The modules and source files that functions are in.
#include <string.h>

#include "analysis/diff_pairing.h"
#include "analysis/identity/internal.h"
#include "base/scope.h"
#include "base/text.h"

struct finder {
    home_vector *homes;
    struct interner *texts;
    struct map
        by_id; // Side, whether it is a source file, and the id of the file or the module -> home.
    struct map
        by_text; // Side, whether it is a source file, and hashes of a path and a build ID -> home.
    struct map programs; // Side and the id of a path.
};

// One library is at several paths where containers have it, or each release a copy.
static u32 add_home(struct finder *finder, struct home home, const char *build_id)
{
    u64 by_path[] = { home.side, home.is_source, text_hash(home.path), 0 };
    u64 by_build[] = { home.side, 0, text_hash(text_base_name(home.path)),
                       text_hash(build_id) | 1 };
    const u32 *known = map_find(&finder->by_text, by_path) ?: map_find(&finder->by_text, by_build);
    u32 index = known ? *known : (u32)finder->homes->count;
    if (!known) {
        home.shared = index;
        vector_push(finder->homes, home);
    }
    finder->homes->items[index].is_program |= home.is_program;
    *(u32 *)map_insert(&finder->by_text, by_path, NULL) = index;
    if (*build_id)
        *(u32 *)map_insert(&finder->by_text, by_build, NULL) = index;
    return index;
}

static u32 home_of(struct finder *finder, const struct tables *tables, const struct entry *entry,
                   bool full_filenames)
{
    const struct function_row *row = &tables->functions.items[entry->function];
    bool is_source = row->kind == FUNCTION_MANAGED;
    u32 id = is_source ? row->file : row->module;
    u32 *known = map_insert(&finder->by_id, (u32[]){ entry->side, is_source, id }, NULL);
    if (!id || *known)
        return *known;

    struct module_row module = tables->modules.items[is_source ? 0 : id];
    const char *path = tables_text(tables, is_source ? id : module.path);
    struct home home = {
        .path = path_tidy(path, finder->texts),
        .spelled = text_base_name(path),
        .side = entry->side,
        .is_source = is_source,
        .is_program = text_equal(path, "[kernel]") ||
                      map_find(&finder->programs, (u32[]){ entry->side, module.path }),
    };
    if (is_source)
        home.spelled =
            full_filenames || !row->short_file ? path : tables_text(tables, row->short_file);
    return *known = add_home(finder, home, tables_text(tables, module.build_id));
}

static int compare_traits(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return compare_u64(a->trait, b->trait);
}

// The later of two files stands for both, and is spelled by its base name if it has moved.
static void share_paired(struct home *homes, const struct candidate *files, size_t count)
{
    scoped(memory_free) u32 *later = alloc_zeroed(count, sizeof(u32)); // By group.
    for (size_t i = 0; i < count; i++) {
        if (files[i].version)
            later[files[i].group] = files[i].index;
    }
    for (size_t i = 0; i < count; i++) {
        struct home *home = &homes[files[i].index];
        home->shared = later[files[i].group] ?: files[i].index;
        if (!text_equal(home->spelled, homes[home->shared].spelled))
            homes[home->shared].spelled = text_base_name(home->path);
    }
}

static void pair_source_files(home_vector *homes)
{
    scoped(vector_release) vector(struct candidate) files = { 0 };
    for (u32 i = 1; i < homes->count; i++) {
        const struct home *home = &homes->items[i];
        if (home->is_source)
            vector_push(&files,
                        (struct candidate){ home->side, "", home->path, .index = i,
                                            .trait = text_hash(text_base_name(home->path)) });
    }
    vector_sort(&files, compare_traits);
    for (size_t first = 0, end = 0; first < files.count; first = end) {
        while (end < files.count && files.items[end].trait == files.items[first].trait)
            end++;
        pair_up(files.items + first, end - first, LEFTOVERS_APART);
        share_paired(homes->items, files.items + first, end - first);
    }
}

static void spell_apart(home_vector *homes)
{
    scoped(memory_free) struct spelled_path *paths = alloc_zeroed(homes->count, sizeof(*paths));
    size_t count = 0;
    for (u32 i = 1; i < homes->count; i++) {
        if (homes->items[i].shared == i)
            paths[count++] = (struct spelled_path){ homes->items[i].path, homes->items[i].spelled };
    }
    paths_spell_apart(paths, count);
    for (u32 i = (u32)homes->count; --i;) {
        if (homes->items[i].shared == i)
            homes->items[i].spelled = paths[--count].spelled;
    }
}

static void add_programs(struct finder *finder, const struct recording *recording, u32 side)
{
    for (size_t i = 1; i < recording->processes.count; i++) {
        if (recording->processes.items[i].program)
            map_insert(&finder->programs, (u32[]){ side, recording->processes.items[i].program },
                       NULL);
    }
}

void homes_find(home_vector *homes, entry_vector *entries, const struct identity_input *inputs,
                bool full_filenames, struct interner *texts)
{
    struct finder finder = { homes, texts, map_of(u32[3], u32), map_of(u64[4], u32),
                             map_of(u32[2], bool) };
    vector_push(homes, (struct home){ .path = "", .spelled = "" });
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *entry = &entries->items[i];
        const struct recording *recording = inputs[entry->side].recording;
        if (!i || entry->side != entry[-1].side)
            add_programs(&finder, recording, entry->side);
        entry->home = home_of(&finder, &recording->tables, entry, full_filenames);
    }
    if (entries->count && vector_last(entries).side)
        pair_source_files(homes);
    spell_apart(homes);
    map_free(&finder.by_id);
    map_free(&finder.by_text);
    map_free(&finder.programs);
}
