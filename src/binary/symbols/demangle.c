#include "binary/symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"

enum {
    CXX_MAX_SIZE = DEMANGLE_RECURSION_LIMIT / 2, // libiberty refuses longer ones.
    PACK_MAX_NODES = 20000,
    SIGNATURE_MAX_SIZE = 240,
    RUST_HASH_SIZE = 16,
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
                   const char *name, int options, struct buffer *out)
{
    struct sink sink = { .out = out, .limit = out->count + NAME_MAX_SIZE };
    if (setjmp(sink.full)) {
        buffer_add_text(sink.out, "...");
        return true;
    }
    if (demangler(name, options, sink_add, &sink))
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

// Copies the symbol without its version and its clone suffixes. Returns the size of those.
static size_t copy_plain(const char *symbol, char name[static NAME_MAX_SIZE + 1])
{
    size_t size = strnlen(symbol, NAME_MAX_SIZE);
    memcpy(name, symbol, size);
    name[size] = 0;
    if (size)
        *strchrnul(name + 1, '@') = 0;
    for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
        const char *rest = dot;
        for (size_t suffix_size; (suffix_size = clone_suffix_size(rest));)
            rest += suffix_size;
        if (!*rest) {
            *dot = 0;
            return (size_t)(rest - dot);
        }
    }
    return 0;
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
static bool has_huge_pack(const char *name, int options)
{
    if (!strstr(name, "Dp") && !strstr(name, "sp") && !strstr(name, "sZ") && !strstr(name, "sP"))
        return false;
    scoped(memory_free) void *nodes = NULL;
    unsigned budget = PACK_MAX_NODES;
    const struct demangle_component *tree = cplus_demangle_v3_components(name, options, &nodes);
    return !tree || !fits(tree, &budget);
}

static bool expand_cxx(const char *name, struct buffer *out)
{
    // The parameters come last and are not read, so the start of a long name is often enough.
    char start[CXX_MAX_SIZE + 1] = { 0 };
    memcpy(start, name, strnlen(name, CXX_MAX_SIZE));
    return !has_huge_pack(start, DMGL_NO_OPTS) &&
           expand(cplus_demangle_v3_callback, start, DMGL_NO_OPTS, out);
}

bool is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

void demangle(const char *symbol, struct buffer *out)
{
    char name[NAME_MAX_SIZE + 1];
    copy_plain(symbol, name);

    // Rust goes first, because its legacy names are valid C++ too.
    if (is_mangled(name) &&
        (expand(rust_demangle_callback, name, DMGL_NO_OPTS, out) || expand_cxx(name, out)))
        return;
    buffer_add_text(out, name);
    if (symbol[strlen(name)] && strlen(name) == NAME_MAX_SIZE)
        buffer_add_text(out, "...");
}

// The digits of a legacy Rust name, which ends in "17h", its hash and "E"; otherwise NULL.
static const char *rust_hash(const char *name)
{
    size_t size = strlen(name);
    if (size < strlen("_ZN17hE") + RUST_HASH_SIZE || name[size - 1] != 'E')
        return NULL;
    const char *hash = name + size - 1 - RUST_HASH_SIZE;
    return text_starts_with(hash - 3, "17h") && strspn(hash, "0123456789abcdef") == RUST_HASH_SIZE
               ? hash
               : NULL;
}

// What is too long to read, or to demangle, is told from others by a hash.
static void add_parameters(const char *name, const char *demangled, struct buffer *out)
{
    const int options = DMGL_PARAMS | DMGL_RET_DROP;
    scoped(buffer_free) struct buffer whole = { 0 };
    const char *rest = NULL;
    if (strlen(name) <= CXX_MAX_SIZE && !has_huge_pack(name, options) &&
        expand(cplus_demangle_v3_callback, name, options, &whole) && whole.count < NAME_MAX_SIZE &&
        text_starts_with(buffer_text(&whole), demangled))
        rest = buffer_text(&whole) + strlen(demangled);
    if (rest && strlen(rest) <= SIGNATURE_MAX_SIZE) {
        buffer_add_text(out, rest);
        return;
    }
    const char *hashed = rest ?: name;
    buffer_printf(out, "%.*s...%08x)", SIGNATURE_MAX_SIZE, rest ?: "(", (u32)text_hash(hashed));
}

static u32 private_number(const char *suffixes)
{
    static const char *const kinds[] = { ".lto_priv.", ".llvm.", ".__uniq." };
    u32 number = 0;
    for (size_t i = 0; i < array_count(kinds); i++) {
        const char *at = strstr(suffixes, kinds[i]);
        if (!at)
            continue;
        for (at += strlen(kinds[i]); isdigit((u8)*at); at++)
            number = 10 * number + (u32)(*at - '0');
        return number + 1;
    }
    return 0;
}

struct symbol_traits demangle_traits(const char *symbol, const char *demangled,
                                     struct buffer *signature)
{
    char name[NAME_MAX_SIZE + 1];
    bool has_suffix = copy_plain(symbol, name);
    const char *hash = is_mangled(name) ? rust_hash(name) : NULL;
    struct symbol_traits traits = { .is_rust = hash || text_starts_with(name, "_R") };
    if (hash)
        buffer_printf(signature, "::h%.*s", RUST_HASH_SIZE, hash);
    else if (text_starts_with(name, "_Z") && !text_starts_with(demangled, "_Z"))
        add_parameters(name, demangled, signature);
    if (has_suffix) {
        traits.private_number = private_number(symbol + strlen(name));
        traits.is_clone = true;
    }
    return traits;
}
