// The library's events are its own, and so is their layout. Each gets a twin that a recorder can
// read.
#include "native.h"

enum { TEXT_COUNT = 4 };

_Static_assert(offsetof(struct event, texts) ==
                   offsetof(struct event, shown) + sizeof(struct strand_event),
               "where a recorder looks");

static PyObject *twins; // {address of the library's: address of ours}

// As the library cuts it.
static size_t size_of(const char *text)
{
    size_t size = text ? strnlen(text, STACKLINE_MAX_NAME) : 0;
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

static struct event *event_new(struct stackline_event *own, const char *const texts[TEXT_COUNT],
                               uint32_t line, uint32_t color)
{
    uint32_t size = 0;
    for (int i = 0; i < TEXT_COUNT; i++)
        size += size_of(texts[i]) + 1;
    struct event *event = calloc(1, sizeof(*event) + size);
    if (!event)
        return NULL;
    *event = (struct event){ own, { size, line, color, 0 } };
    char *at = event->texts;
    for (int i = 0; i < TEXT_COUNT; at += size_of(texts[i++]) + 1)
        memcpy(at, texts[i] ?: "", size_of(texts[i]));
    return event;
}

const struct event *event_find(const char *const texts[TEXT_COUNT], uint32_t line, uint32_t color)
{
    struct stackline_event *own =
        stackline_event_create(texts[0], texts[1], texts[2], texts[3], line, color);
    PyObject *key = PyLong_FromVoidPtr(own);
    if (!key)
        return NULL;
    PyObject *known = PyDict_GetItemWithError(twins, key);
    struct event *event = known ? PyLong_AsVoidPtr(known) : event_new(own, texts, line, color);
    if (!known) {
        PyObject *value = event ? PyLong_FromVoidPtr(event) : PyErr_NoMemory();
        if (!value || PyDict_SetItem(twins, key, value) < 0) {
            free(event);
            event = NULL;
        }
        Py_XDECREF(value);
    }
    Py_DECREF(key);
    return event;
}

bool events_add(PyObject *module)
{
    return (twins = PyDict_New()) != NULL;
}
