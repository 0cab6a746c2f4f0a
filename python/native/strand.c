#include "strand.h"

#include <pthread.h>

static _Thread_local struct strand *running __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_key;
static PyTypeObject *strand_type;

static void strand_clear(struct strand *strand)
{
    __atomic_store_n(&strand->notice.magic, 0, __ATOMIC_RELEASE);
    free((void *)(uintptr_t)strand->notice.data_address);
    free(strand->open);
    free(strand->labels);
}

static void thread_ended(void *own)
{
    strand_clear(own);
    free(own);
    running = NULL;
}

struct strand *strand_running(void)
{
    if (!running && (running = calloc(1, sizeof(*running))))
        pthread_setspecific(thread_key, running);
    return running;
}

const struct strand *strand_labels_holder(const struct strand *strand)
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
    const struct strand *holder = strand_labels_holder(strand);
    if (!labels_keep(strand, holder->labels, holder->labels_size))
        return false;
    strand->task = stackline_task_create();
    stackline_task_enter(strand->task);
    return strand->task != NULL;
}

struct stackline_block *strand_open(const struct event *event)
{
    struct strand *strand = running;
    bool is_on = stackline_event_is_on(event->own);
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
    strand_touch(strand);
    stackline_block_begin(&zone->block, event->own);
    return &zone->block;
}

static struct open_zone *innermost(struct strand *strand, const struct event *event)
{
    for (size_t i = strand ? strand->depth : 0; i > 0; i--) {
        if (strand->open[i - 1].event == event)
            return &strand->open[i - 1];
    }
    return NULL;
}

void strand_close(const struct event *event)
{
    struct strand *strand = running;
    const struct open_zone *zone = innermost(strand, event);
    if (zone)
        strand_touch(strand);
    while (zone && &strand->open[strand->depth] > zone)
        stackline_block_end(&strand->open[--strand->depth].block);
}

struct stackline_block *strand_find(const struct event *event)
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
    const struct strand *holder = strand_labels_holder(strand);
    if (holder->labels_size == (size_t)size && (!size || !memcmp(holder->labels, labels, size)))
        return true;
    if (!strand_separate(strand) || !labels_keep(strand, labels, size))
        return true;
    strand_touch(strand);

    const char *pairs[STACKLINE_MAX_LABEL_BYTES];
    size_t count = 0;
    for (const char *at = labels; at < labels + size && count < STACKLINE_MAX_LABEL_BYTES;
         at += strlen(at) + 1)
        pairs[count++] = at;
    stackline_labels_replace(pairs, count / 2);
    return true;
}

PyObject *strand_swap_labels(PyObject *packed)
{
    struct strand *strand = strand_running();
    if (!strand)
        return PyErr_NoMemory();
    const struct strand *holder = strand_labels_holder(strand);
    PyObject *before = PyBytes_FromStringAndSize(holder->labels, holder->labels_size);
    if (before && !labels_apply(strand, packed))
        Py_CLEAR(before);
    return before;
}

struct strand *strand_new(void)
{
    return (struct strand *)PyType_GenericAlloc(strand_type, 0);
}

bool strand_check(PyObject *object)
{
    return Py_TYPE(object) == strand_type;
}

static void unpark(struct strand *strand)
{
    struct strand *parked = strand->parked;
    if (!parked)
        return;
    strand_touch(strand);
    strand->parked = NULL;
    Py_DECREF(&parked->ob_base);
}

bool strand_enter(struct strand *strand, PyObject *packed)
{
    Py_INCREF(&strand->ob_base);
    strand->outer = running;
    running = strand;
    unpark(strand);
    if (strand->task)
        stackline_task_enter(strand->task);
    return labels_apply(strand, packed);
}

void strand_leave(struct strand *strand)
{
    struct strand *found = running;
    while (found && found != strand)
        found = found->outer;
    for (bool is_left = !found; !is_left;) {
        struct strand *left = running;
        is_left = left == strand;
        running = left->outer;
        left->outer = NULL;
        if (left->task)
            stackline_task_leave(left->task);
        Py_DECREF(&left->ob_base);
    }
}

static PyObject *enter_method(PyObject *self, PyObject *labels)
{
    struct strand *strand = (struct strand *)self;
    if (!tasks_prepare() || (!strand->outer && strand_running() && !strand_enter(strand, labels)))
        return NULL;
    return new_reference(Py_None);
}

static PyObject *leave_method(PyObject *self, PyObject *unused)
{
    strand_leave((struct strand *)self);
    return new_reference(Py_None);
}

static PyObject *park_method(PyObject *self, PyObject *unused)
{
    struct strand *strand = (struct strand *)self, *outer = running;
    if (outer && outer->outer && !strand->outer) {
        unpark(outer);
        outer->parked = (struct strand *)new_reference(self);
        strand_touch(outer);
        // Coroutines that are driven by hand could close a circle.
        for (struct strand *at = strand; at; at = at->parked) {
            if (at->parked == outer)
                unpark(at);
        }
    }
    return new_reference(Py_None);
}

static void strand_free(PyObject *self)
{
    struct strand *strand = (struct strand *)self;
    if (strand->task)
        stackline_task_destroy(strand->task);
    unpark(strand);
    strand_clear(strand);
    object_free(self);
}

bool strands_add(PyObject *module)
{
    static PyMethodDef methods[] = {
        { "enter", enter_method, METH_O, NULL },
        { "leave", leave_method, METH_NOARGS, NULL },
        { "park", park_method, METH_NOARGS, NULL },
        { 0 },
    };
    static PyType_Slot slots[] = {
        { Py_tp_methods, methods },
        { Py_tp_dealloc, strand_free },
        { 0 },
    };
    static PyType_Spec spec = { "stackline._native.Strand", sizeof(struct strand), 0,
                                Py_TPFLAGS_DEFAULT, slots };
    if (pthread_key_create(&thread_key, thread_ended) != 0) {
        PyErr_SetString(PyExc_ImportError, "the process has no thread-specific key left");
        return false;
    }
    return (strand_type = module_add_type(module, "Strand", &spec)) != NULL;
}
