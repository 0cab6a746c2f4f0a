// The name, file and lines of a Method.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/hotspot/internal.h"
#include "runtime/hotspot/walk/interpreted.h"
#include "target/memory/walk_port.h"

enum { HAS_LINE_TABLE = 1, LONG_LINE_ENTRY = 0xff };

struct line_entry {
    u16 index, line;
};

// One block: its texts follow the lines.
struct known_method {
    struct managed_symbol symbol;
    size_t line_count;
    struct line_entry lines[];
};

struct method_parts {
    struct buffer class, name, signature, source;
    vector(struct line_entry) lines;
};

static void method_parts_free(struct method_parts *parts)
{
    buffer_free(&parts->class);
    buffer_free(&parts->name);
    buffer_free(&parts->signature);
    buffer_free(&parts->source);
    vector_free(&parts->lines);
}

u64 hotspot_method_cookie(const struct hotspot *vm, struct memory *memory, u64 method)
{
    struct hotspot_stepper stepper = { .common.moment = 1 };
    return hotspot_read_method(&stepper, &(struct walk_port){ .memory = memory }, &vm->config,
                               method)
               ? stepper.method.cookie
               : 0;
}

static u16 take_signed(const struct hotspot *vm, struct cursor *in)
{
    u32 value = hotspot_take_number(vm, in);
    return (u16)(value >> 1 ^ -(value & 1));
}

// They follow the bytecodes. Each entry is a step in both numbers, most in one byte.
static bool read_lines(const struct hotspot *vm, struct memory *memory, u64 constant_part,
                       struct method_parts *out)
{
    if (!(read_number(memory, constant_part + vm->classes.const_method_flags, 1) & HAS_LINE_TABLE))
        return true;
    u64 start = vm->config.method.const_method_bytes +
                read_number(memory, constant_part + vm->config.method.code_size, sizeof(u16));
    u64 end = read_number(memory, constant_part + vm->classes.const_method_size, sizeof(u32)) *
              sizeof(u64);
    scoped(buffer_free) struct buffer table = { 0 };
    if (!hotspot_read_bytes(memory, constant_part + start, end - start, &table))
        return false;
    struct cursor in = cursor_over(buffer_bytes(&table));
    struct line_entry entry = { 0 };
    for (u8 byte; out->lines.count < UINT16_MAX && (byte = cursor_u8(&in));) {
        entry.index += byte == LONG_LINE_ENTRY ? take_signed(vm, &in) : byte >> 3;
        entry.line += byte == LONG_LINE_ENTRY ? take_signed(vm, &in) : byte & 7;
        vector_push(&out->lines, entry);
    }
    return !in.failed;
}

static bool read_parts(const struct hotspot *vm, struct memory *memory, u64 method,
                       struct method_parts *out)
{
    const struct hotspot_method_layout *layout = &vm->config.method;
    const struct class_layout *classes = &vm->classes;
    u64 constant_part = read_pointer(memory, method + layout->const_method);
    u64 pool = read_pointer(memory, constant_part + layout->constants);
    u64 class = read_pointer(memory, pool + layout->pool_holder);
    u32 name = (u32)read_number(memory, constant_part + layout->name_index, sizeof(u16));
    u32 signature = (u32)read_number(memory, constant_part + classes->signature_index, sizeof(u16));
    u32 source =
        (u32)read_number(memory,
                         classes->source_index_in_pool ? pool + classes->source_index_in_pool
                                                       : class + classes->source_index_in_class,
                         sizeof(u16));
    return hotspot_read_symbol(vm, memory, read_pointer(memory, class + layout->class_name),
                               &out->class) &&
           hotspot_read_constant(vm, memory, pool, name, &out->name) &&
           hotspot_read_constant(vm, memory, pool, signature, &out->signature) &&
           (!source || hotspot_read_constant(vm, memory, pool, source, &out->source)) &&
           read_lines(vm, memory, constant_part, out);
}

// Java's own backtraces leave these out.
static bool is_hidden(const char *class)
{
    return strstr(class, "$$Lambda") || text_starts_with(class, "java/lang/invoke/LambdaForm$") ||
           (text_starts_with(class, "java/lang/invoke/") && text_ends_with(class, "$Holder"));
}

