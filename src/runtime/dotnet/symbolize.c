// Names what a step has yielded.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/dotnet/internal.h"
#include "runtime/dotnet/walk/methods.h"
#include "target/memory/copied_memory.h"

enum { HANDLER_LIMIT = 256, PROBE_LIMIT = 64, BUCKET_SLOTS = 4, BLOCKS_LIMIT = 4 << 20 };

// In one block: this, the spans from its code to lines, the name and the file.
struct method {
    u32 first_line, span_count;
    u32 offset; // Of the frame's `id` in the method.
    struct dotnet_span spans[];
};

struct search {
    struct dotnet *vm;
    struct memory *memory;
    struct walk_port port;
    struct dotnet_stepper *stepper;

    u64 method;
    u64 debug_info;   // Of compiled code.
    u64 image_header; // Of precompiled code, as is the next.
    u32 function_index;
    u32 first_line, offset;
    dotnet_spans spans;
    struct buffer texts;
};

static void free_search(struct search *search)
{
    vector_free(&search->spans);
    buffer_free(&search->texts);
}

// A cookie that is no method's address has its lowest bit set.
static bool find_compiled(struct search *search, const struct managed_frame *frame)
{
    struct dotnet_code_header header;
    if (!memory_read(search->memory, dotnet_word(search->memory, frame->id - sizeof(u64)), &header,
                     sizeof(header)))
        return false;
    search->method = header.method;
    search->debug_info = header.debug_info;
    return frame->cookie == (frame->cookie & 1
                                 ? dotnet_method_cookie(search->stepper, &search->port,
                                                        dotnet_config_of(search->vm), header.method)
                                 : header.method);
}

// The first bucket holds only their number. The top bit of a bucket's first value says that it has
// overflowed. `out` is 0 if there is no such key.
static bool find_in_map(struct memory *memory, u64 buckets, u64 key, u64 *out)
{
    struct {
        u64 keys[BUCKET_SLOTS], values[BUCKET_SLOTS];
    } bucket;
    u32 count = (u32)dotnet_word(memory, buckets), seed = (u32)(key >> 2);
    for (u32 i = 0; i < PROBE_LIMIT && count > 1; i++) {
        if (!memory_read(memory, buckets + (1ULL + seed % count) * sizeof(bucket), &bucket,
                         sizeof(bucket)))
            return false;
        *out = 0;
        for (u32 slot = 0; slot < BUCKET_SLOTS; slot++)
            *out = bucket.keys[slot] == key ? bucket.values[slot] << 1 : *out;
        if (*out || !(bucket.values[0] >> 63))
            return true;
        seed += 1 + ((u32)(key >> 5) + 1) % (count - 1);
    }
    return false;
}

// A method's handlers follow it in the table, and the runtime knows each method that it has called.
static bool find_precompiled(struct search *search, const struct managed_frame *frame)
{
    struct memory *memory = search->memory;
    const struct dotnet_config *config = dotnet_config_of(search->vm);
    const struct dotnet_range *range = &search->stepper->range;
    if (!dotnet_find_range(search->stepper, &search->port, config, frame->id) || range->flags ||
        frame->cookie >= range->base)
        return false;
    u64 image = dotnet_word(memory, dotnet_word(memory, range->module + config->module_image) +
                                        DOTNET_IMAGE_COMPOSITE);
    u64 field = image + search->vm->file->layout.image_methods + DOTNET_MAP_BUCKETS;
    u64 buckets = dotnet_word(memory, field), last = frame->cookie;
    search->image_header = dotnet_word(memory, image + DOTNET_IMAGE_HEADER);
    for (u64 back = 0; back <= min_u64(last, HANDLER_LIMIT) && !search->method; back++) {
        struct dotnet_function function;
        if (!memory_read(memory, range->table + (last - back) * sizeof(function), &function,
                         sizeof(function)) ||
            !find_in_map(memory, buckets, range->start + function.start, &search->method))
            return false;
        search->function_index = (u32)(last - back);
        search->offset = (u32)(frame->id - range->start - function.start);
    }
    return search->method && dotnet_word(memory, field) == buckets;
}

// In .NET 8, an instance of a generic type may be loaded by another module than the one that
// defines it. That one is then in an optional slot: two are in the type, and the rest follow its
// virtuals.
static u64 module_of(const struct search *search, u64 address)
{
    enum { IS_ARRAY = 1U << 31, GENERICS = 0x30, HAS_OTHER_MODULE = 0x10, IS_CANONICAL_TYPE = 2 };
    struct {
        u32 flags, size;
        u16 slot_flags, token, virtual_count, interface_count;
        u64 parent, module, writable, class_or_canonical, slots[2];
    } type;

    if (dotnet_config_of(search->vm)->has_auxiliary)
        return dotnet_word(search->memory, address + DOTNET_TYPE_MODULE);
    if (!memory_read(search->memory, address, &type, sizeof(type)))
        return 0;
    if (!(type.flags & IS_ARRAY) && type.flags & GENERICS &&
        type.class_or_canonical & IS_CANONICAL_TYPE) {
        address = type.class_or_canonical - IS_CANONICAL_TYPE;
        if (!memory_read(search->memory, address, &type, sizeof(type)))
            return 0;
    }
    if (!(type.slot_flags & HAS_OTHER_MODULE))
        return type.module;
    u64 slot = (u64)__builtin_popcount(type.slot_flags & (HAS_OTHER_MODULE - 1));
    if (slot >= array_count(type.slots))
        slot += (type.virtual_count + 7U) / 8;
    return dotnet_word(search->memory,
                       address + offsetof(__typeof__(type), slots) + slot * sizeof(u64));
}

