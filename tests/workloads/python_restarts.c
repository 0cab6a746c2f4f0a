// Runs scripts that differ only in a function's name, each in a new interpreter. Their code objects
// get the same addresses and version numbers. usage: python_restarts LIBPYTHON ROUNDS main|sub
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SCRIPT                                               \
    "import time\n"                                          \
    "def round_%03d():\n"                                    \
    "    end = time.process_time() + 0.03\n"                 \
    "    while time.process_time() < end: sum(range(999))\n" \
    "round_%03d()\n"

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    void (*initialize)(void) = dlsym(library, "Py_Initialize");
    void (*finalize)(void) = dlsym(library, "Py_Finalize");
    void *(*new_interpreter)(void) = dlsym(library, "Py_NewInterpreter");
    void (*end_interpreter)(void *) = dlsym(library, "Py_EndInterpreter");
    void *(*current_state)(void) = dlsym(library, "PyThreadState_Get");
    void *(*swap_state)(void *) = dlsym(library, "PyThreadState_Swap");
    int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");

    for (int round = 0; round < atoi(argv[2]); round++) {
        initialize();
        void *main_state = current_state();
        void *sub_state = strcmp(argv[3], "sub") ? NULL : new_interpreter();
        char script[sizeof(SCRIPT) + 32];
        snprintf(script, sizeof(script), SCRIPT, round, round);
        if (run(script))
            return 1;
        if (sub_state) {
            end_interpreter(sub_state);
            swap_state(main_state);
        } else {
            finalize();
        }
    }
    return 0;
}
