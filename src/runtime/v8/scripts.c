#include "runtime/v8/scripts.h"

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/source_revision.h"
#include "runtime/v8/class_members.h"
#include "runtime/v8/paths.h"
#include "runtime/v8/source_map.h"

enum { SCRIPT_NAME = 16, SCRIPT_FIRST_LINE = 24, SCRIPT_FIRST_COLUMN = 32 };
enum { SOURCE_LIMIT = 128 << 20, CLASS_NAME_LIMIT = 256, READ_TRIES = 3 };

struct method {
    u32 offset;
    const char *class_name;
};

struct v8_script {
    struct memo_item item;
    struct script_place own;
    s32 first_line, first_column; // Where it stands in its file, from 0 on.
    u32 length;
    u32_vector line_starts; // Empty if its text could not be read.
    vector(struct method) methods;
    struct source_map map;
    char *map_path;
    vector(struct script_place) sources; // Of the map. Each is filled in when it is first needed.
};

static const char *keep_text(struct v8 *v8, const char *text)
{
    return interner_keep_text(&v8->texts, text);
}

static struct script_place place_of_file(struct v8 *v8, const char *path)
{
    const char *file = keep_text(v8, path);
    return (struct script_place){
        .file = file,
        .short_file = script_path_shorten(v8->root, file),
        .revision = *file == '/' ? source_revision(&v8->revisions, v8->root, file) : 0,
    };
}

static void find_lines(struct v8_script *script, const utf16_text *source)
{
    script->length = (u32)source->count;
    vector_push(&script->line_starts, 0);
    for (u32 i = 0; i < source->count; i++) {
        u16 c = source->items[i];
        if (c == '\n' || (c | 1) == 0x2029 ||
            (c == '\r' && (i + 1 == source->count || source->items[i + 1] != '\n')))
            vector_push(&script->line_starts, i + 1);
    }
}

static void find_methods(struct v8 *v8, struct v8_script *script, const utf16_text *source)
{
    scoped(vector_release) class_members members = { 0 };
    scoped(buffer_free) struct buffer name = { 0 };
    class_members_find(source->items, (u32)source->count, &members);
    for (size_t i = 0; i < members.count; i++) {
        const struct class_member *member = &members.items[i];
        name.count = 0;
        utf16_add_as_utf8(&name, source->items + member->name_offset,
                          min_u64(member->name_length, CLASS_NAME_LIMIT));
        vector_push(&script->methods,
                    (struct method){ member->offset, keep_text(v8, buffer_text(&name)) });
    }
}

// It is in a comment on one of the last lines.
static void add_map_url(const struct v8_script *script, const utf16_text *source,
                        struct buffer *out)
{
    enum { LAST_LINES = 6 };
    static const u16 mark[] = u"//# sourceMappingURL=";
    size_t mark_size = sizeof(mark) - sizeof(*mark), lines = script->line_starts.count;
    size_t from = script->line_starts.items[lines - min_u64(lines, LAST_LINES)];
    for (size_t at = source->count; at-- > from;) {
        if (source->items[at] != '/' || source->count - at < mark_size / 2 ||
            memcmp(&source->items[at], mark, mark_size) != 0)
            continue;
        size_t start = at + mark_size / 2, end = start;
        while (end < source->count && source->items[end] > ' ')
            end++;
        utf16_add_as_utf8(out, source->items + start, end - start);
        return;
    }
}

static void find_map(struct v8 *v8, struct v8_script *script, const utf16_text *source)
{
    scoped(buffer_free) struct buffer url = { 0 }, json = { 0 };
    add_map_url(script, source, &url);
    script->map_path = script_path_read_map(v8->root, script->own.file, buffer_text(&url), &json);
    if (script->map_path && source_map_parse(&script->map, buffer_bytes(&json)))
        vector_resize(&script->sources, script->map.sources.count);
}

// A young string is soon moved, and its place reused.
static bool read_source(struct v8_heap *heap, u64 script, utf16_text *out)
{
    for (u32 i = 0; i < READ_TRIES; i++) {
        u64 source = heap_field(heap, script, V8_SCRIPT_SOURCE);
        out->count = 0;
        if (heap_read_utf16(heap, source, SOURCE_LIMIT, out) &&
            heap_field(heap, script, V8_SCRIPT_SOURCE) == source)
            return true;
    }
    return false;
}

