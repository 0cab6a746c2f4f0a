// zone() and what it returns. `with zone("name")` allocates nothing: the object is found by its
// name, and holds its two methods ready bound.
#include "native.h"

// Names that are made up at run time would grow the cache for ever. The rest are only slower.
enum { MAX_CACHED = 1 << 16 };
enum { ENTER, EXIT, SPECIALS };

struct zone {
    PyObject ob_base;
    const struct event *event;
    PyObject *name, *subsystem;
    uint32_t color;
    PyObject *text;            // bytes, or NULL.
    PyObject *bound[SPECIALS]; // Only in the cache, since they keep the zone alive.
};

// Stands in the type for __enter__ or __exit__.
struct special {
    PyObject ob_base;
    int which;
    PyObject *unbound;
};

struct span {
    PyObject ob_base;
    struct stackline_span span;
    bool is_open;
};

static PyTypeObject *zone_type, *span_type;
static PyObject *default_subsystem, *subsystem_keyword;
static PyObject *default_cache; // {name: zone}
static PyObject *caches;        // {subsystem: {name: zone}}
static size_t cached;

static void block_add_text(const struct stackline_block *block, PyObject *bytes)
{
    stackline_block_text(block, PyBytes_AsString(bytes), PyBytes_Size(bytes));
}

// The interpreter has a short cut for this convention, and none for METH_NOARGS.
static PyObject *zone_enter(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    const struct zone *zone = (struct zone *)self;
    if (!tasks_prepare())
        return NULL;
    const struct stackline_block *block = strand_open(zone->event);
    if (block && zone->text)
        block_add_text(block, zone->text);
    return new_reference(self);
}

static PyObject *zone_exit(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    strand_close(((struct zone *)self)->event);
    return new_reference(Py_None);
}

static PyMethodDef specials[SPECIALS] = {
    [ENTER] = { "__enter__", AS_METHOD(zone_enter), METH_FASTCALL, NULL },
    [EXIT] = { "__exit__", AS_METHOD(zone_exit), METH_FASTCALL, NULL },
};

static PyObject *special_get(PyObject *self, PyObject *instance, PyObject *type)
{
    const struct special *special = (struct special *)self;
    if (!instance || Py_TYPE(instance) != zone_type)
        return new_reference(special->unbound ? special->unbound : self);
    PyObject *bound = ((struct zone *)instance)->bound[special->which];
    return bound ? new_reference(bound) : PyCFunction_New(&specials[special->which], instance);
}

static void zone_free(PyObject *self)
{
    struct zone *zone = (struct zone *)self;
    Py_XDECREF(zone->name);
    Py_XDECREF(zone->subsystem);
    Py_XDECREF(zone->text);
    object_free(self);
}

// `text` is bytes or NULL.
static PyObject *zone_new(const struct event *event, PyObject *name, PyObject *subsystem,
                          uint32_t color, PyObject *text)
{
    struct zone *zone = (struct zone *)PyType_GenericAlloc(zone_type, 0);
    if (!zone)
        return NULL;
    zone->event = event;
    zone->name = new_reference(name);
    zone->subsystem = new_reference(subsystem);
    zone->color = color;
    zone->text = text ? new_reference(text) : NULL;
    return &zone->ob_base;
}

struct location {
    const char *function, *file;
    unsigned line;
};

static PyObject *zone_create(PyObject *name, PyObject *subsystem, uint32_t color, PyObject *text,
                             struct location location)
{
    PyObject *zone = NULL;
    PyObject *name_bytes = text_encode(name, "name");
    PyObject *subsystem_bytes = name_bytes ? text_encode(subsystem, "subsystem") : NULL;
    if (subsystem_bytes) {
        const char *texts[] = { PyBytes_AsString(subsystem_bytes), PyBytes_AsString(name_bytes),
                                location.function, location.file };
        const struct event *event = event_find(texts, location.line, color);
        zone = event ? zone_new(event, name, subsystem, color, text) : NULL;
    }
    Py_XDECREF(name_bytes);
    Py_XDECREF(subsystem_bytes);
    return zone;
}

static bool cache_add(PyObject *self)
{
    struct zone *zone = (struct zone *)self;
    PyObject *cache = PyDict_GetItemWithError(caches, zone->subsystem);
    if (!cache) {
        cache = PyDict_New();
        bool added = cache && PyDict_SetItem(caches, zone->subsystem, cache) == 0;
        Py_XDECREF(cache);
        if (!added)
            return false;
    }
    cached++;
    for (int which = 0; which < SPECIALS; which++) {
        if (!(zone->bound[which] = PyCFunction_New(&specials[which], self)))
            return false;
    }
    return PyDict_SetItem(cache, zone->name, self) == 0;
}

