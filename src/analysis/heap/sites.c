#include "analysis/heap/sites.h"

#include <string.h>

#include "base/text.h"

static const char *const library_modules[] = {
    "libc.so",   "libc-2.",   "ld-linux", "ld-musl",     "libpthread",  "libstdc++.",  "libc++.",
    "libc++abi", "libgcc_s.", "libstd-",  "libjemalloc", "libtcmalloc", "libmimalloc",
};

static const char *const library_prefixes[] = {
    "operator new", "std::",     "__gnu_cxx::", "alloc::",      "core::",  "hashbrown::",
    "<std::",       "<alloc::",  "<core::",     "<hashbrown::", "__rust_", "__rdl_",
    "__rg_",        "__rustc::", "PyMem_",      "_PyMem_",
};

static const char *const library_names[] = {
    "_start",           "xmalloc",           "xcalloc",          "xrealloc",
    "xstrdup",          "g_malloc",          "g_malloc0",        "g_realloc",
    "PyObject_Malloc",  "PyObject_Calloc",   "PyObject_Realloc", "_PyObject_Malloc",
    "_PyObject_Calloc", "_PyObject_Realloc",
};

// A template's code is in the program, and an inlined function may lack its namespace.
static const char *const library_folders[] = {
    "/include/c++/",      "/rustc/",           "/rust/deps/", "/library/alloc/src/",
    "/library/core/src/", "/library/std/src/",
};

static const char *const installed_folders[] = {
    "<frozen ", "/lib/python", "/lib64/python", "/site-packages/", "/lib/ruby/",
    "/gems/",   "/vendor/",    "/share/perl",   "/perl5/",
};

static bool holds_any(const char *text, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strstr(text, parts[i]))
            return true;
    }
    return false;
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_starts_with(text, prefixes[i]))
            return true;
    }
    return false;
}

static bool is_library_code(const struct tables *tables, struct frame_row frame,
                            const struct function_row *function)
{
    const char *name = tables_text(tables, function->name);
    const char *module = tables_text(tables, tables->modules.items[function->module].path);
    if (starts_with_any(text_base_name(module), library_modules, array_count(library_modules)) ||
        starts_with_any(name, library_prefixes, array_count(library_prefixes)))
        return true;
    for (size_t i = 0; i < array_count(library_names); i++) {
        if (text_equal(name, library_names[i]))
            return true;
    }
    // Like `<T as alloc::string::ToString>::to_string`. A program's own type has a path.
    const char *trait = *name == '<' ? strstr(name, " as ") : NULL;
    if (trait && !memchr(name, ':', (size_t)(trait - name)) &&
        starts_with_any(trait + strlen(" as "), library_prefixes, array_count(library_prefixes)))
        return true;
    return holds_any(tables_text(tables, function->source ?: frame.file), library_folders,
                     array_count(library_folders));
}

bool function_is_installed(const struct tables *tables, struct function_row function)
{
    return holds_any(tables_text(tables, function.file), installed_folders,
                     array_count(installed_folders));
}

bool allocation_sites_has(struct allocation_sites *sites, const struct tables *tables,
                          frame_id frame, bool stack_has_managed)
{
    vector_resize(&sites->is_interpreter, tables->modules.count);
    for (; sites->functions_seen < tables->functions.count; sites->functions_seen++) {
        const struct function_row *seen = &tables->functions.items[sites->functions_seen];
        if (seen->flags & FUNCTION_PLUMBING && seen->module)
            sites->is_interpreter.items[seen->module] = true;
    }
    struct function_row function = tables_frame_function(tables, frame);
    if (function.kind != FUNCTION_NATIVE)
        return function.kind == FUNCTION_MANAGED || function.kind == FUNCTION_JIT;
    return !(stack_has_managed && sites->is_interpreter.items[function.module]) &&
           !is_library_code(tables, tables->frames.items[frame], &function);
}

void allocation_sites_free(struct allocation_sites *sites)
{
    vector_free(&sites->is_interpreter);
    sites->functions_seen = 0;
}