static bool read_name(struct v8_heap *heap, u64 script, struct buffer *out)
{
    for (u32 i = 0; i < READ_TRIES; i++) {
        u64 name = heap_field(heap, script, SCRIPT_NAME);
        out->count = 0;
        if ((heap_read_name(heap, name, out) ||
             (heap_type(heap, name) != V8_NO_TYPE && !heap_is_string(heap, name))) &&
            heap_field(heap, script, SCRIPT_NAME) == name)
            return true;
    }
    return false;
}

static struct v8_script *read_script(struct v8 *v8, struct v8_heap *heap,
                                     const struct v8_identity *function)
{
    u64 address = function->script;
    scoped(buffer_free) struct buffer name = { 0 };
    scoped(vector_release) utf16_text source = { 0 };
    s32 first_line = v8_smi(heap_field(heap, address, SCRIPT_FIRST_LINE));
    s32 first_column = v8_smi(heap_field(heap, address, SCRIPT_FIRST_COLUMN));
    bool has_source = read_source(heap, address, &source);
    if (!read_name(heap, address, &name) || heap_type(heap, address) != heap->layout->type_script ||
        heap_field(heap, address, V8_SCRIPT_ID) != function->script_id)
        return NULL;

    struct v8_script *script = alloc_new(struct v8_script);
    scoped(memory_free) char *path =
        script_path_resolve(NULL, name.count ? buffer_text(&name) : "<eval>");
    script->own = place_of_file(v8, path);
    script->first_line = first_line;
    script->first_column = first_column;
    if (has_source) {
        find_lines(script, &source);
        find_methods(v8, script, &source);
        find_map(v8, script, &source);
    }
    v8->memo_bytes += sizeof(*script) + script->line_starts.count * sizeof(u32) +
                      script->methods.count * sizeof(struct method) +
                      script->map.segments.count * sizeof(struct map_segment);
    return script;
}

struct v8_script *v8_script_of(struct v8 *v8, struct v8_heap *heap,
                               const struct v8_identity *function)
{
    struct v8_script *script = v8_memo_find(&v8->scripts, function->script, function->script_id);
    if (!script && (script = read_script(v8, heap, function)))
        v8_memo_add(&v8->scripts, function->script, function->script_id, &script->item);
    return script;
}

void v8_script_free(void *item)
{
    struct v8_script *script = item;
    vector_free(&script->line_starts);
    vector_free(&script->methods);
    vector_free(&script->sources);
    source_map_free(&script->map);
    free(script->map_path);
    free(script);
}

static struct script_place place_in_source(struct v8 *v8, struct v8_script *script,
                                           struct mapped_place mapped)
{
    const struct source_map *map = &script->map;
    struct script_place *source = &script->sources.items[mapped.source];
    if (!source->file) {
        const char *folder = interner_text(&map->texts, map->source_root);
        scoped(memory_free) char *url =
            text_format("%s%s%s", folder, !*folder || text_ends_with(folder, "/") ? "" : "/",
                        interner_text(&map->texts, map->sources.items[mapped.source]));
        scoped(memory_free) char *path = script_path_resolve(script->map_path, url);
        *source = place_of_file(v8, path);
    }
    struct script_place place = *source;
    place.line = mapped.line + 1;
    place.column = mapped.column + 1;
    place.is_mapped = true;
    return place;
}

struct script_place v8_script_place(struct v8 *v8, struct v8_script *script, s32 offset)
{
    struct script_place place = script->own;
    const u32_vector *starts = &script->line_starts;
    if (!starts->count || offset < 0 || (u32)offset > script->length)
        return place;
    size_t line = 0;
    for (size_t end = starts->count; end - line > 1;) {
        size_t middle = (line + end) / 2;
        *(starts->items[middle] <= (u32)offset ? &line : &end) = middle;
    }
    s64 number = (s64)line + script->first_line;
    u32 column = (u32)offset - starts->items[line] + (line ? 0 : (u32)script->first_column);
    if (number < 0)
        return place;
    struct mapped_place mapped = source_map_find(&script->map, (u32)number, column);
    if (mapped.source != NO_SOURCE)
        return place_in_source(v8, script, mapped);
    place.line = (u32)number + 1;
    place.column = column + 1;
    return place;
}

static int compare_method(const void *offset, const void *method)
{
    return compare_u64(*(const u32 *)offset, ((const struct method *)method)->offset);
}

const char *v8_script_class_at(const struct v8_script *script, s32 offset)
{
    const struct method *method =
        script->methods.count ? bsearch(&offset, script->methods.items, script->methods.count,
                                        sizeof(*method), compare_method)
                              : NULL;
    return method ? method->class_name : "";
}
