#include "analysis/heap/sites.h"

#include "analysis/own/standard_library.h"
#include "base/text.h"

static bool is_library_code(const struct tables *tables, struct frame_row frame,
                            const struct function_row *function)
{
    const char *name = tables_text(tables, function->name);
    const char *module =
        text_base_name(tables_text(tables, tables->modules.items[function->module].path));
    return standard_library_has_module(module) ||
           standard_library_has_function(name,
                                         tables_text(tables, function->source ?: frame.file)) ||
           text_starts_with_any(module, TEXTS("libjemalloc", "libtcmalloc", "libmimalloc")) ||
           text_starts_with_any(name, TEXTS("PyMem_", "_PyMem_")) ||
           text_is_any(name,
                       TEXTS("xmalloc", "xcalloc", "xrealloc", "xstrdup", "g_malloc", "g_malloc0",
                             "g_realloc", "PyObject_Malloc", "PyObject_Calloc", "PyObject_Realloc",
                             "_PyObject_Malloc", "_PyObject_Calloc", "_PyObject_Realloc"));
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
