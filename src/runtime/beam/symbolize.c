// Names what a step has yielded.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/beam/internal.h"
#include "runtime/beam/new_frames.h"
#include "runtime/beam/walk/code.h"
#include "target/memory/walk_port.h"

enum { CODE_LIMIT = 4 << 20, LINE_LIMIT = 1 << 16, LINE_BITS = 24 };

// What comes before a function's instructions.
struct code_info {
    u64 reserved[2];
    u64 module, name, arity;
};

// In one block: this, the spans of lines, those of new frames, the name and the file.
struct function {
    u32 line_count, new_frame_count;
    struct beam_span spans[];
};

struct parts {
    beam_spans spans;
    struct buffer texts;
};

static void free_parts(struct parts *parts)
{
    vector_free(&parts->spans);
    buffer_free(&parts->texts);
}

static bool add_name(const struct beam *vm, struct memory *memory, u64 module, u64 name, u8 arity,
                     struct buffer *out)
{
    if (!beam_add_atom(vm, memory, module, out))
        return false;
    buffer_add_byte(out, ':');
    if (!beam_add_atom(vm, memory, name, out))
        return false;
    buffer_printf(out, "/%u", arity);
    return true;
}

// Each letter of a file's name is a cell of a list, so it is read only once for each module.
static const char *file_name(struct beam *vm, struct memory *memory, u64 files, u8 number, u64 md5)
{
    struct managed_frame key = { .id = beam_word(memory, files + number * sizeof(u64)),
                                 .cookie = md5 };
    const char *known = code_cache_find(&vm->files, &key);
    if (known)
        return known;
    scoped(buffer_free) struct buffer text = { 0 };
    if (!beam_add_string(memory, key.id, &text))
        return NULL;
    char *name = text_copy(buffer_text(&text));
    code_cache_add(&vm->files, &key, name, text.count + 1);
    return name;
}

static bool add_lines(struct beam *vm, struct memory *memory, u64 header, u64 md5, u64 index,
                      u64 start, struct parts *out)
{
    u64 address = beam_word(memory, header + BEAM_HEADER_LINES), range[2];
    struct beam_line_table table;
    if (!address)
        return true;
    if (!memory_read(memory, address, &table, sizeof(table)) ||
        !memory_read(memory, address + sizeof(table) + index * sizeof(u64), range, sizeof(range)))
        return false;
    u64 first = (range[0] - beam_word(memory, address + sizeof(table))) / sizeof(u64);
    u64 count = (range[1] - range[0]) / sizeof(u64), width = table.location_bytes;
    if (count > LINE_LIMIT || (width != sizeof(u16) && width != sizeof(u32)))
        return false;
    scoped(memory_free) u64 *starts = alloc_zeroed(count + 1, sizeof(u64));
    scoped(memory_free) u8 *locations = alloc_zeroed(count + 1, width);
    if (count && (!memory_read(memory, range[0], starts, count * sizeof(u64)) ||
                  !memory_read(memory, table.locations + first * width, locations, count * width)))
        return false;

    // A function has one file, so code that was inlined from another gets no line.
    u32 file = 0;
    for (u64 i = 0; i < count; i++) {
        u32 location = 0;
        memcpy(&location, locations + i * width, width);
        file = i ? file : location >> LINE_BITS;
        u32 line = location >> LINE_BITS == file ? location % (1 << LINE_BITS) : 0;
        u64 offset = max_u64(starts[i], start) - start; // The first may begin in padding.
        vector_push(&out->spans, (struct beam_span){ (u32)offset, line });
    }
    const char *name = file_name(vm, memory, table.files, (u8)file, md5);
    buffer_add_text(&out->texts, name ?: "");
    return name != NULL;
}

static u64 read_md5(struct beam *vm, struct memory *memory, u64 header)
{
    u64 field = header + beam_config_of(vm)->header_functions - BEAM_HEADER_MD5_BEFORE_FUNCTIONS;
    return beam_word(memory, beam_word(memory, field));
}

