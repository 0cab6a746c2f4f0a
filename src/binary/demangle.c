#include "binary/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/scope.h"
#include "base/text.h"

enum {
    CXX_MAX_SIZE = DEMANGLE_RECURSION_LIMIT / 2, // libiberty refuses longer ones.
    PACK_MAX_NODES = 20000,
};

struct sink {
    struct buffer *out;
    size_t limit;
    jmp_buf full;
};

// Back references let a short name expand to gigabytes, and libiberty has no way to say stop.
static void sink_add(const char *text, size_t size, void *context)
{
    struct sink *sink = context;
    buffer_add(sink->out, text, min_u64(size, sink->limit - sink->out->count));
    if (sink->out->count == sink->limit)
        longjmp(sink->full, 1);
}

static bool expand(int (*demangler)(const char *, int, demangle_callbackref, void *),
                   const char *name, struct buffer *out)
{
    struct sink sink = { .out = out, .limit = out->count + NAME_MAX_SIZE };
    if (setjmp(sink.full)) {
        buffer_add_text(sink.out, "...");
        return true;
    }
    if (demangler(name, DMGL_NO_OPTS, sink_add, &sink))
        return true;
    sink.out->count = sink.limit - NAME_MAX_SIZE;
    return false;
}

// The size of the clone suffix that starts `text`, or 0.
static size_t clone_suffix_size(const char *text)
{
    static const char *const kinds[] = { ".cold",      ".isra",       ".part",
                                         ".constprop", ".lto_priv",   ".llvm",
                                         ".__uniq",    ".localalias", ".specialized" };
    for (size_t i = 0; i < array_count(kinds); i++) {
        if (!text_starts_with(text, kinds[i]))
            continue;
        size_t size = strlen(kinds[i]);
        while (text[size] == '.' && isdigit((u8)text[size + 1]))
            size += 1 + strspn(text + size + 1, "0123456789");
        return size;
    }
    return 0;
}

static void drop_clone_suffixes(char *name)
{
    for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        const char *rest = dot;
        for (size_t size; (size = clone_suffix_size(rest));)
            rest += size;
        if (!*rest)
            *dot = 0;
    }
}

// Whether the tree, with its back references spelled out, has at most *budget nodes.
static bool fits(const struct demangle_component *node, unsigned *budget)
{
    if (!node || !*budget)
        return !node;
    --*budget;
    switch (node->type) {
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
        return true;
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_LAMBDA:
        return fits(node->u.s_unary_num.sub, budget);
    default:
        return fits(node->u.s_binary.left, budget) && fits(node->u.s_binary.right, budget);
    }
}

// To expand or count a parameter pack, libiberty first searches a subtree. That prints nothing, so
// the sink cannot end it.
static bool has_huge_pack(const char *name)
{
    if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ") && !strstr(name, "sP"))
        return false;
    scoped(memory_free) void *nodes = NULL;
    unsigned budget = PACK_MAX_NODES;
    const struct demangle_component *tree =
        cplus_demangle_v3_components(name, DMGL_NO_OPTS, &nodes);
    return !tree || !fits(tree, &budget);
}

static bool expand_cxx(const char *name, struct buffer *out)
{
    // The parameters come last and are not read, so the start of a long name is often enough.
    char start[CXX_MAX_SIZE + 1] = { 0 };
    memcpy(start, name, strnlen(name, CXX_MAX_SIZE));
    return !has_huge_pack(start) && expand(cplus_demangle_v3_callback, start, out);
}

bool is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

void demangle(const char *symbol, struct buffer *out)
{
    char name[NAME_MAX_SIZE + 1];
    size_t size = strnlen(symbol, NAME_MAX_SIZE);
    memcpy(name, symbol, size);
    name[size] = 0;
    if (size)
        *strchrnul(name + 1, '@') = 0;
    drop_clone_suffixes(name);

    // Rust goes first, because its legacy names are valid C++ too.
    if (is_mangled(name) && (expand(rust_demangle_callback, name, out) || expand_cxx(name, out)))
        return;
    buffer_add_text(out, name);
    if (symbol[strlen(name)] && strlen(name) == NAME_MAX_SIZE)
        buffer_add_text(out, "...");
}
