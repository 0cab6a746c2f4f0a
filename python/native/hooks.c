// Learns when a thread turns from one task to another. Python has no hook for that, and a wrapper
// would show in tracebacks and to whoever compares attributes. So the C functions behind a few
// methods are exchanged, for ones that call them. Every object stays the one that it was.
//
//     Context.run        asyncio's own loop runs every callback and step through it
//     Task.__init__      an eager task takes its first step there
//     a task's step and wake-up, where a loop calls those directly, as uvloop does
//
// This file alone goes beyond the limited API: to context variables, and to the first members of a
// few structs, which have not moved since Python 3.3.
#define NATIVE_WITH_FULL_API
#include "native.h"

typedef PyObject *(*fast_function)(PyObject *, PyObject *const *, Py_ssize_t, PyObject *);

enum { STEP, WAKEUP, CALLBACK_TYPES }; // From 3.10 a wake-up is a built-in function instead.

static struct {
    fast_function context_run;
    initproc task_init;
    ternaryfunc call[CALLBACK_TYPES];
    PyCFunction wakeup;
} original;

// Other interpreters share the functions, and may not even share our GIL.
static PyInterpreterState *home;
static PyTypeObject *c_task_type, *python_task_type;

bool hooks_apply_here(void)
{
    return PyInterpreterState_Get() == __atomic_load_n(&home, __ATOMIC_RELAXED);
}

PyObject *method_bind(PyObject *function, PyObject *instance)
{
    return PyMethod_New(function, instance);
}

static bool is_task(PyObject *object)
{
    return (c_task_type && PyType_IsSubtype(Py_TYPE(object), c_task_type)) ||
           (python_task_type && PyType_IsSubtype(Py_TYPE(object), python_task_type));
}

// The task whose step the callback is, or NULL. It runs none of the program's code.
static PyObject *task_of(PyObject *callback)
{
    PyObject *owner = NULL;
    const char *type_name = Py_TYPE(callback)->tp_name;
    if (Py_TYPE(callback) == &PyCFunction_Type) {
        owner = PyCFunction_GetSelf(callback);
    } else if (Py_TYPE(callback) == &PyMethod_Type) {
        owner = PyMethod_Self(callback);
    } else if (!strcmp(type_name, "_asyncio.TaskStepMethWrapper") ||
               !strcmp(type_name, "TaskStepMethWrapper") ||
               !strcmp(type_name, "TaskWakeupMethWrapper")) {
        static PyObject *name;
        owner = PyObject_GetAttr(callback, name ?: (name = PyUnicode_FromString("__self__")));
        Py_DecRef(owner); // The callback holds it.
        if (!owner)
            PyErr_Clear();
    }
    if (owner && !python_task_type)
        hooks_follow_asyncio();
    return owner && is_task(owner) ? owner : NULL;
}

static PyObject *context_run(PyObject *context, PyObject *const *arguments, Py_ssize_t count,
                             PyObject *keywords)
{
    if (!count || !hooks_apply_here())
        return original.context_run(context, arguments, count, keywords);
    PyObject *task = task_of(arguments[0]), *result;
    if (task) {
        struct strand *strand = task_step_begin(task, context);
        result = original.context_run(context, arguments, count, keywords);
        task_step_end(strand);
    } else {
        struct labels_visit visit = labels_visit_begin(context);
        result = original.context_run(context, arguments, count, keywords);
        labels_visit_end(visit);
    }
    return result;
}

static int task_init(PyObject *task, PyObject *arguments, PyObject *keywords)
{
    if (!hooks_apply_here())
        return original.task_init(task, arguments, keywords);
    PyObject *context = keywords ? PyDict_GetItemString(keywords, "context") : NULL;
    struct strand *strand =
        task_creation_begin(task, context && PyContext_CheckExact(context) ? context : NULL);
    int result = original.task_init(task, arguments, keywords);
    task_step_end(strand);
    return result;
}

static PyObject *call_in_strand(ternaryfunc call, PyObject *callback, PyObject *arguments,
                                PyObject *keywords)
{
    PyObject *task = hooks_apply_here() ? task_of(callback) : NULL;
    struct strand *strand = task ? task_step_begin(task, NULL) : NULL;
    PyObject *result = call(callback, arguments, keywords);
    task_step_end(strand);
    return result;
}

static PyObject *call_step(PyObject *callback, PyObject *arguments, PyObject *keywords)
{
    return call_in_strand(original.call[STEP], callback, arguments, keywords);
}

