// The tables of the viewer's page. Row 0 of each means "none", and is not written.
#include "base/scope.h"
#include "base/text.h"
#include "export/html.h"
#include "export/packed.h"
#include "export/source_file.h"

enum { SOURCES_MAX_SIZE = 16 << 20, SOURCES_MAX_TRIED = 10000 };

// Numbers ids from 1 in order of first use.
struct numbering {
    u32_vector by_id;
    u32_vector ids;
};

struct file_use {
    string_id path;
    process_id process; // One that ran its code.
    u32 last_line;
    u64 weight_ns;
};

typedef vector(struct file_use) file_uses;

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

// The time in each stack and its callees, plus 1 for any that is used at all.
static u64 *stack_weights(const struct profile *profile)
{
    const struct tables *tables = profile->tables;
    u64 *weights = memory_zeroed(tables->stacks.count, sizeof(u64));
    for (size_t i = 0; i < profile->totals.count; i++)
        weights[profile->totals.items[i].stack] += profile->totals.items[i].weight_ns + 1;
    for (size_t id = tables->stacks.count - 1; id > 0; id--)
        weights[tables->stacks.items[id].parent] += weights[id];
    return weights;
}

static u32 *write_stacks(struct json *json, const struct tables *tables, const u64 *weights,
                         struct numbering *frames)
{
    u32 *numbers = memory_zeroed(tables->stacks.count, sizeof(u32));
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

static int compare_weights(const void *a, const void *b)
{
    const struct file_use *left = a, *right = b;
    int order = compare_u64(right->weight_ns, left->weight_ns);
    return order ? order : compare_u64(left->path, right->path);
}

// For each stack in use, a process that it is of. The caller frees them.
static process_id *stack_processes(const struct profile *profile)
{
    const struct tables *tables = profile->tables;
    process_id *processes = memory_zeroed(tables->stacks.count, sizeof(process_id));
    for (size_t i = 0; i < profile->totals.count; i++) {
        struct stack_total total = profile->totals.items[i];
        process_id process = profile->recording->threads.items[total.thread].process;
        for (stack_id id = total.stack; id && !processes[id]; id = tables->stacks.items[id].parent)
            processes[id] = process;
    }
    return processes;
}

// The files of the lines in use, with the busiest first: they get the room for source.
static void find_files(const struct profile *profile, const u64 *weights, file_uses *out)
{
    const struct tables *tables = profile->tables;
    scoped(memory_free) process_id *processes = stack_processes(profile);
    scoped(numbering_free) struct numbering paths = { 0 };
    for (size_t id = 1; id < tables->stacks.count; id++) {
        struct frame_row frame = tables->frames.items[tables->stacks.items[id].frame];
        if (!weights[id] || !frame.file || !frame.line)
            continue;
        u32 number = number_of(&paths, frame.file);
        vector_resize(out, paths.ids.count);
        struct file_use *use = &out->items[number - 1];
        use->path = frame.file;
        use->process = use->process ?: processes[id];
        use->last_line = (u32)max_u64(use->last_line, frame.line);
        use->weight_ns += weights[id];
    }
    vector_sort(out, compare_weights);
}

// Returns why the text is left out, or NULL after writing it and taking its size from *room.
static const char *write_source(struct json *json, const struct profile *profile,
                                const struct file_use *use, size_t *room)
{
    if (profile->selection.no_source)
        return "this page was made with --no-source";
    if (!use->process)
        return "the recording is damaged";
    if (!*room)
        return "this page has no room for more source";

    struct source_file source;
    const char *missing =
        source_file_read(tables_text(profile->tables, use->path),
                         &profile->recording->processes.items[use->process], &source);
    if (!missing && source.line_count < use->last_line)
        missing = "it is shorter than the file that was recorded";
    if (!missing) {
        const struct recording *recording = profile->recording;
        json_put_text(json, "text", buffer_text(&source.text));
        json_put_bool(json, "newer",
                      source.modified_unix_ns > recording->start_unix_ns + recording->duration_ns);
        *room -= min_u64(*room, source.text.count);
    }
    buffer_free(&source.text);
    return missing;
}

static void write_files(struct json *json, const struct profile *profile, const u64 *weights,
                        struct numbering *files)
{
    scoped(vector_release) file_uses uses = { 0 };
    find_files(profile, weights, &uses);
    size_t room = SOURCES_MAX_SIZE;

    json_key(json, "files");
    json_begin_array(json);
    for (size_t i = 0; i < uses.count; i++) {
        if (number_of(files, uses.items[i].path) > SOURCES_MAX_TRIED)
            room = 0;
        json_begin_object(json);
        html_put_name(json, "path", tables_text(profile->tables, uses.items[i].path));
        const char *missing = write_source(json, profile, &uses.items[i], &room);
        if (missing)
            json_put_text(json, "missing", missing);
        json_end_object(json);
    }
    json_end_array(json);
}

// Where a function lives, in short: its Python file, or the name of its module.
static const char *function_place(const struct profile *profile, struct function_row function)
{
    const struct tables *tables = profile->tables;
    bool full = profile->selection.full_filenames;
    if (function.file)
        return tables_text(tables,
                           full || !function.short_file ? function.file : function.short_file);
    const char *module = tables_text(tables, tables->modules.items[function.module].path);
    return full ? module : text_base_name(module);
}

static void write_functions(struct json *json, const struct profile *profile, const u32_vector *ids)
{
    json_key(json, "functions");
    json_begin_array(json);
    for (size_t i = 0; i < ids->count; i++) {
        struct function_row function = profile->tables->functions.items[ids->items[i]];
        json_begin_object(json);
        html_put_name(json, "name", tables_text(profile->tables, function.name));
        html_put_name(json, "place", function_place(profile, function));
        json_put_text(json, "kind", function_kind_name(function.kind));
        if (function.first_line)
            json_put_uint(json, "line", function.first_line);
        json_end_object(json);
    }
    json_end_array(json);
}

u32 *html_write_tables(struct json *json, const struct profile *profile)
{
    const struct tables *tables = profile->tables;
    scoped(memory_free) u64 *weights = stack_weights(profile);
    scoped(numbering_free) struct numbering frames = { 0 };
    scoped(numbering_free) struct numbering files = { 0 };
    scoped(numbering_free) struct numbering functions = { 0 };
    u32 *stack_numbers = write_stacks(json, tables, weights, &frames);
    write_files(json, profile, weights, &files);

    struct packed packed = packed_begin(json, "frames");
    for (size_t i = 0; i < frames.ids.count; i++) {
        struct frame_row frame = tables->frames.items[frames.ids.items[i]];
        packed_add(&packed, number_of(&functions, frame.function));
        packed_add(&packed, frame.line ? number_of(&files, frame.file) : 0);
        packed_add(&packed, frame.line);
    }
    packed_end(&packed);
    json_put_uint(json, "frameCount", frames.ids.count);

    write_functions(json, profile, &functions.ids);
    return stack_numbers;
}
