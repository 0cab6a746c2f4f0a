// A strand is a line of execution with zones and labels of its own: a thread, or a task, generator
// or greenlet that runs on one for a while. Most never open a zone, so a strand gets its task in
// the library only when it first needs one.
#include "native.h"

#include <pthread.h>

struct open_zone {
    struct stackline_event *event;
    struct stackline_block block;
};

struct strand {
    PyObject ob_base;     // Unused in a thread's own strand.
    struct strand *outer; // While it runs. NULL in a thread's own.
    struct stackline_task *task;
    struct open_zone *open;
    size_t depth, capacity;
    // What the library was last given, as keys and values that each end in NUL.
    char *labels;
    size_t labels_size;
};

static _Thread_local struct strand *running __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_key;

static void strand_clear(struct strand *strand)
{
    free(strand->open);
    free(strand->labels);
}

static void thread_ended(void *own)
{
    strand_clear(own);
    free(own);
    running = NULL;
}

// NULL without memory.
static struct strand *strand_running(void)
{
    if (!running && (running = calloc(1, sizeof(*running))))
        pthread_setspecific(thread_key, running);
    return running;
}

// The strand whose labels are in force.
static struct strand *labels_holder(struct strand *strand)
{
    while (strand->outer && !strand->task)
        strand = strand->outer;
    return strand;
}

static bool labels_keep(struct strand *strand, const char *labels, size_t size)
{
    char *copy = size ? malloc(size) : NULL;
    if (size && !copy)
        return false;
    if (size)
        memcpy(copy, labels, size);
    free(strand->labels);
    strand->labels = copy;
    strand->labels_size = size;
    return true;
}

// For the running strand: makes sure that what it does next is not done to those around it.
static bool strand_separate(struct strand *strand)
{
    if (strand->task || !strand->outer)
        return true;
    const struct strand *holder = labels_holder(strand);
    if (!labels_keep(strand, holder->labels, holder->labels_size))
        return false;
    strand->task = stackline_task_create();
    stackline_task_enter(strand->task);
    return strand->task != NULL;
}

struct stackline_block *strand_open(struct stackline_event *event)
{
    struct strand *strand = running;
    bool is_on = stackline_event_is_on(event);
    // One that is off still takes a place inside others, so that its end is not taken for theirs.
    if (!is_on && !(strand && strand->depth))
        return NULL;
    if ((!strand && !(strand = strand_running())) || !strand_separate(strand))
        return NULL;
    if (strand->depth == strand->capacity) {
        size_t capacity = strand->capacity * 2 + 4;
        struct open_zone *open = realloc(strand->open, capacity * sizeof(*open));
        if (!open)
            return NULL;
        strand->open = open;
        strand->capacity = capacity;
    }
    struct open_zone *zone = &strand->open[strand->depth++];
    zone->event = event;
    stackline_block_begin(&zone->block, event);
    return &zone->block;
}

static struct open_zone *innermost(struct strand *strand, const struct stackline_event *event)
{
    for (size_t i = strand ? strand->depth : 0; i > 0; i--) {
        if (strand->open[i - 1].event == event)
            return &strand->open[i - 1];
    }
    return NULL;
}

void strand_close(struct stackline_event *event)
{
    struct strand *strand = running;
    const struct open_zone *zone = innermost(strand, event);
    while (zone && &strand->open[strand->depth] > zone)
        stackline_block_end(&strand->open[--strand->depth].block);
}

struct stackline_block *strand_find(struct stackline_event *event)
{
    struct open_zone *zone = innermost(running, event);
    return zone ? &zone->block : NULL;
}

// False with an exception.
static bool labels_apply(struct strand *strand, PyObject *packed)
{
    char *labels;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(packed, &labels, &size) < 0)
        return false;
    const struct strand *holder = labels_holder(strand);
    if (holder->labels_size == (size_t)size && (!size || !memcmp(holder->labels, labels, size)))
        return true;
    if (!strand_separate(strand) || !labels_keep(strand, labels, size))
        return true;

    const char *pairs[STACKLINE_MAX_LABEL_BYTES];
    size_t count = 0;
    for (const char *at = labels; at < labels + size && count < STACKLINE_MAX_LABEL_BYTES;
         at += strlen(at) + 1)
        pairs[count++] = at;
    stackline_labels_replace(pairs, count / 2);
    return true;
}

static PyObject *swap_labels(PyObject *module, PyObject *packed)
{
    struct strand *strand = strand_running();
    if (!strand)
        return PyErr_NoMemory();
    const struct strand *holder = labels_holder(strand);
    PyObject *before = PyBytes_FromStringAndSize(holder->labels, holder->labels_size);
    if (before && !labels_apply(strand, packed))
        Py_CLEAR(before);
    return before;
}

static PyObject *in_strand(PyObject *module, PyObject *unused)
{
    return PyBool_FromLong(running && running->outer);
}

static PyObject *strand_enter(PyObject *self, PyObject *labels)
{
    struct strand *strand = (struct strand *)self;
    if (strand->outer || !strand_running())
        return new_reference(Py_None);
    Py_INCREF(self);
    strand->outer = running;
    running = strand;
    if (strand->task)
        stackline_task_enter(strand->task);
    return labels_apply(strand, labels) ? new_reference(Py_None) : NULL;
}

static PyObject *strand_leave(PyObject *self, PyObject *unused)
{
    struct strand *strand = (struct strand *)self, *found = running;
    while (found && found != strand)
        found = found->outer;
    while (found && strand->outer) {
        struct strand *left = running;
        running = left->outer;
        left->outer = NULL;
        if (left->task)
            stackline_task_leave(left->task);
        Py_DECREF(&left->ob_base);
    }
    return PyBool_FromLong(strand->task != NULL);
}

static void strand_free(PyObject *self)
{
    struct strand *strand = (struct strand *)self;
    if (strand->task)
        stackline_task_destroy(strand->task);
    strand_clear(strand);
    object_free(self);
}

bool strands_add(PyObject *module)
{
    static PyMethodDef methods[] = {
        { "enter", strand_enter, METH_O, NULL },
        { "leave", strand_leave, METH_NOARGS, NULL },
        { 0 },
    };
    static PyType_Slot slots[] = {
        { Py_tp_methods, methods },
        { Py_tp_dealloc, strand_free },
        { 0 },
    };
    static PyType_Spec spec = { "stackline._native.Strand", sizeof(struct strand), 0,
                                Py_TPFLAGS_DEFAULT, slots };
    static PyMethodDef functions[] = {
        { "swap_labels", swap_labels, METH_O, NULL },
        { "in_strand", in_strand, METH_NOARGS, NULL },
        { 0 },
    };
    if (pthread_key_create(&thread_key, thread_ended) != 0) {
        PyErr_SetString(PyExc_ImportError, "the process has no thread-specific key left");
        return false;
    }
    return module_add_type(module, "Strand", &spec) &&
           PyModule_AddFunctions(module, functions) == 0;
}