static PyObject *zone_find(PyObject *name, PyObject *subsystem, uint32_t color)
{
    bool is_plain = !color && PyUnicode_CheckExact(name) && PyUnicode_CheckExact(subsystem);
    PyObject *cache = is_plain ? PyDict_GetItemWithError(caches, subsystem) : NULL;
    PyObject *zone = cache ? PyDict_GetItemWithError(cache, name) : NULL;
    if (zone)
        return new_reference(zone);
    zone = zone_create(name, subsystem, color, NULL, (struct location){ 0 });
    if (zone && is_plain && cached < MAX_CACHED && !cache_add(zone))
        Py_CLEAR(zone);
    return zone;
}

static PyObject *call_decorators(const char *name, PyObject *first, PyObject *second)
{
    PyObject *module = PyImport_ImportModule("stackline._decorators");
    PyObject *result = module ? PyObject_CallMethod(module, name, "OO", first, second) : NULL;
    Py_XDECREF(module);
    return result;
}

// Takes the reference to `self`.
static PyObject *zone_with_text(PyObject *self, PyObject *text)
{
    const struct zone *zone = (struct zone *)self;
    PyObject *bytes = text_encode(text, "text");
    PyObject *result =
        bytes ? zone_new(zone->event, zone->name, zone->subsystem, zone->color, bytes) : NULL;
    Py_XDECREF(bytes);
    Py_DECREF(self);
    return result;
}

static bool color_parse(PyObject *object, uint32_t *color)
{
    long value = PyLong_AsLong(object);
    if (value < 0 || value > 0xffffff) {
        if (!PyErr_Occurred())
            PyErr_SetString(PyExc_ValueError, "color must be from 0 to 0xFFFFFF");
        return false;
    }
    *color = (uint32_t)value;
    return true;
}

static PyObject *zone_function(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                               PyObject *keywords)
{
    if (count != 1)
        return PyErr_Format(PyExc_TypeError, "zone() takes 1 positional argument, not %zd", count);
    PyObject *name = arguments[0], *zone;
    if (!keywords && PyUnicode_CheckExact(name) &&
        (zone = PyDict_GetItemWithError(default_cache, name)))
        return new_reference(zone);

    PyObject *subsystem = default_subsystem, *text = Py_None;
    uint32_t color = 0;
    for (Py_ssize_t i = 0; keywords && i < Py_SIZE(keywords); i++) {
        PyObject *keyword = PyTuple_GetItem(keywords, i), *value = arguments[1 + i];
        if (keyword == subsystem_keyword || !PyUnicode_CompareWithASCIIString(keyword, "subsystem"))
            subsystem = value;
        else if (!PyUnicode_CompareWithASCIIString(keyword, "text"))
            text = value;
        else if (PyUnicode_CompareWithASCIIString(keyword, "color"))
            return PyErr_Format(PyExc_TypeError, "zone() got an unexpected keyword argument %R",
                                keyword);
        else if (!color_parse(value, &color))
            return NULL;
    }
    if (!keywords && !PyUnicode_Check(name))
        return call_decorators("decorate_bare", name, subsystem);
    zone = zone_find(name, subsystem, color);
    return zone && text != Py_None ? zone_with_text(zone, text) : zone;
}

static PyObject *zone_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = { "", NULL };
    PyObject *function;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O:Zone", names, &function))
        return NULL;
    return call_decorators("decorate", function, self);
}

static PyObject *zone_at(PyObject *self, PyObject *arguments)
{
    const struct zone *zone = (struct zone *)self;
    struct location location;
    if (!PyArg_ParseTuple(arguments, "yyI", &location.function, &location.file, &location.line))
        return NULL;
    return zone_create(zone->name, zone->subsystem, zone->color, zone->text, location);
}

static PyObject *zone_text(PyObject *self, PyObject *text)
{
    PyObject *bytes = text_encode(text, "text");
    if (!bytes)
        return NULL;
    const struct stackline_block *block = strand_find(((struct zone *)self)->event);
    if (block)
        block_add_text(block, bytes);
    Py_DECREF(bytes);
    return new_reference(Py_None);
}

static const char *text_or_null(const struct zone *zone)
{
    return zone->text ? PyBytes_AsString(zone->text) : NULL;
}

static PyObject *zone_mark(PyObject *self, PyObject *unused)
{
    const struct zone *zone = (struct zone *)self;
    stackline_mark(zone->event->own, text_or_null(zone));
    return new_reference(Py_None);
}

static PyObject *zone_count(PyObject *self, PyObject *number)
{
    double value = PyFloat_AsDouble(number);
    if (value == -1 && PyErr_Occurred())
        return NULL;
    stackline_counter(((struct zone *)self)->event->own, value);
    return new_reference(Py_None);
}

