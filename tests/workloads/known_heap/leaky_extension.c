#include <Python.h>

static PyObject *checksum(PyObject *module, PyObject *argument)
{
    static char text[200] = { [0 ... 198] = 'x' };
    long sum = 0;
    for (long count = PyLong_AsLong(argument); count > 0; count--) {
        char *volatile scratch = malloc(4096);
        char *volatile copy = strdup(text); // leaks in C
        sum += copy[0];
        free(scratch);
    }
    return PyLong_FromLong(sum);
}

PyMODINIT_FUNC PyInit_leaky_extension(void)
{
    static PyMethodDef methods[] = { { "checksum", checksum, METH_O, NULL }, { 0 } };
    static PyModuleDef module = { PyModuleDef_HEAD_INIT, "leaky_extension", NULL, -1, methods };
    return PyModule_Create(&module);
}
