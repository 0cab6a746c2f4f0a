// The methods that run at a place in compiled code.
//
// An nmethod has a PcDesc for each call and safepoint, and with -XX:+DebugNonSafepoints for the
// end of nearly every run of instructions. Each leads to a chain of scopes, from the innermost
// method that is inlined there out to the nmethod's own.
#include <string.h>

#include "base/scope.h"
#include "runtime/hotspot/internal.h"
#include "runtime/hotspot/loops.h"

enum { DEPTH_LIMIT = 256, METHOD_LIMIT = 1 << 14, UNKNOWN_INDEX = INT32_MAX };

struct scope {
    u32 caller; // Index among the scopes. The first stands for none.
    u32 method; // Index among the methods. The first is the nmethod's own.
    s32 index;  // Of the bytecode.
};

struct place {
    s32 offset;
    u32 scope;
};

struct method {
    u64 address, cookie;
};

// One block. The arrays follow in this order.
struct known_code {
    struct method *methods;
    struct scope *scopes;
    struct place *places; // In order of offset.
    struct loop *loops;   // Only if they tell more than the places do.
    size_t place_count, loop_count;
    u64 entry; // Before this offset a call has yet to show that it is meant for the method.
    bool has_all_places; // And not only the safepoints.
};

struct decoder {
    struct hotspot *vm;
    struct memory *memory;
    u64 metadata;
    struct buffer pcs, data;
    struct map scope_at, method_at; // By offset in `data`, and by index in the metadata.
    vector(struct method) methods;
    vector(struct scope) scopes;
    vector(struct place) places;
    loops loops;
    bool has_all_places, failed;
};

static void decoder_free(struct decoder *decoder)
{
    buffer_free(&decoder->pcs);
    buffer_free(&decoder->data);
    map_free(&decoder->scope_at);
    map_free(&decoder->method_at);
    vector_free(&decoder->methods);
    vector_free(&decoder->scopes);
    vector_free(&decoder->places);
    vector_free(&decoder->loops);
}

// It is named at once, since the samples that will need it bring no news of this nmethod.
static void add_method(struct decoder *decoder, u64 address)
{
    struct method method = { address,
                             hotspot_method_cookie(decoder->vm, decoder->memory, address) };
    decoder->failed |= decoder->methods.count == METHOD_LIMIT ||
                       !hotspot_name_method(decoder->vm, decoder->memory, address, method.cookie, 0,
                                            0, &(struct managed_symbol){ 0 });
    vector_push(&decoder->methods, method);
}

