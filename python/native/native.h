// stackline._native: what of the Python package must be fast. One build serves every CPython from
// 3.9 on that has a GIL, and that lock guards all state here.
#pragma once

#define Py_LIMITED_API 0x03090000
#include <Python.h>
#include <stackline.h>

// 3.9 has this convention, but only 3.10 shows it to the limited API.
#ifndef METH_FASTCALL
#define METH_FASTCALL 0x0080
#endif
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

// The interpreter's own function, since the width of the count differs between versions, and to
// mix widths stalls the processor.
static inline PyObject *new_reference(PyObject *object)
{
    Py_IncRef(object);
    return object;
}

// A str as bytes, with escapes for lone surrogates. `what` names it in the error.
PyObject *text_encode(PyObject *text, const char *what);

// For instances of the types here, none of which the garbage collector tracks.
void object_free(PyObject *object);

// The module keeps the type alive. NULL with an exception.
PyTypeObject *module_add_type(PyObject *module, const char *name, PyType_Spec *spec);

// Each is false with an exception.
bool zones_add(PyObject *module);
bool strands_add(PyObject *module);

// A zone holds no state of its own, so any number of threads and tasks can be inside one at once.
// Its blocks are kept by the strand that is running. This gives the new block, or NULL.
struct stackline_block *strand_open(struct stackline_event *event);
void strand_close(struct stackline_event *event);
struct stackline_block *strand_find(struct stackline_event *event);
