// Runs each step of an asyncio task in the task's strand, and other work with its context's labels.
#include "strand.h"

PyObject *scope_variable;

// All that belongs to one life of the interpreter.
static struct {
    PyObject *getattr, *attribute, *packed, *get, *no_labels, *modules;
    bool has_labels, has_kept_strands; // Ever. Until then there is nothing to look for.
    Py_ssize_t module_count;           // When the program's event loops were last looked for.
    unsigned long epoch;               // Goes up each time that more is followed.
} state;

// Equals the epoch once no step can be under way on this thread that began unseen.
static _Thread_local unsigned long settled_epoch __attribute__((tls_model("initial-exec")));

struct raised {
    PyObject *type, *value, *traceback;
};

// Whatever goes wrong with us is dropped, and the program's own exception stays as it was.
static struct raised raised_take(void)
{
    struct raised raised;
    PyErr_Fetch(&raised.type, &raised.value, &raised.traceback);
    return raised;
}

static void raised_restore(struct raised raised)
{
    PyErr_Restore(raised.type, raised.value, raised.traceback);
}

// Of the context, or with NULL of the current one. NULL outside all `with labels`.
static PyObject *labels_of(PyObject *context)
{
    if (!state.has_labels)
        return NULL;
    PyObject *scope = context
                          ? PyObject_CallMethodObjArgs(context, state.get, scope_variable, NULL)
                          : PyObject_CallMethodObjArgs(scope_variable, state.get, Py_None, NULL);
    PyObject *packed = scope && scope != Py_None ? PyObject_GetAttr(scope, state.packed) : NULL;
    Py_XDECREF(scope);
    if (!packed || packed == Py_None) {
        PyErr_Clear();
        Py_CLEAR(packed);
    }
    return packed;
}

static struct strand *innermost_task(void)
{
    struct strand *strand = strand_running();
    while (strand && !strand->notice.task_address)
        strand = strand->outer;
    return strand;
}

static void keep_and_leave(struct strand *strand)
{
    PyObject *task = (PyObject *)(uintptr_t)strand->notice.task_address;
    if (strand->outer && notice_publish(strand) && !strand->is_kept) {
        struct raised raised = raised_take();
        strand->is_kept = PyObject_GenericSetAttr(task, state.attribute, &strand->ob_base) == 0;
        state.has_kept_strands = true;
        raised_restore(raised);
    }
    strand_leave(strand);
}

static void leave_loose_strand(void)
{
    struct strand *strand = innermost_task();
    if (!strand || !strand->is_loose)
        return;
    PyObject *task = (PyObject *)(uintptr_t)strand->notice.task_address;
    strand->is_loose = false;
    keep_and_leave(strand);
    Py_DECREF(task);
}

static struct strand *kept_strand(PyObject *task)
{
    if (!state.has_kept_strands)
        return NULL;
    PyObject *found =
        PyObject_CallFunctionObjArgs(state.getattr, task, state.attribute, Py_None, NULL);
    if (found && strand_check(found) &&
        ((struct strand *)found)->notice.task_address == (uintptr_t)task)
        return (struct strand *)found;
    Py_XDECREF(found);
    PyErr_Clear();
    return NULL;
}

// Returns a reference, or NULL if the task's strand runs already or cannot be had.
static struct strand *enter_task(PyObject *task, PyObject *context, bool is_new)
{
    const struct strand *current = innermost_task();
    if (!strand_running() || (current && current->notice.task_address == (uintptr_t)task))
        return NULL;
    struct strand *strand = is_new ? NULL : kept_strand(task);
    if (strand && strand->outer) {
        Py_DECREF(&strand->ob_base);
        return NULL;
    }
    if (!strand && !(strand = strand_new())) {
        PyErr_Clear();
        return NULL;
    }
    PyObject *packed = labels_of(context);
    if (!strand_enter(strand, packed ? packed : state.no_labels))
        PyErr_Clear();
    if (!strand->is_kept)
        notice_begin(strand, task, is_new ? current : NULL);
    strand->notice.has_scope = packed != NULL;
    Py_XDECREF(packed);
    return strand;
}

struct strand *task_step_begin(PyObject *task, PyObject *context)
{
    leave_loose_strand();
    settled_epoch = state.epoch;
    return enter_task(task, context, false);
}

struct strand *task_creation_begin(PyObject *task, PyObject *context)
{
    return enter_task(task, context, true);
}

void task_step_end(struct strand *strand)
{
    if (!strand)
        return;
    keep_and_leave(strand);
    Py_DECREF(&strand->ob_base);
}

struct labels_visit labels_visit_begin(PyObject *context)
{
    struct labels_visit visit = { strand_running(), NULL };
    if (!state.has_labels)
        return visit;
    PyObject *packed = labels_of(context);
    if (!(visit.before = strand_swap_labels(packed ? packed : state.no_labels)))
        PyErr_Clear();
    Py_XDECREF(packed);
    return visit;
}

