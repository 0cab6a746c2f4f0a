// The tables of the viewer's page. Row 0 of each means "none", and is not written.
#include "analysis/heap/sites.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/common/categories.h"
#include "export/encode/packed_ints.h"
#include "export/html/page.h"

// Numbers ids from 1 in order of first use.
struct numbering {
    u32_vector by_id;
    u32_vector ids;
};

static u32 number_of(struct numbering *numbering, u32 id)
{
    if (id >= numbering->by_id.count)
        vector_resize(&numbering->by_id, (size_t)id + 1);
    if (id && !numbering->by_id.items[id]) {
        vector_push(&numbering->ids, id);
        numbering->by_id.items[id] = (u32)numbering->ids.count;
    }
    return numbering->by_id.items[id];
}

static void numbering_free(struct numbering *numbering)
{
    vector_free(&numbering->by_id);
    vector_free(&numbering->ids);
}

// Each stack's share of each series, with its callees, in billionths; and 1 more if it is used.
static u64 *stack_weights(const struct page *page)
{
    const struct tables *tables = page->profile->tables;
    u64 *weights = alloc_zeroed(tables->stacks.count, sizeof(u64));
    for (size_t series = 0; series < page->series_count; series++) {
        const struct profile *profile = page->series[series];
        for (size_t i = 0; i < profile->totals.count; i++) {
            struct stack_total total = profile->totals.items[i];
            double whole = (double)max_u64(1, max_u64(total.weight, profile->counts.weight));
            weights[total.stack] += (u64)(1e9 * (double)total.weight / whole) + 1;
        }
    }
    for (size_t id = tables->stacks.count - 1; id > 0; id--)
        weights[tables->stacks.items[id].parent] += weights[id];
    return weights;
}

static u32 *write_stacks(struct json *json, const struct tables *tables, const u64 *weights,
                         struct numbering *frames)
{
    u32 *numbers = alloc_zeroed(tables->stacks.count, sizeof(u32));
    u32 count = 0;
    struct packed packed = packed_begin(json, "stacks");
    for (size_t id = 1; id < tables->stacks.count; id++) {
        if (!weights[id])
            continue;
        numbers[id] = ++count;
        packed_add(&packed, count - numbers[tables->stacks.items[id].parent]);
        packed_add(&packed, number_of(frames, tables->stacks.items[id].frame));
    }
    packed_end(&packed);
    json_put_uint(json, "stackCount", count);
    return numbers;
}

// Where a function lives, in short: its source file if it is managed, or the name of its module.
static const char *function_place(const struct profile *profile, function_id id)
{
    const struct tables *tables = profile->tables;
    struct function_row function = tables->functions.items[id];
    if (function.kind == FUNCTION_MANAGED)
        return profile_function_module(profile, id);
    if (function.file)
        return tables_text(tables, function.file);
    const char *module = tables_text(tables, tables->modules.items[function.module].path);
    return profile->selection.full_filenames || !*module ? module
                                                         : profile_module_label(profile, id);
}

static void write_categories(struct json *json, const struct tables *tables,
                             const struct categories *categories)
{
    json_key(json, "categories");
    json_begin_array(json);
    for (size_t i = 0; i < categories->list.count; i++) {
        const struct category *category = &categories->list.items[i];
        json_begin_object(json);
        json_put_text(json, "kind",
                      function_kind_text(tables, (struct function_row){ .kind = category->kind }));
        json_put_text(json, "language", category->language.title);
        json_put_uint(json, "colour", category->colour);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_origin(struct json *json, const struct profile *profile, function_id id)
{
    struct function_identity identity = profile_identity(profile, id);
    if (identity.kind != FUNCTION_MANAGED && *identity.source)
        html_put_name(json, "file",
                      profile->selection.full_filenames ? identity.source
                                                        : text_base_name(identity.source));
    const struct origins *origins = profile_origins(profile);
    u32 package = origins_get(origins, id).package;
    if (package && identity.kind == FUNCTION_MANAGED)
        html_put_name(json, "package", interner_text(&origins->packages, package));
}

// What the page's transforms go by, as viewer/transform.js names the bits. Plumbing and import
// machinery that are still there after a selection have been left there on purpose.
static u32 frame_traits(const struct profile *profile, struct frame_row frame, bool has_all)
{
    struct function_row function = profile->tables->functions.items[frame.function];
    return (frame.flags & FRAME_INLINED ? 1 : 0) |
           (profile_shows_as_own(profile, frame.function) ? 2 : 0) |
           (has_all && function.flags & FUNCTION_PLUMBING ? 4 : 0) |
           (has_all && language_is_importer(profile->tables, function) ? 8 : 0);
}

static void write_functions(struct json *json, const struct profile *profile, const u32_vector *ids)
{
    scoped(categories_free) struct categories categories;
    categories_build(&categories, profile->tables);
    write_categories(json, profile->tables, &categories);

    json_key(json, "functions");
    json_begin_array(json);
    for (size_t i = 0; i < ids->count; i++) {
        struct function_row function = profile->tables->functions.items[ids->items[i]];
        json_begin_object(json);
        const char *name = profile_function_heading(profile, ids->items[i]);
        html_put_name(json, "name", name);
        if (!text_equal(name, tables_text(profile->tables, function.name)))
            html_put_name(json, "plain", tables_text(profile->tables, function.name));
        html_put_name(json, "place", function_place(profile, ids->items[i]));
        json_put_uint(json, "category", categories_find(&categories, function));
        write_origin(json, profile, ids->items[i]);
        if (function.first_line)
            json_put_uint(json, "line", function.first_line);
        json_end_object(json);
    }
    json_end_array(json);
}

// For each frame, whether it is the site of an allocation: 1 in a stack without managed frames, and
// 2 in one with them.
static void write_sites(struct json *json, const struct profile *profile, const u32_vector *frames)
{
    scoped(allocation_sites_free) struct allocation_sites sites = { 0 };
    struct packed packed = packed_begin(json, "sites");
    for (size_t i = 0; profile->recording->heap_types[HEAP_LIVE] && i < frames->count; i++)
        packed_add(&packed,
                   allocation_sites_has(&sites, profile->tables, frames->items[i], false) +
                       2U * allocation_sites_has(&sites, profile->tables, frames->items[i], true));
    packed_end(&packed);
}

u32 *html_write_tables(struct json *json, const struct page *page)
{
    const struct profile *profile = page->profile;
    const struct tables *tables = profile->tables;
    scoped(memory_free) u64 *weights = stack_weights(page);
    scoped(numbering_free) struct numbering frames = { 0 };
    scoped(numbering_free) struct numbering functions = { 0 };
    u32 *stack_numbers = write_stacks(json, tables, weights, &frames);
    scoped(memory_free) u32 *file_numbers = html_write_files(json, page, weights);

    struct packed packed = packed_begin(json, "frames");
    for (size_t i = 0; i < frames.ids.count; i++) {
        struct frame_row frame = tables->frames.items[frames.ids.items[i]];
        packed_add(&packed,
                   number_of(&functions, profile_identity(profile, frame.function).function));
        packed_add(&packed, frame.line ? file_numbers[frame.file] : 0);
        packed_add(&packed, frame.line);
        packed_add(&packed, frame_traits(profile, frame, page->has_all_frames));
    }
    packed_end(&packed);
    json_put_uint(json, "frameCount", frames.ids.count);
    write_sites(json, profile, &frames.ids);

    write_functions(json, profile, &functions.ids);
    return stack_numbers;
}
