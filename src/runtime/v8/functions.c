#include "runtime/v8/functions.h"

#include "base/scope.h"
#include "base/text.h"

enum { SCOPE_LOCAL_COUNT = 24, SCOPE_FIXED_END = 32, SCOPE_INLINE_NAME_LIMIT = 75 };
enum { UNCOMPILED_INFERRED_NAME = 8, UNCOMPILED_RANGE = 16 };

// The strings may be any other object, or none, where the function lacks them.
struct function_parts {
    u64 name, inferred_name;
    s32 start, end;
};

static void read_range(struct v8_heap *heap, u64 scope, u64 at, struct function_parts *out)
{
    out->start = v8_smi(heap_field(heap, scope, at));
    out->end = v8_smi(heap_field(heap, scope, at + 8));
}

// After the names and the modes of its variables, a function's ScopeInfo has its own name, a
// number, and the name of what it was assigned to.
static void read_scope(struct v8_heap *heap, u64 scope, struct function_parts *out)
{
    bool starts_with_range = heap->file->names.scope_starts_with_positions;
    u64 locals = (u32)v8_smi(heap_field(heap, scope, SCOPE_LOCAL_COUNT));
    u64 at = SCOPE_FIXED_END + (starts_with_range ? 16 : 0) + 8 * locals;
    // Many names are in a hash table instead.
    at += locals < SCOPE_INLINE_NAME_LIMIT ? 8 * locals : 8;
    out->name = heap_field(heap, scope, at);
    out->inferred_name = heap_field(heap, scope, at + 16);
    read_range(heap, scope, starts_with_range ? SCOPE_FIXED_END : at + 24, out);
}

static bool read_parts(struct v8_heap *heap, u64 shared, struct function_parts *out)
{
    const struct v8_layout *layout = heap->layout;
    *out = (struct function_parts){ 0 };
    bool is_top_level = !(heap_field(heap, shared, layout->shared_literal_id - 4U) >> 32);
    if (is_top_level) {
        out->end = -1;
        return true;
    }
    u64 name = heap_field(heap, shared, layout->shared_name);
    if (heap_type(heap, name) == heap->file->names.type_scope_info) {
        read_scope(heap, name, out);
        return true;
    }
    // It has not been compiled, as when it is called for the first time.
    u64 data = heap_field(heap, shared, V8_SHARED_DATA);
    u64 range = heap_field(heap, data, UNCOMPILED_RANGE);
    *out = (struct function_parts){ name, heap_field(heap, data, UNCOMPILED_INFERRED_NAME),
                                    (s32)range, (s32)(range >> 32) };
    return heap_is_string(heap, out->inferred_name);
}

// False only for a string that cannot be read, or for what is no object.
static bool add_name(struct v8_heap *heap, u64 name, struct buffer *out)
{
    if (!(name & 1) || heap_read_name(heap, name, out))
        return true;
    return heap_type(heap, name) != V8_NO_TYPE && !heap_is_string(heap, name);
}

static bool is_that_function(struct v8_heap *heap, u64 shared, u64 cookie)
{
    struct v8_identity identity;
    return v8_identify_function(&heap->port, heap->layout, shared, &identity) &&
           identity.cookie == cookie;
}

static const char *qualify(struct v8 *v8, const char *class_name, const char *name)
{
    bool is_member = *class_name && !text_equal(class_name, name);
    scoped(memory_free) char *text = text_format(
        "%s%s%s", is_member ? class_name : "", is_member ? "." : "", *name ? name : "<anonymous>");
    return interner_keep_text(&v8->texts, text);
}

static struct v8_function *read_function(struct v8 *v8, struct v8_heap *heap,
                                         const struct v8_identity *identity)
{
    struct v8_script *script = v8_script_of(v8, heap, identity);
    struct function_parts parts, again;
    scoped(buffer_free) struct buffer name = { 0 };
    // The process runs on, and may have moved or freed any of it meanwhile.
    if (!script || !read_parts(heap, identity->shared, &parts) ||
        !add_name(heap, parts.name, &name) ||
        (!name.count && !add_name(heap, parts.inferred_name, &name)) ||
        !read_parts(heap, identity->shared, &again) || memcmp(&parts, &again, sizeof(parts)) != 0 ||
        !is_that_function(heap, identity->shared, identity->cookie))
        return NULL;

    struct v8_function *function = alloc_new(struct v8_function);
    *function = (struct v8_function){
        .cookie = identity->cookie,
        .name = qualify(v8, v8_script_class_at(script, parts.start), buffer_text(&name)),
        .script = script,
        .start = parts.start,
        .end = parts.end,
    };
    struct script_place place = v8_script_place(v8, script, parts.start);
    function->item.digest =
        hash_word(hash_word(text_hash(function->name), text_hash(place.file)), place.line);
    v8->memo_bytes += sizeof(*function) + name.count;
    return function;
}