static PyObject *call_wakeup(PyObject *callback, PyObject *arguments, PyObject *keywords)
{
    return call_in_strand(original.call[WAKEUP], callback, arguments, keywords);
}

static PyObject *task_wakeup(PyObject *task, PyObject *future)
{
    struct strand *strand = hooks_apply_here() ? task_step_begin(task, NULL) : NULL;
    PyObject *result = original.wakeup(task, future);
    task_step_end(strand);
    return result;
}

static PyTypeObject *type_in(PyObject *module, const char *name)
{
    PyObject *type = PyDict_GetItemString(PyModule_GetDict(module), name);
    return type && PyType_Check(type) ? (PyTypeObject *)new_reference(type) : NULL;
}

void hooks_follow_asyncio(void)
{
    if (python_task_type)
        return;
    PyObject *tasks = PyDict_GetItemString(PyImport_GetModuleDict(), "asyncio.tasks");
    // The second is the last name that the module sets.
    if (!tasks || !PyModule_Check(tasks) ||
        (PyDict_GetItemString(PyImport_GetModuleDict(), "_asyncio") &&
         !PyDict_GetItemString(PyModule_GetDict(tasks), "_CTask")))
        return;
    python_task_type = type_in(tasks, "_PyTask");
    c_task_type = python_task_type ? type_in(tasks, "_CTask") : NULL;
    if (c_task_type && !strcmp(c_task_type->tp_name, "_asyncio.Task") &&
        c_task_type->tp_init != task_init) {
        original.task_init = c_task_type->tp_init;
        c_task_type->tp_init = task_init;
    }
}

// follow_callbacks(step, wakeup), with those of any one task.
static PyObject *follow_callbacks(PyObject *module, PyObject *arguments)
{
    static const ternaryfunc ours[CALLBACK_TYPES] = { call_step, call_wakeup };
    PyObject *callbacks[CALLBACK_TYPES];
    if (!PyArg_ParseTuple(arguments, "OO", &callbacks[STEP], &callbacks[WAKEUP]))
        return NULL;
    for (int which = 0; which < CALLBACK_TYPES; which++) {
        PyTypeObject *type = Py_TYPE(callbacks[which]);
        if (type == &PyMethod_Type || !task_of(callbacks[which]))
            continue;
        if (type == &PyCFunction_Type) {
            PyMethodDef *method = ((PyCFunctionObject *)callbacks[which])->m_ml;
            if (method->ml_flags == METH_O && !original.wakeup) {
                original.wakeup = method->ml_meth;
                method->ml_meth = task_wakeup;
            }
        } else if (type->tp_call != ours[which]) {
            original.call[which] = type->tp_call;
            type->tp_call = ours[which];
        }
    }
    return new_reference(Py_None);
}

// The descriptor gets a definition of ours, and the interpreter's own stays as it is.
static bool follow_contexts(void)
{
    static PyMethodDef definition;
    PyObject *run = PyObject_GetAttrString((PyObject *)&PyContext_Type, "run");
    if (!run)
        return false;
    PyMethodDef **method = &((PyMethodDescrObject *)run)->d_method;
    bool is_known = Py_TYPE(run) == &PyMethodDescr_Type &&
                    (*method)->ml_flags == (METH_FASTCALL | METH_KEYWORDS);
    if (is_known && *method != &definition) {
        definition = **method;
        original.context_run = (fast_function)(void (*)(void))definition.ml_meth;
        definition.ml_meth = AS_METHOD(context_run);
        *method = &definition;
    }
    Py_DecRef(run);
    if (!is_known)
        PyErr_SetString(PyExc_ImportError, "this Python's Context.run is of an unknown kind");
    return is_known;
}

static void leave_home(void)
{
    home = NULL;
    c_task_type = python_task_type = NULL;
}

bool hooks_add(PyObject *module)
{
    static PyMethodDef functions[] = {
        { "follow_callbacks", follow_callbacks, METH_VARARGS, NULL },
        { 0 },
    };
    if (!(scope_variable = PyContextVar_New("stackline.labels", NULL)) ||
        PyObject_SetAttrString(module, "scope", scope_variable) < 0 ||
        PyModule_AddFunctions(module, functions) < 0 || !follow_contexts())
        return false;
    leave_home();
    home = PyInterpreterState_Get();
    Py_AtExit(leave_home);
    hooks_follow_asyncio();
    return true;
}
