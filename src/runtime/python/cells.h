// The cells of IPython and Jupyter, whose code has the name of a file that does not exist.
#pragma once

#include "runtime/python/objects.h"

// Appends "Cell In[3]", as tracebacks spell it. False if `file` is no cell's, or its number cannot
// be read. `interpreters` is the address of their list.
bool python_add_cell_name(const struct python_heap *heap, u64 interpreters, const char *file,
                          struct buffer *out);
