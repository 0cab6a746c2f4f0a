#include "runtime/python/cells.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/inspect/repr.h"

enum { MAX_CELLS = 1 << 14 };

// __main__.get_ipython.__self__.compile._filename_map, from each cell's file to its number.
static u64 find_numbers(const struct python_heap *heap, u64 interpreters)
{
    u64 hint = 0;
    u64 interpreter = python_main_interpreter(heap, interpreters);
    u64 modules = python_read_field(heap, interpreter, heap->row->interpreter_modules);
    u64 globals = python_module_globals(heap, modules, "__main__", &hint);
    u64 method = python_dict_get(heap, globals, "get_ipython", &(u64){ 0 });
    u64 shell = python_read_field(heap, method, heap->row->object_size + 8); // After its function.
    u64 compiler = python_attribute(heap, shell, "compile", &(u64){ 0 });
    return python_attribute(heap, compiler, "_filename_map", &(u64){ 0 });
}

static bool find_number(const struct python_heap *heap, u64 interpreters, const char *file,
                        u64 *out)
{
    scoped(memory_free) struct python_item *cells = alloc_zeroed(MAX_CELLS, sizeof(*cells));
    scoped(buffer_free) struct buffer name = { 0 };
    for (size_t i = python_dict_items(heap, find_numbers(heap, interpreters), cells, MAX_CELLS);
         i--;) {
        if (python_read_string(heap, cells[i].key, &name) && text_equal(buffer_text(&name), file))
            return python_value_u64(heap, cells[i].value, out);
    }
    return false;
}

bool python_add_cell_name(const struct python_heap *heap, u64 interpreters, const char *file,
                          struct buffer *out)
{
    static const char terminal[] = "<ipython-input-";
    u64 number;
    if (text_starts_with(file, terminal))
        number = strtoull(file + strlen(terminal), NULL, 10);
    else if (!strstr(file, "/ipykernel_") || text_ends_with(file, "/ipykernel_launcher.py") ||
             !find_number(heap, interpreters, file, &number))
        return false;
    buffer_printf(out, "Cell In[%lu]", number);
    return true;
}
