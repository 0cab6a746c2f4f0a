// Loads the libpython of its first argument, and runs the rest.
#include <dlfcn.h>

int main(int count, char **arguments)
{
    void *python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = python ? dlsym(python, "Py_BytesMain") : 0;
    arguments[1] = "/usr/bin/python3";
    return run ? run(count - 1, arguments + 1) : 1;
}
