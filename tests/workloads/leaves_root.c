// leaves_root SECONDS [UID [fork]]: becomes that user, in a child if asked, and then works in a
// library that it loads from the current folder. With SECONDS of 0 it waits there for its input.
#include <dlfcn.h>
#include <grp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef LIBRARY
static inline __attribute__((always_inline)) void inlined_secret(double seconds)
{
    while ((double)clock() < seconds * CLOCKS_PER_SEC) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

static __attribute__((noipa)) void private_name(double seconds)
{
    inlined_secret(seconds);
    if (seconds == 0) {
        puts("{}");
        fflush(stdout);
        getchar();
    }
    __asm__ volatile("");
}

void work(double seconds)
{
    private_name(seconds);
    __asm__ volatile("");
}
#else
int main(int argc, char **argv)
{
    if (argc > 3 && fork())
        return wait(NULL) < 0;
    alarm(100);
    unsigned user = argc > 2 ? (unsigned)atoi(argv[2]) : 0;
    if (user && (setgroups(0, NULL) < 0 || setgid(user) < 0 || setuid(user) < 0))
        return 1;
    prctl(PR_SET_DUMPABLE, 1);
    void (*work)(double) = dlsym(dlopen("./libwork.so", RTLD_NOW), "work");
    work(atof(argv[1]));
    return 0;
}
#endif
