#include "runtime/v8/optimized.h"

#include "base/cursor.h"
#include "base/scope.h"
#include "runtime/v8/walk/frame_code.h"

// Indices into the deoptimisation data, from that of the optimisation's id on. Each way out of the
// code has an entry, and a call at its end: first those that checks take, then the lazy ones.
enum {
    DEOPT_INLINED_CALLS = 2,
    DEOPT_FIRST_EXIT,
    DEOPT_EAGER_COUNT,
    DEOPT_LAZY_COUNT,
    DEOPT_ENTRIES
};
enum { ENTRY_WORDS = 3, ENTRY_TRANSLATION = 1, ENTRY_CALL_END = 2 };
enum { INLINED_CALL_BYTES = 16, INLINED_CALL_LIMIT = 4096, EXIT_LIMIT = 1 << 16 };

struct inlined_call {
    struct source_position caller;
    const struct v8_function *function; // NULL if it could not be read.
};

struct optimized_code {
    struct memo_item item;
    const struct v8_function *function;
    position_rows positions;
    vector(struct inlined_call) calls;
    position_rows
        call_ends; // Each holds for just that return address, and comes before `positions`.
    s64 first_exit, first_lazy_exit;
    vector(s32) lazy_calls; // Where the call ends that each lazy exit stands for, or -1.
};

void v8_optimized_free(void *item)
{
    struct optimized_code *code = item;
    if (!code)
        return;
    vector_free(&code->positions);
    vector_free(&code->call_ends);
    vector_free(&code->calls);
    vector_free(&code->lazy_calls);
    free(code);
}

static u64 deopt_item(struct v8_heap *heap, u64 data, s64 index)
{
    return heap_item(heap, data, heap->layout->deopt_id + index);
}

static bool read_inlined_calls(struct v8 *v8, struct v8_heap *heap, u64 data,
                               struct optimized_code *code)
{
    scoped(buffer_free) struct buffer table = { 0 };
    if (!heap_read_bytes(heap, deopt_item(heap, data, DEOPT_INLINED_CALLS), &table) ||
        table.count > (size_t)INLINED_CALL_LIMIT * INLINED_CALL_BYTES)
        return false;
    for (struct cursor in = cursor_over(buffer_bytes(&table)); cursor_left(&in);) {
        struct inlined_call call = { source_position_unpack(cursor_u64(&in)), code->function };
        s32 index = (s32)cursor_u64(&in);
        if (index >= 0) {
            u64 literals = heap_item(heap, data, heap->layout->deopt_literals);
            u64 shared = heap_item(heap, literals, index);
            call.function = v8_function_at(v8, heap, shared, 0);
            if (heap_item(heap, heap_item(heap, data, heap->layout->deopt_literals), index) !=
                shared)
                return false;
        }
        vector_push(&code->calls, call);
    }
    return true;
}

// When code is deoptimised, the return addresses of its frames are set to its lazy exits.
static bool read_exits(struct v8_heap *heap, u64 start, u64 object, u64 data,
                       struct optimized_code *code)
{
    u32 eager = (u32)v8_smi(deopt_item(heap, data, DEOPT_EAGER_COUNT));
    u32 lazy = (u32)v8_smi(deopt_item(heap, data, DEOPT_LAZY_COUNT));
    code->first_exit = eager || lazy ? v8_smi(deopt_item(heap, data, DEOPT_FIRST_EXIT)) : INT32_MAX;
    code->first_lazy_exit = code->first_exit + (s64)eager * V8_DEOPT_EXIT_BYTES;
    scoped(buffer_free) struct buffer entries = { 0 }, metadata = { 0 };
    u64 first = heap->layout->deopt_id + DEOPT_ENTRIES + (u64)eager * ENTRY_WORDS;
    if (lazy > EXIT_LIMIT || !heap_read_range(heap, data - 1 + V8_ARRAY_DATA + 8 * first,
                                              8ULL * ENTRY_WORDS * lazy, &entries))
        return false;
    for (u32 i = 0; i < lazy; i++) {
        struct cursor in =
            cursor_at(buffer_bytes(&entries), 8ULL * (i * ENTRY_WORDS + ENTRY_CALL_END));
        s64 call = v8_smi(cursor_u64(&in));
        // Maglev's entry has the exit itself.
        if (call >= code->first_exit) {
            u64 sizes = heap_field(heap, object, heap->layout->code_size);
            if (!metadata.count &&
                !heap_read_range(heap, start + (u32)sizes, sizes >> 32, &metadata))
                return false;
            call = positions_call_before_deopt(buffer_bytes(&metadata), (u32)call, eager + i);
        }
        vector_push(&code->lazy_calls, (s32)call);
    }
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    const struct position_row *x = a, *y = b;
    return compare_u64((u32)x->code_offset, (u32)y->code_offset);
}

