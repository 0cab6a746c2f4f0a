// Forks children that ask to be traced, as a debugger's do, and then one that only works.
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "busy.h"

FRAME static void prepare(void)
{
    busy_for(0.005);
}

FRAME static void work(void)
{
    busy_for(0.3);
}

int main(void)
{
    int refused = 0;
    for (int i = 0; i < 40; i++) {
        if (fork() == 0) {
            prepare();
            _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0);
        }
        int status;
        refused += wait(&status) < 0 || status != 0;
    }
    if (fork() == 0) {
        work();
        _exit(0);
    }
    wait(NULL);
    printf("%d refused\n", refused);
    return 0;
}
