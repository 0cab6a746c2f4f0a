// Does as each line of its input says, and then answers with its pid and the number of times that
// it has slept in between.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LIMIT = 1 << 16 };

static void *blocks[LIMIT], *volatile kept;
static int held;

__attribute__((noipa)) static void hold(long count, long size)
{
    while (count-- && held < LIMIT)
        blocks[held++] = malloc(size);
}

__attribute__((noipa)) static void leak(long count, long size)
{
    while (count--)
        kept = malloc(size);
}

__attribute__((noipa)) static void churn(long count, long size)
{
    while (count--)
        free(kept = malloc(size));
}

int main(void)
{
    alarm(120);
    char verb[16];
    for (long count, size; scanf("%15s %ld %ld", verb, &count, &size) == 3;) {
        struct rusage before, after;
        getrusage(RUSAGE_SELF, &before);
        if (!strcmp(verb, "hold"))
            hold(count, size);
        else if (!strcmp(verb, "leak"))
            leak(count, size);
        else if (!strcmp(verb, "churn"))
            churn(count, size);
        while (!strcmp(verb, "free") && held)
            free(blocks[--held]);
        getrusage(RUSAGE_SELF, &after);
        printf("%d %ld\n", getpid(), after.ru_nvcsw - before.ru_nvcsw);
        fflush(stdout);
    }
    puts("ended well");
}