struct literal {
    u64 shared;
    struct v8_function *function; // NULL if it could not be read.
};

// `known` is a map_of(s32, struct literal).
static struct literal function_literal(struct v8 *v8, struct v8_heap *heap, u64 data, s32 index,
                                       struct map *known)
{
    bool is_new;
    struct literal *literal = map_insert(known, &index, &is_new);
    if (!is_new)
        return *literal;
    u64 literals = heap_item(heap, data, heap->layout->deopt_literals);
    literal->shared = heap_item(heap, literals, index);
    literal->function = v8_function_at(v8, heap, literal->shared, 0);
    if (heap_item(heap, data, heap->layout->deopt_literals) != literals ||
        heap_item(heap, literals, index) != literal->shared)
        literal->function = NULL;
    return *literal;
}

// Adds the calls that lead to the innermost of the frames, and returns its position.
static struct source_position add_frames(struct v8 *v8, struct v8_heap *heap, u64 data,
                                         const translated_frames *frames, struct map *literals,
                                         struct optimized_code *code)
{
    struct source_position position = { -1, -1 };
    for (size_t i = 0; i < frames->count; i++) {
        struct literal literal =
            function_literal(v8, heap, data, frames->items[i].function, literals);
        struct v8_function *function =
            i || literal.function == code->function ? literal.function : NULL;
        if (i || !function) {
            vector_push(&code->calls, (struct inlined_call){ position, function });
            position.inlining = (s32)code->calls.count - 1;
        }
        struct managed_frame frame = { literal.shared, function ? function->cookie : 0,
                                       frames->items[i].bytecode_offset, .flags = V8_INTERPRETED };
        position.offset = function ? v8_function_offset(v8, heap, function, &frame) : -1;
    }
    return position;
}

// Maglev's table of positions is empty, or in later versions not exact at every call.
static bool find_calls(struct v8 *v8, struct v8_heap *heap, u64 data, struct optimized_code *code)
{
    scoped(buffer_free) struct buffer translations = { 0 };
    scoped(vector_release) translated_frames frames = { 0 };
    scoped(map_free) struct map literals = map_of(s32, struct literal);
    bool is_needed = code->calls.count && !code->positions.count;
    s64 entry =
        DEOPT_ENTRIES + (s64)v8_smi(deopt_item(heap, data, DEOPT_EAGER_COUNT)) * ENTRY_WORDS;
    if (code->lazy_calls.count && !heap_read_bytes(heap, heap_item(heap, data, 0), &translations))
        return false;
    for (size_t i = 0; i < code->lazy_calls.count; i++, entry += ENTRY_WORDS) {
        s32 end = code->lazy_calls.items[i];
        u32 offset = (u32)v8_smi(deopt_item(heap, data, entry + ENTRY_TRANSLATION));
        if (end > 0 && code->calls.count < EXIT_LIMIT &&
            translation_frames(&heap->file->translation_opcodes, buffer_bytes(&translations),
                               offset, &frames)) {
            struct position_row row = { end, add_frames(v8, heap, data, &frames, &literals, code) };
            vector_push(&code->call_ends, row);
        } else if (is_needed) {
            return false;
        }
    }
    vector_sort(&code->call_ends, compare_rows);
    return true;
}

// Its Code, or 0 if other code is there by now.
static u64 find_code(struct v8_heap *heap, const struct managed_frame *frame,
                     struct v8_identity *identity)
{
    u64 object = v8_code_at(&heap->port, &heap->room, heap->layout, frame->id);
    return v8_identify_code(&heap->port, heap->layout, object, identity) &&
                   identity->cookie == frame->cookie
               ? object
               : 0;
}