void labels_visit_end(struct labels_visit visit)
{
    // Without `before`, the first labels of all may have been set inside.
    if (state.has_labels && visit.strand == strand_running()) {
        struct raised raised = raised_take();
        Py_XDECREF(strand_swap_labels(visit.before ? visit.before : state.no_labels));
        raised_restore(raised);
    }
    Py_XDECREF(visit.before);
}

// NULL with an exception. While the interpreter ends, the module may be gone.
static PyObject *call_loops(const char *name, PyObject *argument)
{
    PyObject *module = PyDict_GetItemString(state.modules, "stackline._loops");
    return module ? PyObject_CallMethod(module, name, "(O)", argument) : new_reference(Py_None);
}

// Takes over a step that was under way before its loop was followed.
static bool settle(void)
{
    PyObject *task = call_loops("current_task", Py_None);
    if (!task)
        return false;
    const struct strand *current = innermost_task();
    bool succeeded = true;
    if (!current || current->notice.task_address != (uintptr_t)task) {
        leave_loose_strand();
        struct strand *strand = task == Py_None ? NULL : enter_task(task, NULL, false);
        if (strand) {
            strand->is_loose = true;
            Py_INCREF(task);
            Py_DECREF(&strand->ob_base);
            PyObject *result = call_loops("leave_soon", task);
            succeeded = result != NULL;
            Py_XDECREF(result);
        }
    }
    if (task == Py_None)
        settled_epoch = state.epoch;
    Py_DECREF(task);
    return succeeded;
}

static bool follow_loops(void)
{
    state.module_count = PyDict_Size(state.modules);
    if (!PyDict_GetItemString(state.modules, "asyncio")) {
        settled_epoch = state.epoch;
        return true;
    }
    hooks_follow_asyncio();
    PyObject *is_more = call_loops("follow", state.has_labels ? Py_True : Py_False);
    state.epoch += is_more == Py_True;
    Py_XDECREF(is_more);
    return is_more != NULL;
}

bool tasks_prepare(void)
{
    if (PyDict_Size(state.modules) == state.module_count && settled_epoch == state.epoch)
        return true;
    if (!hooks_apply_here())
        return true;
    if (follow_loops() && (settled_epoch == state.epoch || settle()))
        return true;
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    return true;
}

static PyObject *swap_labels(PyObject *module, PyObject *packed)
{
    if (!state.has_labels) {
        state.has_labels = true;
        state.module_count = 0;
    }
    if (!tasks_prepare())
        return NULL;
    struct strand *task = innermost_task();
    if (task) {
        PyObject *own = labels_of(NULL);
        task->notice.has_scope = own != NULL;
        Py_XDECREF(own);
    }
    return strand_swap_labels(packed);
}

static PyObject *in_task(PyObject *module, PyObject *unused)
{
    return tasks_prepare() ? PyBool_FromLong(innermost_task() != NULL) : NULL;
}

static PyObject *leave_loose(PyObject *module, PyObject *unused)
{
    leave_loose_strand();
    return new_reference(Py_None);
}

// run_labelled(scope, function, *arguments). In C, so that it is in no traceback.
static PyObject *run_labelled(PyObject *module, PyObject *arguments)
{
    PyObject *scope = PyTuple_GetItem(arguments, 0), *function = PyTuple_GetItem(arguments, 1);
    PyObject *rest = function ? PyTuple_GetSlice(arguments, 2, PY_SSIZE_T_MAX) : NULL;
    PyObject *token = rest ? PyObject_CallMethod(scope_variable, "set", "(O)", scope) : NULL;
    PyObject *result = NULL;
    if (token) {
        struct labels_visit visit = labels_visit_begin(NULL);
        result = PyObject_Call(function, rest, NULL);
        labels_visit_end(visit);
        struct raised raised = raised_take();
        Py_XDECREF(PyObject_CallMethod(scope_variable, "reset", "(O)", token));
        raised_restore(raised);
    }
    Py_XDECREF(token);
    Py_XDECREF(rest);
    return result;
}

bool tasks_add(PyObject *module)
{
    static PyMethodDef functions[] = {
        { "swap_labels", swap_labels, METH_O, NULL },
        { "in_task", in_task, METH_NOARGS, NULL },
        { "leave_loose", leave_loose, METH_NOARGS, NULL },
        { "run_labelled", run_labelled, METH_VARARGS, NULL },
        { 0 },
    };
    state = (__typeof__(state)){ .epoch = state.epoch + 1 };
    state.modules = new_reference(PyImport_GetModuleDict());
    PyObject *builtins = PyImport_ImportModule("builtins");
    state.getattr = builtins ? PyObject_GetAttrString(builtins, "getattr") : NULL;
    Py_XDECREF(builtins);
    return state.getattr && (state.attribute = PyUnicode_InternFromString(STRAND_ATTRIBUTE)) &&
           (state.packed = PyUnicode_InternFromString("packed_inside")) &&
           (state.get = PyUnicode_InternFromString("get")) &&
           (state.no_labels = PyBytes_FromString("")) &&
           PyModule_AddFunctions(module, functions) == 0;
}
