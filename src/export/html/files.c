// The source files of the viewer's page.
#include "analysis/source/source_excerpt.h"
#include "analysis/source/source_file.h"
#include "base/scope.h"
#include "export/html/page.h"

enum { SOURCES_MAX_SIZE = 16 << 20, SOURCES_MAX_READ = 256 << 20, SOURCES_MAX_TRIED = 10000 };

struct file_use {
    string_id path;
    process_id process; // One that ran its code.
    u32 last_line;
    u64 weight;
    u32_vector frames;
};

typedef vector(struct file_use) file_uses;

// How many bytes may still be put into the page, and read.
struct room {
    size_t page, read;
};

static int compare_weights(const void *a, const void *b)
{
    const struct file_use *left = a, *right = b;
    int order = compare_u64(right->weight, left->weight);
    return order ? order : compare_u64(left->path, right->path);
}

// For each stack in use, a process that it is of. The caller frees them.
static process_id *stack_processes(const struct page *page)
{
    const struct recording *recording = page->profile->recording;
    const struct stack_row *stacks = recording->tables.stacks.items;
    process_id *processes = alloc_zeroed(recording->tables.stacks.count, sizeof(process_id));
    for (size_t series = 0; series < page->series_count; series++) {
        for (size_t i = 0; i < page->series[series]->totals.count; i++) {
            struct stack_total total = page->series[series]->totals.items[i];
            for (stack_id id = total.stack; id && !processes[id]; id = stacks[id].parent)
                processes[id] = recording->threads.items[total.thread].process;
        }
    }
    return processes;
}

// The files of the lines in use, with the busiest first: they get the room for source.
static void find_files(const struct page *page, const u64 *weights, file_uses *out)
{
    const struct tables *tables = page->profile->tables;
    scoped(memory_free) process_id *processes = stack_processes(page);
    scoped(memory_free) u32 *numbers = alloc_zeroed(interner_count(&tables->strings), sizeof(u32));
    scoped(memory_free) bool *is_listed = alloc_zeroed(tables->frames.count, sizeof(bool));
    for (size_t id = 1; id < tables->stacks.count; id++) {
        frame_id position = tables->stacks.items[id].frame;
        struct frame_row frame = tables->frames.items[position];
        if (!weights[id] || !frame.file || !frame.line)
            continue;
        if (!numbers[frame.file]) {
            vector_push(out, (struct file_use){ .path = frame.file });
            numbers[frame.file] = (u32)out->count;
        }
        struct file_use *use = &out->items[numbers[frame.file] - 1];
        use->process = use->process ?: processes[id];
        use->last_line = (u32)max_u64(use->last_line, frame.line);
        use->weight += weights[id];
        if (!is_listed[position])
            vector_push(&use->frames, position);
        is_listed[position] = true;
    }
    vector_sort(out, compare_weights);
}

static void write_ranges(struct json *json, const struct source_excerpt *excerpt)
{
    json_key(json, "ranges");
    json_begin_array(json);
    for (size_t i = 0; i < excerpt->ranges.count; i++) {
        json_begin_array(json);
        json_uint(json, excerpt->ranges.items[i].first);
        json_uint(json, excerpt->ranges.items[i].last);
        json_end_array(json);
    }
    json_end_array(json);
}

static const char *write_text(struct json *json, const struct profile *profile,
                              const struct file_use *use, struct source_file *source,
                              struct room *room)
{
    bool is_newer = source_file_is_newer(source, profile->recording);
    scoped(source_excerpt_free) struct source_excerpt excerpt = { 0 };
    struct buffer *text = &source->text;
    if (profile->selection.source == SOURCE_SAMPLED) {
        source_excerpt_make(&excerpt, profile, &use->frames, buffer_text(text), is_newer);
        if (!excerpt.ranges.count)
            return is_newer ? "it has changed since the recording, and this page holds only what "
                              "was sampled"
                            : "this page holds only sampled functions, and none was found in it";
        write_ranges(json, &excerpt);
        text = &excerpt.text;
    }
    json_put_text(json, "text", buffer_text(text));
    json_put_bool(json, "newer", is_newer);
    room->page -= min_u64(room->page, text->count);
    json->out->source_files++;
    return NULL;
}

// Returns why the text is left out, or NULL after writing it.
static const char *write_source(struct json *json, const struct profile *profile,
                                const struct file_use *use, struct room *room)
{
    if (profile->selection.source == SOURCE_NONE)
        return "this page was made with --source none or --no-source";
    if (!use->process)
        return "the recording is damaged";
    if (!room->page || !room->read)
        return "this page has no room for more source";

    struct source_file source;
    const char *missing = source_file_read(tables_text(profile->tables, use->path),
                                           &profile->recording->processes.items[use->process],
                                           SOURCE_FOR_OTHERS, &source);
    if (!missing && source.line_count < use->last_line)
        missing = "it is shorter than the file that was recorded";
    if (!missing) {
        room->read -= min_u64(room->read, source.text.count);
        missing = write_text(json, profile, use, &source, room);
    }
    buffer_free(&source.text);
    return missing;
}

u32 *html_write_files(struct json *json, const struct page *page, const u64 *stack_weights)
{
    const struct profile *profile = page->profile;
    scoped(vector_release) file_uses uses = { 0 };
    find_files(page, stack_weights, &uses);
    u32 *numbers = alloc_zeroed(interner_count(&profile->tables->strings), sizeof(u32));
    struct room room = { SOURCES_MAX_SIZE, SOURCES_MAX_READ };

    json_key(json, "files");
    json_begin_array(json);
    for (u32 i = 0; i < uses.count; i++) {
        struct file_use *use = &uses.items[i];
        numbers[use->path] = i + 1;
        if (i >= SOURCES_MAX_TRIED)
            room.read = 0;
        json_begin_object(json);
        html_put_name(json, "path", tables_text(profile->tables, use->path));
        const char *missing = write_source(json, profile, use, &room);
        if (missing)
            json_put_text(json, "missing", missing);
        json_end_object(json);
        vector_free(&use->frames);
    }
    json_end_array(json);
    return numbers;
}