static bool is_there(struct beam *vm, struct memory *memory, u64 header, u64 cookie)
{
    struct beam_stepper room;
    return cookie == beam_function_cookie(&room, &(struct walk_port){ .memory = memory }, header,
                                          read_md5(vm, memory, header),
                                          beam_function_index(cookie));
}

static const struct function *read_function(struct beam *vm, struct memory *memory,
                                            const struct managed_frame *frame)
{
    u64 index = beam_function_index(frame->cookie), header = frame->id - index * sizeof(u64);
    u64 range[2];
    struct code_info info;
    if (!is_there(vm, memory, header, frame->cookie) ||
        !memory_read(memory, frame->id + beam_config_of(vm)->header_functions, range,
                     sizeof(range)) ||
        range[1] - range[0] - sizeof(info) > CODE_LIMIT)
        return NULL;
    size_t size = range[1] - range[0];
    scoped(memory_free) u8 *code = alloc_zeroed(size, 1);
    if (!memory_read(memory, range[0], code, size))
        return NULL;
    memcpy(&info, code, sizeof(info));

    scoped(free_parts) struct parts parts = { 0 };
    if (!add_name(vm, memory, info.module, info.name, (u8)info.arity, &parts.texts))
        return NULL;
    buffer_add_byte(&parts.texts, 0);
    if (!add_lines(vm, memory, header, read_md5(vm, memory, header), index, range[0], &parts) ||
        !is_there(vm, memory, header, frame->cookie))
        return NULL;
    struct function head = { (u32)parts.spans.count, 0 };
    beam_find_new_frames((struct bytes){ code + sizeof(info), size - sizeof(info) }, sizeof(info),
                         &parts.spans);
    head.new_frame_count = (u32)parts.spans.count - head.line_count;

    struct buffer block = { 0 };
    buffer_add(&block, &head, sizeof(head));
    buffer_add(&block, parts.spans.items, parts.spans.count * sizeof(struct beam_span));
    buffer_add(&block, buffer_text(&parts.texts), parts.texts.count + 1);
    code_cache_add(&vm->functions, frame, block.items, block.capacity);
    return (const struct function *)block.items;
}

static u32 value_at(const struct beam_span *spans, u32 count, u32 offset)
{
    u32 value = 0;
    for (u32 i = 0; i < count && spans[i].offset <= offset; i++)
        value = spans[i].value;
    return value;
}

static void describe(const struct function *function, u32 position, struct managed_symbol *out)
{
    const struct beam_span *new_frames = function->spans + function->line_count;
    out->name = (const char *)(new_frames + function->new_frame_count);
    out->file = out->name + strlen(out->name) + 1;
    out->short_file = text_base_name(out->file);
    out->first_line = function->line_count ? function->spans[0].value : 0;
    out->line = value_at(function->spans, function->line_count, position);
    out->unset_bytes = value_at(new_frames, function->new_frame_count, position);
}

bool beam_symbolize(struct runtime *runtime, struct memory *memory,
                    const struct managed_frame *frame, struct managed_symbol *out)
{
    struct beam *vm = beam_of(runtime);
    *out = (struct managed_symbol){ .file = "", .short_file = "" };
    if (frame->flags == BEAM_NATIVE) {
        vm->name.count = 0;
        bool is_named =
            add_name(vm, memory, frame->id, frame->cookie, (u8)frame->position, &vm->name);
        out->name = buffer_text(&vm->name);
        return is_named;
    }
    if (frame->flags != BEAM_FUNCTION) {
        out->name = frame->flags == BEAM_SCHEDULER ? "process_main" : "shared code";
        out->is_stub = true;
        out->is_plumbing = frame->flags != BEAM_SCHEDULER;
        return true;
    }
    const struct function *function =
        code_cache_find(&vm->functions, frame) ?: read_function(vm, memory, frame);
    if (!function)
        return false;
    describe(function, (u32)frame->position, out);
    return true;
}
