// Adapter(method, adapt) stands in a class for one of its methods, and calls that with the
// arguments that `adapt(arguments, keywords)` returns. Unlike a wrapper in Python it has no frame
// meanwhile.
#include "native.h"

struct adapter {
    PyObject ob_base;
    PyObject *method, *adapt;
};

static PyObject *adapter_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    PyObject *method, *adapt;
    if (!PyArg_ParseTuple(arguments, "OO:Adapter", &method, &adapt))
        return NULL;
    struct adapter *adapter = (struct adapter *)PyType_GenericAlloc(type, 0);
    if (!adapter)
        return NULL;
    adapter->method = new_reference(method);
    adapter->adapt = new_reference(adapt);
    return &adapter->ob_base;
}

static void adapter_free(PyObject *self)
{
    Py_DECREF(((struct adapter *)self)->method);
    Py_DECREF(((struct adapter *)self)->adapt);
    object_free(self);
}

// `adapt` may take from the keywords.
static PyObject *adapter_call(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    const struct adapter *adapter = (struct adapter *)self;
    PyObject *own = keywords ? PyDict_Copy(keywords) : PyDict_New();
    PyObject *adapted =
        own ? PyObject_CallFunctionObjArgs(adapter->adapt, arguments, own, NULL) : NULL;
    PyObject *tuple = adapted ? PySequence_Tuple(adapted) : NULL;
    PyObject *result = tuple ? PyObject_Call(adapter->method, tuple, own) : NULL;
    Py_XDECREF(tuple);
    Py_XDECREF(adapted);
    Py_XDECREF(own);
    return result;
}

static PyObject *adapter_get(PyObject *self, PyObject *instance, PyObject *type)
{
    return instance && instance != Py_None ? method_bind(self, instance) : new_reference(self);
}

// With even its __class__, `inspect` and `mock` take it for the method.
static PyObject *adapter_attribute(PyObject *self, PyObject *name)
{
    return PyObject_GetAttr(((struct adapter *)self)->method, name);
}

bool adapters_add(PyObject *module)
{
    static PyType_Slot slots[] = {
        { Py_tp_new, adapter_new },
        { Py_tp_dealloc, adapter_free },
        { Py_tp_call, adapter_call },
        { Py_tp_descr_get, adapter_get },
        { Py_tp_getattro, adapter_attribute },
        { 0 },
    };
    static PyType_Spec spec = { "stackline._native.Adapter", sizeof(struct adapter), 0,
                                Py_TPFLAGS_DEFAULT, slots };
    return module_add_type(module, "Adapter", &spec) != NULL;
}