// The JVM spells a character beyond U+FFFF as two surrogates, of three bytes each.
static void add_name(struct buffer *out, struct bytes raw, u8 separator)
{
    for (size_t i = 0; i < raw.size; i++) {
        const u8 *at = raw.data + i;
        if (raw.size - i >= 6 && at[0] == 0xed && at[1] >> 4 == 0xa && at[3] == 0xed) {
            text_add_code_point(out, 0x10000 + ((at[1] & 0xfU) << 16 | (at[2] & 0x3fU) << 10 |
                                                (at[4] & 0xfU) << 6 | (at[5] & 0x3fU)));
            i += 5;
        } else if (*at) {
            buffer_add_byte(out, *at == '/' ? separator : *at);
        }
    }
}

// The name, and then the file from its top package on, each with its NUL.
static void spell(struct method_parts *parts, struct buffer *out)
{
    const char *class = buffer_text(&parts->class);
    // A hidden class has an address or a hash at its end, which differs from run to run.
    const char *slash = strrchr(class, '/');
    const char *end = strstr(class, "+0x");
    if (!end && slash && slash[1] && !slash[1 + strspn(slash + 1, "0123456789")])
        end = slash;
    struct bytes plain = { parts->class.items, end ? (size_t)(end - class) : parts->class.count };
    add_name(out, plain, '.');
    buffer_add_byte(out, '.');
    add_name(out, buffer_bytes(&parts->name), '.');
    buffer_add_byte(out, 0);

    while (plain.size && plain.data[plain.size - 1] != '/')
        plain.size--;
    if (parts->source.count) {
        add_name(out, plain, '/');
        add_name(out, buffer_bytes(&parts->source), '/');
    }
    buffer_add_byte(out, 0);
}

static struct known_method *pack(struct method_parts *parts, size_t *size)
{
    scoped(buffer_free) struct buffer texts = { 0 };
    spell(parts, &texts);
    size_t lines_size = parts->lines.count * sizeof(struct line_entry);
    *size = sizeof(struct known_method) + lines_size + texts.count;
    struct known_method *known = alloc_zeroed(*size, 1);
    char *name = memcpy((char *)known->lines + lines_size, texts.items, texts.count);
    const char *file = name + strlen(name) + 1;
    known->symbol = (struct managed_symbol){
        .name = name,
        .file = file,
        .short_file = text_base_name(file),
        // Overloads without lines, and those on one line, differ only in this.
        .variant = (u32)text_hash(buffer_text(&parts->signature)) >> 12,
        .is_plumbing = is_hidden(buffer_text(&parts->class)),
        .is_sleep = text_starts_with(name, "java.lang.Thread.sleep"),
    };
    for (; known->line_count < parts->lines.count; known->line_count++) {
        struct line_entry entry = parts->lines.items[known->line_count];
        known->lines[known->line_count] = entry;
        if (!known->symbol.first_line || entry.line < known->symbol.first_line)
            known->symbol.first_line = entry.line;
    }
    return known;
}

static const struct known_method *find_method(struct hotspot *vm, struct memory *memory, u64 method,
                                              u64 cookie)
{
    struct managed_frame key = { .id = method, .cookie = cookie };
    const struct known_method *known = code_cache_find(&vm->methods, &key);
    if (known)
        return known;
    scoped(method_parts_free) struct method_parts parts = { 0 };
    if (!read_parts(vm, memory, method, &parts) ||
        hotspot_method_cookie(vm, memory, method) != cookie)
        return NULL;
    size_t size;
    struct known_method *added = pack(&parts, &size);
    code_cache_add(&vm->methods, &key, added, size);
    return added;
}

// The entries need not be in order.
static u32 line_at(const struct known_method *known, s32 index)
{
    struct line_entry best = { 0 };
    for (size_t i = 0; i < known->line_count; i++) {
        struct line_entry entry = known->lines[i];
        if (entry.index == (index < 0 ? 0 : index))
            return entry.line;
        if (entry.index < index && entry.index >= best.index)
            best = entry;
    }
    return best.line;
}

bool hotspot_name_method(struct hotspot *vm, struct memory *memory, u64 method, u64 cookie,
                         s32 index, s32 other_index, struct managed_symbol *out)
{
    const struct known_method *known = find_method(vm, memory, method, cookie);
    if (!known)
        return false;
    *out = known->symbol;
    u32 line = line_at(known, index);
    out->line = index == other_index || line == line_at(known, other_index) ? line : 0;
    return true;
}
