// Takes and gives back memory, step by step as its arguments say. Sizes are in MiB.
//
//     hold N    touches anonymous memory, and keeps it
//     spike N   touches as much, and gives it back at once
//     shared N  touches shared memory, and keeps it
//     await     prints "waiting", and reads a line
//     report    prints its pid, and its own sizes from /proc in KiB, as one line of JSON
//     child     runs the steps up to "end" in a child, and waits for it
//     follow    dies of the signal that ended the last child, as `timeout` does
//     exec      runs the further steps in a new program
//     thread    runs them in another thread, while the first one exits
//     kill      raises SIGKILL
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *program;

static __attribute__((noinline)) char *touch(size_t size, int sharing)
{
    volatile char *block = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        exit(1);
    for (size_t at = 0; at < size; at += 4096)
        block[at] = 1;
    return (char *)block;
}

static void report(void)
{
    FILE *status = fopen("/proc/thread-self/status", "r");
    printf("{\"pid\": %d", getpid());
    for (char line[256]; status && fgets(line, sizeof(line), status);) {
        char *colon = strchr(line, ':');
        if (colon && strstr(line, " kB"))
            printf(", \"%.*s\": %ld", (int)(colon - line), line, strtol(colon + 1, NULL, 10));
    }
    puts("}");
    if (status)
        fclose(status);
}

static void *run(void *steps)
{
    int child_status = 0;
    for (char **step = steps; *step && strcmp(*step, "end") != 0; step++) {
        size_t size = step[1] ? strtoul(step[1], NULL, 10) << 20 : 0;
        char line[8];
        pthread_t thread;
        if (!strcmp(*step, "hold")) {
            touch(size, MAP_PRIVATE);
        } else if (!strcmp(*step, "spike")) {
            munmap(touch(size, MAP_PRIVATE), size);
        } else if (!strcmp(*step, "shared")) {
            touch(size, MAP_SHARED);
        } else if (!strcmp(*step, "await")) {
            puts("waiting");
            if (!fgets(line, sizeof(line), stdin))
                break;
        } else if (!strcmp(*step, "report")) {
            report();
        } else if (!strcmp(*step, "child")) {
            if (!fork())
                continue;
            wait(&child_status);
            while (step[1] && strcmp(*step, "end") != 0)
                step++;
        } else if (!strcmp(*step, "follow") && WIFSIGNALED(child_status)) {
            raise(WTERMSIG(child_status));
        } else if (!strcmp(*step, "exec")) {
            *step = program;
            execvp(program, step);
        } else if (!strcmp(*step, "thread")) {
            pthread_create(&thread, NULL, run, step + 1);
            pthread_exit(NULL);
        } else if (!strcmp(*step, "kill")) {
            raise(SIGKILL);
        }
    }
    exit(0);
}

int main(int argc, char **argv)
{
    alarm(120);
    setvbuf(stdout, NULL, _IOLBF, 0);
    program = argv[0];
    run(argv + 1);
}