static void add_lines(struct search *search, struct pdb *pdb, u32 row)
{
    scoped(vector_release) dotnet_spans lines = { 0 };
    size_t text_size = search->texts.count;
    if (!pdb_read_method(pdb, row, &lines, &search->texts) || !lines.count) {
        search->texts.count = text_size;
        return;
    }
    search->first_line = lines.items[0].value;
    dotnet_spans *spans = &search->spans;
    bool is_read =
        search->image_header
            ? boundaries_of_precompiled(search->memory, search->stepper->range.start,
                                        search->image_header, search->function_index, spans)
            : boundaries_of_compiled(search->memory, search->debug_info, search->vm->file->version,
                                     spans);
    spans->count = is_read ? spans->count : 0;
    for (size_t i = 0; i < spans->count; i++) {
        u32 il = spans->items[i].value;
        if (il == (u32)IL_NONE || il == (u32)IL_PROLOGUE || il < lines.items[0].offset)
            spans->items[i].value = search->first_line;
        else
            spans->items[i].value = dotnet_spans_find(lines.items, lines.count, il);
    }
}

static bool add_dynamic_name(struct search *search)
{
    char name[DOTNET_NAME_BYTES];
    u64 field = search->method + dotnet_config_of(search->vm)->dynamic_name;
    if (!memory_read(search->memory, dotnet_word(search->memory, field), name, sizeof(name)))
        return false;
    text_add_utf8(&search->texts, (struct bytes){ (const u8 *)name, strnlen(name, sizeof(name)) });
    buffer_add_byte(&search->texts, 0);
    return true;
}

static bool add_name_and_lines(struct search *search)
{
    u64 chunk = dotnet_read_method(search->stepper, &search->port, search->method);
    struct dotnet_method method = search->stepper->copy.method;
    u16 tokens;
    if (!chunk ||
        !memory_read(search->memory, chunk + DOTNET_CHUNK_TOKENS, &tokens, sizeof(tokens)))
        return false;
    if ((method.flags & DOTNET_METHOD_KIND_MASK) == DOTNET_DYNAMIC_METHOD)
        return add_dynamic_name(search);

    u32 mask = (1 << DOTNET_TOKEN_BITS) - 1;
    u32 row = (tokens & mask) << DOTNET_TOKEN_BITS | (method.token_remainder & mask);
    u64 module = module_of(search, dotnet_word(search->memory, chunk));
    u64 serial =
        dotnet_module_serial(search->stepper, &search->port, dotnet_config_of(search->vm), module);
    struct dotnet_assembly *assembly =
        dotnet_assembly_of(search->vm, search->memory, module, serial);
    if (!assembly)
        return false;
    if (assembly->blocks.bytes.count > BLOCKS_LIMIT)
        cached_memory_clear(&assembly->blocks);
    assembly->blocks.source = search->memory;
    // A core lacks the part of a block that lies beyond the end of its file.
    struct layered_memory image = layered_memory_of(&assembly->blocks.memory, search->memory);
    if (!assembly->has_image)
        buffer_add_text(&search->texts, "<emitted method>");
    else if (!metadata_add_method_name(&assembly->metadata, &image.memory, row, &search->texts))
        return false;
    buffer_add_byte(&search->texts, 0);
    if (assembly->pdb)
        add_lines(search, assembly->pdb, row);
    return true;
}

static const struct method *read_method(struct dotnet *vm, struct memory *memory,
                                        const struct managed_frame *frame)
{
    scoped(free_search) struct search search = {
        vm, memory, { .memory = memory }, .stepper = &vm->stepper
    };
    vm->stepper.common = (struct jit_stepper){ 1, vm->stepper.common.moment + 1, 0 };
    bool is_compiled = frame->flags == DOTNET_COMPILED;
    if (!(is_compiled ? find_compiled(&search, frame) : find_precompiled(&search, frame)) ||
        !add_name_and_lines(&search) || (is_compiled && !find_compiled(&search, frame)))
        return NULL;
    struct method head = { search.first_line, (u32)search.spans.count, search.offset };
    struct buffer block = { 0 };
    buffer_add(&block, &head, sizeof(head));
    buffer_add(&block, search.spans.items, search.spans.count * sizeof(struct dotnet_span));
    buffer_add(&block, buffer_text(&search.texts), search.texts.count + 1);
    code_cache_add(&vm->methods, frame, block.items, block.capacity);
    return (const struct method *)block.items;
}

bool dotnet_symbolize(struct runtime *runtime, struct memory *memory,
                      const struct managed_frame *frame, struct managed_symbol *out)
{
    struct dotnet *vm = dotnet_of(runtime);
    if (frame->flags >= DOTNET_STUB) {
        const char *name = frame->flags == DOTNET_STUB ? "call stub" : "JIT helper";
        *out = (struct managed_symbol){ name, "", "", .is_stub = true };
        return true;
    }
    const struct method *method =
        code_cache_find(&vm->methods, frame) ?: read_method(vm, memory, frame);
    if (!method)
        return false;
    const char *name = (const char *)(method->spans + method->span_count);
    const char *file = name + strlen(name) + 1;
    bool is_stub = text_starts_with(name, "IL_STUB_");
    *out = (struct managed_symbol){
        .name = name,
        .file = file,
        .short_file = text_base_name(file),
        .first_line = method->first_line,
        .line = dotnet_spans_find(method->spans, method->span_count,
                                  method->offset + (u32)frame->position),
        .is_stub = is_stub,
        .is_plumbing = is_stub,
        .is_sleep = text_starts_with(name, "System.Threading.Thread.Sleep"),
    };
    return true;
}
