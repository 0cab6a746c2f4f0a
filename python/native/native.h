// stackline._native: what of the Python package must be fast. One build serves every CPython from
// 3.9 on that has a GIL, and that lock guards all state here.
#pragma once

#ifndef NATIVE_WITH_FULL_API
#define Py_LIMITED_API 0x03090000
#endif
#include <Python.h>
#include <stackline.h>

#include "stackline/strand_layout.h"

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
bool events_add(PyObject *module);
bool strands_add(PyObject *module);
bool tasks_add(PyObject *module);
bool hooks_add(PyObject *module);
bool adapters_add(PyObject *module);

// An event of the library's, and its names for a recorder. It is never freed.
struct event {
    struct stackline_event *own;
    struct strand_event shown;
    char texts[];
};

// event.c. The texts are subsystem, name, function and file; any may be NULL. NULL with an
// exception.
const struct event *event_find(const char *const texts[4], uint32_t line, uint32_t color);

// strand.c. A zone holds no state of its own, so any number of threads and tasks can be inside one
// at once. Its blocks are kept by the strand that is running. This gives the new block, or NULL.
struct stackline_block *strand_open(const struct event *event);
void strand_close(const struct event *event);
struct stackline_block *strand_find(const struct event *event);

// tasks.c. A context is the one that is about to be entered, or NULL for the current one. None of
// these raises, or disturbs an exception at an end.
struct strand;
extern PyObject *scope_variable;

// Each result, even NULL, goes to task_step_end.
struct strand *task_step_begin(PyObject *task, PyObject *context);
struct strand *task_creation_begin(PyObject *task, PyObject *context);
void task_step_end(struct strand *strand);

// Gives the running strand the labels of a context, for a while.
struct labels_visit {
    const struct strand *strand;
    PyObject *before;
};

struct labels_visit labels_visit_begin(PyObject *context);
void labels_visit_end(struct labels_visit visit);

// Before any use of zones or labels: follows the loops that the program has imported since the
// last. False only with an exception like KeyboardInterrupt.
bool tasks_prepare(void);

// hooks.c. Whether this is the interpreter whose tasks are followed.
bool hooks_apply_here(void);
void hooks_follow_asyncio(void);
PyObject *method_bind(PyObject *function, PyObject *instance);
