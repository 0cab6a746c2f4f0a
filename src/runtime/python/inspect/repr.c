#include "runtime/python/inspect/repr.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/inspect/show.h"

enum { TYPE_NAME_SIZE = 96, TYPE_ON_HEAP = 1 << 9, MAX_BASES = 16 };

// Byte by byte, since the name may end where its mapping does.
static bool read_type_name(const struct python_heap *heap, u64 type, char out[TYPE_NAME_SIZE])
{
    u64 name = python_read_field(heap, type, heap->row->layout.type_name);
    memset(out, 0, TYPE_NAME_SIZE);
    for (size_t i = 0; name && i < TYPE_NAME_SIZE - 1; i++) {
        if (!memory_read(heap->memory, name + i, &out[i], 1))
            return false;
        if (!out[i])
            break;
    }
    return *out;
}

u64 python_base_type(const struct python_heap *heap, u64 object, const char *type_name)
{
    u64 type = python_read_field(heap, object, heap->row->layout.object_type);
    char name[TYPE_NAME_SIZE];
    for (int i = 0; i < MAX_BASES && read_type_name(heap, type, name); i++) {
        if (text_equal(name, type_name))
            return type;
        type = python_read_field(heap, type, heap->row->inside.type_base);
    }
    return 0;
}

static bool show_none(struct show *show, u64 object)
{
    buffer_add_text(show->out, "None");
    return true;
}

static const struct builtin {
    const char *name;
    bool (*show)(struct show *show, u64 object);
    const char *elided; // For a container that is inside itself, or too deep.
} builtins[] = {
    { "NoneType", show_none, NULL },
    { "bool", show_bool, NULL },
    { "int", show_int, NULL },
    { "long", show_long, NULL },
    { "unicode", show_unicode, NULL },
    { "float", show_float, NULL },
    { "str", show_str, NULL },
    { "bytes", show_bytes, NULL },
    { "list", show_list, "[...]" },
    { "tuple", show_tuple, "(...)" },
    { "dict", show_dict, "{...}" },
    { "set", show_set, "{...}" },
    { "frozenset", show_frozenset, "frozenset(...)" },
    { "collections.OrderedDict", show_ordered_dict, "{...}" },
    { "collections.deque", show_deque, "[...]" },
};

// NULL unless that very type is one of them. A class of the program's may have any name but one
// with a dot.
static const struct builtin *find_builtin(const struct show *show, u64 type, const char *name)
{
    if (field(show, type, show->heap->row->type_flags) & TYPE_ON_HEAP && !strchr(name, '.'))
        return NULL;
    for (size_t i = 0; i < array_count(builtins); i++) {
        if (text_equal(name, builtins[i].name))
            return &builtins[i];
    }
    return NULL;
}

// False if the object is inside itself, or too deep.
static bool enter(struct show *show, u64 object)
{
    for (size_t i = 0; i < show->depth; i++) {
        if (show->parents[i] == object)
            return false;
    }
    if (show->depth == MAX_DEPTH)
        return false;
    show->parents[show->depth++] = object;
    return true;
}

// `names` are the fields of a named tuple, or 0.
static bool show_builtin(struct show *show, const struct builtin *builtin, u64 object, u64 names)
{
    if (!builtin->elided)
        return builtin->show(show, object);
    if (!enter(show, object)) {
        buffer_add_text(show->out, builtin->elided);
        return true;
    }
    bool shown = (names && show_named_tuple(show, object, names)) || builtin->show(show, object);
    show->depth--;
    return shown;
}

static bool show_enum(struct show *show, u64 object, u64 type, const char *name)
{
    const struct python_heap *heap = show->heap;
    if (!python_value_is_a(heap, type, heap->row->minor >= 11 ? "EnumType" : "EnumMeta"))
        return false;
    u64 value = python_attribute(heap, object, "_value_", &(u64){ 0 });
    if (!value || !enter(show, object))
        return false;
    buffer_printf(show->out, "<%s", name);
    // Several flags together may have no name.
    u64 member = python_attribute(heap, object, "_name_", &(u64){ 0 });
    scoped(buffer_free) struct buffer text = { 0 };
    if (python_value_is_a(heap, member, "str") && python_read_string(heap, member, &text))
        buffer_printf(show->out, ".%.*s", TYPE_NAME_SIZE, buffer_text(&text));
    buffer_add_text(show->out, ": ");
    show_object(show, value);
    buffer_add_byte(show->out, '>');
    show->depth--;
    return true;
}

// As a call of its class with the value of its built-in base, whatever repr it may have itself.
static bool show_derived(struct show *show, u64 object, u64 type, const char *name)
{
    const struct python_row *row = show->heap->row;
    const struct builtin *builtin = NULL;
    u64 names = 0;
    char base[TYPE_NAME_SIZE];
    for (int i = 0; !builtin && i < MAX_BASES && read_type_name(show->heap, type, base); i++) {
        // Before 3.5 it keeps its order in objects of its own.
        if (row->minor < 5 && text_equal(base, "OrderedDict"))
            return false;
        builtin = find_builtin(show, type, base);
        u64 attributes = field(show, type, row->inside.type_base + 8); // tp_dict
        names = names ?: python_dict_get(show->heap, attributes, "_fields", &(u64){ 0 });
        type = field(show, type, row->inside.type_base);
    }
    if (!builtin)
        return false;
    const char *dot = strrchr(name, '.');
    buffer_printf(show->out, "%s%s(", text_starts_with(name, "numpy.") ? "np." : "",
                  dot ? dot + 1 : name);
    bool shown = show_builtin(show, builtin, object, builtin->show == show_tuple ? names : 0);
    buffer_add_byte(show->out, ')');
    return shown;
}

static bool show_value(struct show *show, u64 object, u64 type, const char *name)
{
    const struct builtin *builtin = find_builtin(show, type, name);
    if (builtin && !strchr(name, '.'))
        return show_builtin(show, builtin, object, 0);
    return (text_starts_with(name, "numpy.") &&
            show_numpy_scalar(show, object, name + strlen("numpy."))) ||
           show_enum(show, object, type, name) || show_derived(show, object, type, name);
}

void show_object(struct show *show, u64 object)
{
    u64 type = field(show, object, show->heap->row->layout.object_type);
    char name[TYPE_NAME_SIZE];
    size_t start = show->out->count;
    if (!read_type_name(show->heap, type, name)) {
        buffer_add_text(show->out, "<unreadable>");
    } else if (!show_value(show, object, type, name)) {
        show->out->count = start;
        buffer_printf(show->out, "<%s at 0x%lx>", name, object);
    }
}

void python_value_show(const struct python_heap *heap, u64 object, size_t limit, struct buffer *out)
{
    struct show show = { .heap = heap, .out = out, .end = out->count + limit };
    show_object(&show, object);
}
