#include "native.h"

PyObject *text_encode(PyObject *text, const char *what)
{
    if (!PyUnicode_Check(text))
        return PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", what, Py_TYPE(text));
    return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
}

void object_free(PyObject *object)
{
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

PyTypeObject *module_add_type(PyObject *module, const char *name, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    if (type && PyModule_AddObject(module, name, type) < 0)
        Py_CLEAR(type);
    return (PyTypeObject *)type;
}

static PyObject *enable_subsystem(PyObject *module, PyObject *arguments)
{
    const char *name;
    int on;
    if (!PyArg_ParseTuple(arguments, "sp:enable_subsystem", &name, &on))
        return NULL;
    stackline_subsystem_enable(name, on);
    return new_reference(Py_None);
}

static PyObject *enable_backend(PyObject *module, PyObject *arguments)
{
    const char *name;
    if (!PyArg_ParseTuple(arguments, "s:enable_backend", &name))
        return NULL;
    return PyBool_FromLong(stackline_backend_enable(name));
}

static PyObject *write_counts(PyObject *module, PyObject *arguments)
{
    int fd, as_csv;
    if (!PyArg_ParseTuple(arguments, "ip:write_counts", &fd, &as_csv))
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    bool written =
        stackline_counts_write(fd, as_csv ? STACKLINE_COUNTS_CSV : STACKLINE_COUNTS_TABLE);
    PyEval_RestoreThread(state);
    return PyBool_FromLong(written);
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef functions[] = {
        { "enable_subsystem", enable_subsystem, METH_VARARGS, NULL },
        { "enable_backend", enable_backend, METH_VARARGS, NULL },
        { "write_counts", write_counts, METH_VARARGS, NULL },
        { 0 },
    };
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "stackline._native",
                                      .m_size = -1, .m_methods = functions };
    PyObject *module = PyModule_Create(&definition);
    if (module && !(events_add(module) && zones_add(module) && strands_add(module) &&
                    tasks_add(module) && adapters_add(module) && hooks_add(module)))
        Py_CLEAR(module);
    return module;
}