static bool fill_code(struct v8 *v8, struct v8_heap *heap, const struct managed_frame *frame,
                      struct optimized_code *code)
{
    const struct v8_layout *layout = heap->layout;
    struct v8_identity identity;
    u64 object = find_code(heap, frame, &identity);
    if (!object || !(code->function = v8_function_at(v8, heap, identity.shared, 0)))
        return false;
    u64 data = heap_field(heap, object, layout->code_data), shared = identity.shared;
    u64 positions = heap_field(heap, object, layout->code_data + 8U);
    scoped(buffer_free) struct buffer table = { 0 };
    if (!heap_read_bytes(heap, positions, &table) || !read_inlined_calls(v8, heap, data, code) ||
        !read_exits(heap, frame->id, object, data, code))
        return false;
    positions_decode(&heap->file->names, buffer_bytes(&table), &code->positions);
    u64 kind = heap_field(heap, object, layout->code_flags) & V8_CODE_KIND_MASK;
    if (kind == layout->kind_baseline + 1U && !find_calls(v8, heap, data, code))
        return false;
    code->item.digest =
        hash_word(code->function->item.digest, hash_bytes(table.items, table.count));
    return find_code(heap, frame, &identity) == object && identity.shared == shared &&
           heap_field(heap, object, layout->code_data) == data &&
           heap_field(heap, object, layout->code_data + 8U) == positions;
}

static const struct optimized_code *code_of(struct v8 *v8, struct v8_heap *heap,
                                            const struct managed_frame *frame)
{
    struct optimized_code *code = v8_memo_find(&v8->codes, frame->id, frame->cookie);
    if (code)
        return code;
    code = alloc_new(struct optimized_code);
    if (!fill_code(v8, heap, frame, code)) {
        v8_optimized_free(code);
        return memo_find_moved(&v8->codes, frame->cookie);
    }
    v8_memo_add(&v8->codes, frame->id, frame->cookie, &code->item);
    v8->memo_bytes +=
        sizeof(*code) +
        (code->positions.count + code->call_ends.count) * sizeof(struct position_row) +
        code->calls.count * sizeof(struct inlined_call) + code->lazy_calls.count * sizeof(s32);
    return code;
}

// False if it is in a call, and which one cannot be told.
static bool find_position(const struct optimized_code *code, const struct managed_frame *frame,
                          struct source_position *out)
{
    s64 offset = frame->position;
    bool is_call = frame->flags == V8_OPTIMIZED_CALL;
    *out = (struct source_position){ -1, -1 };
    if (offset >= code->first_lazy_exit && is_call) {
        u64 index = (u64)(offset - code->first_lazy_exit) / V8_DEOPT_EXIT_BYTES;
        offset = index < code->lazy_calls.count ? code->lazy_calls.items[index] : -1;
        if (offset < 0)
            return !code->calls.count;
    }
    const struct position_row *call =
        is_call && code->call_ends.count
            ? bsearch(&(struct position_row){ .code_offset = (s32)offset }, code->call_ends.items,
                      code->call_ends.count, sizeof(*call), compare_rows)
            : NULL;
    if (call)
        *out = call->position;
    else if (offset - is_call < code->first_exit)
        *out = positions_find(&code->positions, offset - is_call);
    if (!is_call && code->positions.count && offset < code->first_exit && out->offset < 0 &&
        out->inlining < 0)
        out->offset = code->function->start;
    return true;
}

bool v8_name_optimized(struct v8 *v8, struct v8_heap *heap, const struct managed_frame *frame)
{
    const struct optimized_code *code = code_of(v8, heap, frame);
    struct source_position position;
    if (!code || !find_position(code, frame, &position))
        return false;
    // A call comes after the one that it is inlined into.
    for (size_t limit = code->calls.count; position.inlining >= 0;) {
        if ((size_t)position.inlining >= limit)
            return false;
        limit = (size_t)position.inlining;
        const struct inlined_call *call = &code->calls.items[limit];
        if (!call->function)
            return false;
        vector_push(&v8->symbols, v8_function_symbol(v8, call->function, position.offset));
        position = call->caller;
    }
    vector_push(&v8->symbols, v8_function_symbol(v8, code->function, position.offset));
    return true;
}