static PyObject *zone_span(PyObject *self, PyObject *unused)
{
    const struct zone *zone = (struct zone *)self;
    struct span *span = (struct span *)PyType_GenericAlloc(span_type, 0);
    if (!span)
        return NULL;
    stackline_span_begin(&span->span, zone->event->own, text_or_null(zone));
    span->is_open = true;
    return &span->ob_base;
}

static PyObject *zone_is_on(PyObject *self, void *unused)
{
    return PyBool_FromLong(stackline_event_is_on(((struct zone *)self)->event->own));
}

static PyObject *zone_repr(PyObject *self)
{
    return PyUnicode_FromFormat("<stackline.Zone %R>", ((struct zone *)self)->name);
}

static PyObject *span_enter(PyObject *self, PyObject *unused)
{
    return new_reference(self);
}

static PyObject *span_end(PyObject *self, PyObject *unused)
{
    struct span *span = (struct span *)self;
    if (span->is_open)
        stackline_span_end(&span->span);
    span->is_open = false;
    return new_reference(Py_None);
}

static PyObject *refuse_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    return PyErr_Format(PyExc_TypeError, "call stackline.zone() or stackline.span(), not %R", type);
}

static PyMethodDef zone_methods[] = {
    { "text", zone_text, METH_O, "Adds a line of text, if this is the innermost open zone." },
    { "_at", zone_at, METH_VARARGS, NULL },
    { "_mark", zone_mark, METH_NOARGS, NULL },
    { "_count", zone_count, METH_O, NULL },
    { "_span", zone_span, METH_NOARGS, NULL },
    { 0 },
};
static PyGetSetDef zone_properties[] = {
    { "is_on", zone_is_on, NULL, "Whether anything listens to it.", NULL },
    { 0 },
};
static PyType_Slot zone_slots[] = {
    { Py_tp_new, refuse_new },
    { Py_tp_dealloc, zone_free },
    { Py_tp_methods, zone_methods },
    { Py_tp_getset, zone_properties },
    { Py_tp_call, zone_call },
    { Py_tp_repr, zone_repr },
    { 0 },
};
static PyMethodDef span_methods[] = {
    { "end", span_end, METH_NOARGS, "Ends the span, from any thread or task." },
    { "__enter__", span_enter, METH_NOARGS, NULL },
    { "__exit__", span_end, METH_VARARGS, NULL },
    { 0 },
};
static PyType_Slot span_slots[] = {
    { Py_tp_new, refuse_new },
    { Py_tp_methods, span_methods },
    { 0 },
};
static PyType_Slot special_slots[] = { { Py_tp_descr_get, special_get }, { 0 } };

static bool specials_add(PyObject *module)
{
    static PyType_Spec spec = { "stackline._native.Special", sizeof(struct special), 0,
                                Py_TPFLAGS_DEFAULT, special_slots };
    PyTypeObject *type = module_add_type(module, "_Special", &spec);
    for (int which = 0; type && which < SPECIALS; which++) {
        struct special *special = (struct special *)PyType_GenericAlloc(type, 0);
        if (!special)
            return false;
        special->which = which;
        special->unbound = PyDescr_NewMethod(zone_type, &specials[which]);
        bool added = special->unbound &&
                     PyObject_SetAttrString((PyObject *)zone_type, specials[which].ml_name,
                                            &special->ob_base) == 0;
        Py_DECREF(&special->ob_base);
        if (!added)
            return false;
    }
    return type != NULL;
}

bool zones_add(PyObject *module)
{
    static PyType_Spec zone_spec = { "stackline.Zone", sizeof(struct zone), 0, Py_TPFLAGS_DEFAULT,
                                     zone_slots };
    static PyType_Spec span_spec = { "stackline.Span", sizeof(struct span), 0, Py_TPFLAGS_DEFAULT,
                                     span_slots };
    static PyMethodDef functions[] = {
        { "zone", AS_METHOD(zone_function), METH_FASTCALL | METH_KEYWORDS,
          "zone(name, /, *, subsystem='python', text=None, color=0)\n--\n\n"
          "A context manager and decorator that names what the code inside it is doing." },
        { 0 },
    };
    return (zone_type = module_add_type(module, "Zone", &zone_spec)) &&
           (span_type = module_add_type(module, "Span", &span_spec)) && specials_add(module) &&
           (default_subsystem = PyUnicode_InternFromString("python")) &&
           (subsystem_keyword = PyUnicode_InternFromString("subsystem")) &&
           (default_cache = PyDict_New()) && (caches = PyDict_New()) &&
           PyDict_SetItem(caches, default_subsystem, default_cache) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