struct v8_function *v8_function_at(struct v8 *v8, struct v8_heap *heap, u64 shared, u64 cookie)
{
    struct v8_function *function = v8_memo_find(&v8->functions, shared, cookie);
    struct v8_identity identity;
    if (function)
        return function;
    if (v8_identify_function(&heap->port, heap->layout, shared, &identity) && identity.script &&
        (!cookie || identity.cookie == cookie)) {
        function = v8_memo_find(&v8->functions, shared, identity.cookie);
        if (!function && (function = read_function(v8, heap, &identity)))
            v8_memo_add(&v8->functions, shared, identity.cookie, &function->item);
    }
    return function ?: memo_find_moved(&v8->functions, cookie);
}

void v8_function_free(void *item)
{
    struct v8_function *function = item;
    vector_free(&function->positions);
    vector_free(&function->baseline);
    free(function);
}

static void read_baseline_table(struct v8_heap *heap, u64 shared, u64 bytecode, position_rows *out)
{
    const struct v8_layout *layout = heap->layout;
    scoped(buffer_free) struct buffer table = { 0 }, bytes = { 0 };
    u64 code = heap_field(heap, shared, V8_SHARED_DATA);
    if (heap_type(heap, code) == layout->type_code &&
        heap_read_bytes(heap, heap_field(heap, code, layout->code_data + 8U), &table) &&
        heap_read_range(heap, bytecode - 1 + layout->bytecode_header,
                        (u32)v8_smi(heap_field(heap, bytecode, V8_ARRAY_LENGTH)), &bytes))
        positions_decode_baseline(heap->file, buffer_bytes(&table), buffer_bytes(&bytes), out);
}

// Those that are missing, if V8 has made them since.
static void read_tables(struct v8 *v8, struct v8_heap *heap, struct v8_function *function,
                        const struct managed_frame *frame)
{
    const struct v8_layout *layout = heap->layout;
    size_t had_positions = function->positions.count, had_baseline = function->baseline.count;
    u64 bytecode = v8_bytecode_of(&heap->port, &heap->room, layout, frame->id);
    if (heap_type(heap, bytecode) != layout->type_bytecode)
        return;
    scoped(buffer_free) struct buffer table = { 0 };
    u64 positions = heap_field(heap, bytecode, layout->bytecode_positions);
    if (!had_positions && heap_read_bytes(heap, positions, &table))
        positions_decode(&heap->file->names, buffer_bytes(&table), &function->positions);
    if (!had_baseline && function->positions.count)
        read_baseline_table(heap, frame->id, bytecode, &function->baseline);
    if (heap_field(heap, bytecode, layout->bytecode_positions) != positions ||
        v8_bytecode_of(&heap->port, &heap->room, layout, frame->id) != bytecode ||
        !is_that_function(heap, frame->id, frame->cookie)) {
        function->positions.count = had_positions;
        function->baseline.count = had_baseline;
    }
    v8->memo_bytes += sizeof(struct position_row) * (function->positions.count - had_positions +
                                                     function->baseline.count - had_baseline);
}

s32 v8_function_offset(struct v8 *v8, struct v8_heap *heap, struct v8_function *function,
                       const struct managed_frame *frame)
{
    bool is_baseline = frame->flags == V8_BASELINE;
    if (!function->positions.count || (is_baseline && !function->baseline.count))
        read_tables(v8, heap, function, frame);
    if (is_baseline ? !function->baseline.count : frame->position == V8_NO_POSITION)
        return -1;
    s32 in_bytecode =
        is_baseline ? positions_find(&function->baseline, frame->position).offset : frame->position;
    return in_bytecode < 0 ? function->start
                           : positions_find(&function->positions, in_bytecode).offset;
}

struct managed_symbol v8_function_symbol(struct v8 *v8, const struct v8_function *function,
                                         s32 offset)
{
    struct script_place start = v8_script_place(v8, function->script, function->start);
    struct script_place place = v8_script_place(v8, function->script, offset);
    if (!place.line) {
        struct script_place end = v8_script_place(v8, function->script, function->end - 1);
        place = start;
        place.line = end.file == start.file && end.line == start.line ? start.line : 0;
    } else if (start.is_mapped && !place.is_mapped) {
        place = start;
        place.line = 0;
    }
    // The top level of a bundle has code from many files.
    bool starts_there = place.file == start.file;
    return (struct managed_symbol){
        .name = function->name,
        .file = place.file,
        .short_file = place.short_file,
        .first_line = starts_there ? start.line : 1,
        .line = place.line,
        .variant = starts_there ? start.column : 1,
        .revision = place.revision,
    };
}
