// Each member of a family keeps one block, in a function that says how the member came to be.
#define _GNU_SOURCE
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 1 << 20, THREADS = 300 };

static void *volatile kept;

#define MEMBER(name)                                            \
    __attribute__((noipa)) static void *in_##name(void *unused) \
    {                                                           \
        return kept = malloc(SIZE);                             \
    }
MEMBER(parent)
MEMBER(thread)
MEMBER(fork)
MEMBER(raw_fork)
MEMBER(exec)
MEMBER(spawn)
MEMBER(system)
MEMBER(empty_environment)
MEMBER(last_program)

static pthread_barrier_t barrier;

static void *start_together(void *unused)
{
    pthread_barrier_wait(&barrier);
    return in_thread(NULL);
}

static int be_child(const char *role)
{
    if (!strcmp(role, "exec"))
        in_exec(NULL);
    else if (!strcmp(role, "spawn"))
        in_spawn(NULL);
    else if (!strcmp(role, "system"))
        in_system(NULL);
    else if (!strcmp(role, "last"))
        in_last_program(NULL);
    else if (in_empty_environment(NULL) && *environ)
        printf("an empty environment has %s\n", *environ);
    return 0;
}

int main(int count, char **arguments)
{
    char *self = arguments[0];
    if (count > 1)
        return be_child(arguments[1]);

    void *own = in_parent(NULL);
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, start_together, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    if (!fork()) {
        free(own); // The parent still holds it.
        _exit(!in_fork(NULL));
    }
    if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        _exit(!in_raw_fork(NULL));
    if (!vfork())
        _exit(execl(self, self, "exec", NULL));
    if (!vfork())
        _exit(execle(self, self, "empty", NULL, (char *[]){ NULL }));
    posix_spawnp(&(pid_t){ 0 }, self, NULL, NULL, (char *[]){ self, "spawn", NULL }, environ);
    setenv("SELF", self, 1);
    int failures = system("\"$SELF\" system");
    for (int status; wait(&status) > 0;)
        failures |= status;
    return failures || execlp(self, self, "last", NULL);
}