// The metadata counts from 1.
static u32 method_at(struct decoder *decoder, u32 index)
{
    bool is_new;
    u32 *known = map_insert(&decoder->method_at, &index, &is_new);
    if (!is_new)
        return *known;
    u64 address = read_pointer(decoder->memory, decoder->metadata + (index - 1) * sizeof(u64));
    if (address != decoder->methods.items[0].address) {
        *known = (u32)decoder->methods.count;
        add_method(decoder, address);
    }
    return *known;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as methods are inlined, and no deeper than the limit.
static u32 scope_at(struct decoder *decoder, u32 offset, u32 depth)
{
    const u32 *known = map_find(&decoder->scope_at, &offset);
    if (!offset || known)
        return known ? *known : 0;
    struct cursor in = cursor_at(buffer_bytes(&decoder->data), offset);
    u32 caller = hotspot_take_number(decoder->vm, &in);
    u32 method = hotspot_take_number(decoder->vm, &in);
    s32 index = (s32)(hotspot_take_number(decoder->vm, &in) - 1);
    decoder->failed |= in.failed || !method || depth == DEPTH_LIMIT;
    if (decoder->failed)
        return 0;
    struct scope scope = { scope_at(decoder, caller, depth + 1), method_at(decoder, method),
                           index };
    *(u32 *)map_insert(&decoder->scope_at, &offset, NULL) = (u32)decoder->scopes.count;
    vector_push(&decoder->scopes, scope);
    return (u32)decoder->scopes.count - 1;
}

// At a safepoint a scope lists its locals, of which all but a few methods have some.
static bool lacks_locals(struct decoder *decoder, u32 offset, u64 method)
{
    struct cursor in = cursor_at(buffer_bytes(&decoder->data), offset);
    for (int i = 0; i < 3; i++)
        hotspot_take_number(decoder->vm, &in);
    if (hotspot_take_number(decoder->vm, &in))
        return false;
    const struct hotspot *vm = decoder->vm;
    u64 constant_part = read_pointer(decoder->memory, method + vm->config.method.const_method);
    return read_number(decoder->memory, constant_part + vm->config.method.code_size, sizeof(u16)) &&
           read_number(decoder->memory, constant_part + vm->classes.max_locals, sizeof(u16));
}

static void decode_places(struct decoder *decoder)
{
    struct cursor all = cursor_over(buffer_bytes(&decoder->pcs));
    while (cursor_left(&all) && !decoder->failed) {
        struct cursor in = cursor_over(cursor_bytes(&all, max_u64(decoder->vm->scopes.pc_size, 1)));
        s32 offset = (s32)cursor_u32(&in);
        u32 data_offset = cursor_u32(&in);
        size_t known_scopes = decoder->scopes.count;
        u32 scope = scope_at(decoder, data_offset, 0);
        if (!scope)
            continue;
        vector_push(&decoder->places, (struct place){ offset, scope });
        if (!decoder->has_all_places && scope >= known_scopes)
            decoder->has_all_places =
                lacks_locals(decoder, data_offset,
                             decoder->methods.items[decoder->scopes.items[scope].method].address);
    }
}

static bool read_tables(struct decoder *decoder, u64 blob)
{
    const struct scope_layout *layout = &decoder->vm->scopes;
    struct memory *memory = decoder->memory;
#define FIELD(name, type) read_number(memory, blob + layout->name, sizeof(type))
    u64 base = layout->immutable_data ? FIELD(immutable_data, u64) : blob;
    u64 pcs = base + FIELD(pcs_offset, u32), pcs_end = base + FIELD(pcs_end_offset, u32);
    u64 data = layout->scopes_begin ? FIELD(scopes_begin, u64) : base + FIELD(scopes_offset, u32);
    u64 data_end = layout->immutable_data ? base + FIELD(immutable_size, u32) : pcs;
    if (layout->mutable_data)
        decoder->metadata = FIELD(mutable_data, u64) + FIELD(relocation_size, u32);
    else if (layout->immutable_data)
        decoder->metadata = blob + FIELD(data_offset, u32) + FIELD(metadata_offset, u16);
    else
        decoder->metadata = blob + FIELD(metadata_offset, u32);
    add_method(decoder, FIELD(method, u64));
#undef FIELD
    return hotspot_read_bytes(memory, pcs, pcs_end - pcs, &decoder->pcs) &&
           hotspot_read_bytes(memory, data, data_end - data, &decoder->data);
}

static u64 code_start(const struct hotspot *vm, struct memory *memory, u64 blob)
{
    const struct hotspot_blob_layout *layout = &vm->config.blob;
    u64 block = blob - layout->start;
    return layout->code_begin ? read_pointer(memory, block + layout->code_begin)
                              : blob + read_number(memory, block + layout->code_offset, 4);
}

static u64 verified_entry(const struct hotspot *vm, struct memory *memory, u64 blob)
{
    if (vm->scopes.entry_point)
        return read_pointer(memory, blob + vm->scopes.entry_point) - code_start(vm, memory, blob);
    return vm->scopes.entry_offset
               ? read_number(memory, blob + vm->scopes.entry_offset, sizeof(u16))
               : 0;
}

static void find_loops(struct decoder *decoder, u64 blob)
{
    const struct hotspot_blob_layout *layout = &decoder->vm->config.blob;
    struct memory *memory = decoder->memory;
    u64 block = blob - layout->start;
    u64 start = code_start(decoder->vm, memory, blob);
    u64 end = blob + read_number(memory, block + layout->stub_offset, sizeof(u32));
    scoped(vector_release) u32_vector offsets = { 0 };
    for (size_t i = 0; i < decoder->places.count; i++)
        vector_push(&offsets, (u32)decoder->places.items[i].offset);
    scoped(buffer_free) struct buffer code = { 0 };
    if (hotspot_read_bytes(memory, start, end - start, &code))
        hotspot_find_loops(buffer_bytes(&code), &offsets, &decoder->loops);
}

// An nmethod's classes are not unloaded before it has been cut loose from its Method.
static bool is_alive(const struct hotspot *vm, struct memory *memory,
                     const struct managed_frame *frame, u64 method)
{
    const struct hotspot_blob_layout *layout = &vm->config.blob;
    u64 block = frame->id - layout->start;
    return read_pointer(memory, frame->id + vm->scopes.method) == method &&
           read_number(memory, block + layout->compile_id, sizeof(u32)) == frame->cookie &&
           read_number(memory, block + layout->used, 1);
}

static void *copy_items(u8 **at, const void *items, size_t size)
{
    void *copy = *at;
    if (size)
        memcpy(copy, items, size);
    *at += size;
    return copy;
}

static const struct known_code *find_code(struct hotspot *vm, struct memory *memory,
                                          const struct managed_frame *frame)
{
    const struct known_code *known = code_cache_find(&vm->compiled, frame);
    if (known)
        return known;
    scoped(decoder_free) struct decoder decoder = {
        .vm = vm,
        .memory = memory,
        .scope_at = map_of(u32, u32),
        .method_at = map_of(u32, u32),
    };
    vector_push(&decoder.scopes, (struct scope){ 0 });
    if (!is_alive(vm, memory, frame, read_pointer(memory, frame->id + vm->scopes.method)) ||
        !read_tables(&decoder, frame->id))
        return NULL;
    decode_places(&decoder);
    u64 entry = verified_entry(vm, memory, frame->id);
    if (!decoder.has_all_places && decoder.methods.count > 1)
        find_loops(&decoder, frame->id);
    if (decoder.failed || !is_alive(vm, memory, frame, decoder.methods.items[0].address))
        return NULL;

    size_t sizes[] = { decoder.methods.count * sizeof(struct method),
                       decoder.scopes.count * sizeof(struct scope),
                       decoder.places.count * sizeof(struct place),
                       decoder.loops.count * sizeof(struct loop) };
    size_t size = sizeof(struct known_code) + sizes[0] + sizes[1] + sizes[2] + sizes[3];
    struct known_code *code = alloc_zeroed(size, 1);
    u8 *at = (u8 *)(code + 1);
    code->methods = copy_items(&at, decoder.methods.items, sizes[0]);
    code->scopes = copy_items(&at, decoder.scopes.items, sizes[1]);
    code->places = copy_items(&at, decoder.places.items, sizes[2]);
    code->loops = copy_items(&at, decoder.loops.items, sizes[3]);
    code->entry = entry;
    code->loop_count = decoder.loops.count;
    code->place_count = decoder.places.count;
    code->has_all_places = decoder.has_all_places;
    code_cache_add(&vm->compiled, frame, code, size);
    return code;
}

// The scopes of a place, outermost first.
struct chain {
    struct scope items[DEPTH_LIMIT];
    size_t count;
    s32 other_index; // The innermost may be at this bytecode instead.
};

// Outside all places, there is only the nmethod's own method.
static void chain_at(const struct known_code *code, size_t place, struct chain *out)
{
    out->items[0] = (struct scope){ .index = UNKNOWN_INDEX };
    out->count = 1;
    out->other_index = UNKNOWN_INDEX;
    if (place >= code->place_count)
        return;
    size_t count = 0;
    for (u32 at = code->places[place].scope; at; at = code->scopes[at].caller)
        count++;
    if (count > DEPTH_LIMIT)
        return;
    out->count = count;
    for (u32 at = code->places[place].scope; at; at = code->scopes[at].caller)
        out->items[--count] = code->scopes[at];
    out->other_index = out->items[out->count - 1].index;
}

static size_t first_place_from(const struct known_code *code, s64 offset)
{
    size_t first = 0;
    for (size_t end = code->place_count; first < end;) {
        size_t middle = (first + end) / 2;
        if (code->places[middle].offset < offset)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

// Leaves in `chain` what it has in common with that of a place.
static void narrow_chain(const struct known_code *code, size_t place, struct chain *chain)
{
    struct chain other;
    chain_at(code, place, &other);
    size_t count = 1;
    while (count < chain->count && count < other.count &&
           chain->items[count - 1].index == other.items[count - 1].index &&
           chain->items[count].method == other.items[count].method)
        count++;
    chain->count = count;
    chain->other_index = other.items[count - 1].index;
}

// A loop's poll is in the method that has the loop, so all of its code runs in that.
static void chain_of_loop(const struct known_code *code, s32 offset, struct chain *out)
{
    const struct loop *least = NULL;
    for (const struct loop *loop = code->loops; loop < code->loops + code->loop_count; loop++) {
        if (offset >= loop->start && offset < loop->end &&
            (!least || loop->end - loop->start < least->end - least->start))
            least = loop;
    }
    size_t place = least ? first_place_from(code, least->start) : code->place_count;
    chain_at(code, place, out);
    while (least && ++place < code->place_count && code->places[place].offset < least->end)
        narrow_chain(code, place, out);
    out->other_index = UNKNOWN_INDEX;
}

// Between two safepoints, all that is known is what both have in common, or what the loop around
// has.
static void chain_of_frame(const struct known_code *code, const struct managed_frame *frame,
                           struct chain *out)
{
    bool is_interrupted = frame->flags == HOTSPOT_COMPILED_INTERRUPTED;
    size_t place = first_place_from(code, (s64)frame->position + is_interrupted);
    chain_at(code, place, out);
    if (code->has_all_places ||
        (place < code->place_count && code->places[place].offset == frame->position))
        return;
    narrow_chain(code, place - 1, out);
    struct chain of_loop;
    chain_of_loop(code, frame->position - !is_interrupted, &of_loop);
    if (of_loop.count > out->count)
        *out = of_loop;
}

bool hotspot_name_compiled(struct hotspot *vm, struct memory *memory,
                           const struct managed_frame *frame)
{
    const struct known_code *code = find_code(vm, memory, frame);
    if (!code)
        return false;
    if (frame->flags == HOTSPOT_COMPILED_INTERRUPTED && (u64)frame->position < code->entry) {
        hotspot_add_stub(vm, "inline cache check", true);
        return true;
    }
    struct chain chain;
    chain_of_frame(code, frame, &chain);
    for (size_t i = chain.count; i--;) {
        struct scope scope = chain.items[i];
        struct method method = code->methods[scope.method];
        s32 other_index = i + 1 == chain.count ? chain.other_index : scope.index;
        struct managed_symbol symbol;
        if (!hotspot_name_method(vm, memory, method.address, method.cookie, scope.index,
                                 other_index, &symbol))
            return false;
        if (scope.index == UNKNOWN_INDEX || other_index == UNKNOWN_INDEX)
            symbol.line = 0;
        hotspot_add_symbol(vm, symbol);
    }
    return true;
}
