// Works in a function that the compiler inlines, in itself and in a library that it then unloads.
//
// usage: mounted SECONDS [LIBRARY MOUNT]
// With -DLIBRARY it is that library. -DBALLAST=BYTES makes the file that much larger.
// Before it lets go of its file or the library, it says "parked" and waits for a byte of input.
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "busy.h"

#ifdef BALLAST
const char ballast[BALLAST] = { 1 };
#endif

#ifdef LIBRARY
void library_work(double seconds);

void library_work(double seconds)
{
    busy_for(seconds);
}
#else
FRAME static void program_work(double seconds)
{
    busy_for(seconds);
}

static void park(void)
{
    char byte;
    alarm(200);
    if (write(1, "parked\n", 7) != 7 || read(0, &byte, 1) != 1)
        exit(1);
}

int main(int argc, char **argv)
{
    double seconds = atof(argv[1]);
    if (argc > 2) {
        void *library = dlopen(argv[2], RTLD_NOW);
        if (!library)
            errx(1, "%s", dlerror());
        ((void (*)(double))dlsym(library, "library_work"))(seconds);
        park();
        dlclose(library);
        if (umount(argv[3]) < 0)
            err(1, "umount");
        return 0;
    }
    program_work(seconds);
    park();
    return 0;
}
#endif
