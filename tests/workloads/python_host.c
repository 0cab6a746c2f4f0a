// Runs a Python script in a C program: python_host SCRIPT, if it is linked with libpython, or else
// python_host SCRIPT LIBPYTHON, which loads it after a while. With one more argument, it first
// executes itself again.
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#ifdef LINKED
// Referring to it gives the program its own copy, which the library then uses too.
extern char PyCode_Type[];
#endif

int main(int argc, char **argv)
{
#ifdef LINKED
    printf("%p\n", (void *)PyCode_Type);
#endif
    if (argc > 2) {
        while (clock() < CLOCKS_PER_SEC / 3) {
        }
        if (argc > 3)
            execl(argv[0], argv[0], argv[1], argv[2], (char *)NULL);
        if (!dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL))
            return 1;
    }
    void (*initialize)(void) = dlsym(RTLD_DEFAULT, "Py_Initialize");
    int (*run)(FILE *, const char *) = dlsym(RTLD_DEFAULT, "PyRun_SimpleFile");
    initialize();
    return run(fopen(argv[1], "r"), argv[1]) ? 1 : 0;
}
