// usage: scenes NAME [ARGUMENT]
//
// Programs that use libstackline as it is meant to be used.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stackline.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#include "../busy.h"
#include "scene.h"

// It reads no clock, so that nearly all of its samples have it as their leaf.
#define SPINNER(name)                             \
    __attribute__((noipa)) static void name(void) \
    {                                             \
        for (int i = 0; i < 500000; i++)          \
            __asm__ volatile("");                 \
    }

SPINNER(work_in_first)
SPINNER(work_in_second)
SPINNER(work_outside)

// Phases of about 0.2 ms, so that a small error between the clocks shows. A few samples in a
// thousand meet the zones' own code, and it takes this long to tell that from 1%.
static void *take_turns(void *unused)
{
    while (thread_seconds() < 2.4) {
        {
            STACKLINE_ZONE("app", "first");
            work_in_first();
        }
        stackline_label_set("request", "7");
        {
            STACKLINE_ZONE("app", "second");
            work_in_second();
        }
        stackline_label_set("request", NULL);
        work_outside();
    }
    return NULL;
}

static void turns(const char *unused)
{
    pthread_t other;
    pthread_create(&other, NULL, take_turns, NULL);
    take_turns(NULL);
    pthread_join(other, NULL);
}

static void *end_span(void *span)
{
    stackline_span_end(span);
    return NULL;
}

static void descend(int depth)
{
    STACKLINE_ZONE("app", "recursive");
    usleep(10000);
    if (depth > 1)
        descend(depth - 1);
}

// Prints how long the recursion took by the kernel's clock.
static void kinds(const char *unused)
{
    errno = ENOTTY;
    STACKLINE_ZONE("app", "whole");
    STACKLINE_ZONE_TEXT("%s %d", "file", 42);
    STACKLINE_MARK("app", "ready");
    STACKLINE_COUNTER("app", "queue", 9);
    STACKLINE_COUNTER("app", "level", -2.5);
    assert(errno == ENOTTY);
    {
        STACKLINE_ZONE("app", "twice");
    }
    {
        STACKLINE_ZONE("app", "twice");
    }
    struct stackline_span span;
    stackline_span_begin(&span, STACKLINE_EVENT("net", "request", 0), "GET /");
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    descend(5);
    clock_gettime(CLOCK_MONOTONIC, &end);
    on_a_thread(end_span, &span);
    printf("%f\n", (double)(end.tv_sec - start.tv_sec) + (end.tv_nsec - start.tv_nsec) / 1e9);
}

static void named_zone(const char *subsystem, const char *name)
{
    struct stackline_block block;
    stackline_block_begin(&block, stackline_event_create(subsystem, name, NULL, NULL, 0, 0));
    stackline_block_end(&block);
}

static void named(const char *name)
{
    named_zone("app", name);
}

// Each word is a subsystem to make a zone in, or to switch with "+" or "-".
static void subsystems(const char *words)
{
    for (char *word = strtok(strdupa(words), " "); word; word = strtok(NULL, " ")) {
        if (*word == '+' || *word == '-')
            stackline_subsystem_enable(word + 1, *word == '+');
        else
            named_zone(word, "zone");
    }
}

static void many_events(const char *count)
{
    char name[32];
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < atoi(count); i++) {
            snprintf(name, sizeof(name), "function %d", i);
            struct stackline_event *found = stackline_event_find("jit", name);
            assert(found == (pass ? stackline_event_create("jit", name, "", "", 0, 0) : NULL));
            if (!pass)
                named_zone("jit", name);
        }
    }
}

static ucontext_t scheduler, fiber;
static struct stackline_task *task;

static void run_fiber(void)
{
    {
        STACKLINE_ZONE("app", "fiber");
        for (int i = 0; i < 400; i++)
            work_in_first();
        swapcontext(&fiber, &scheduler);
        for (int i = 0; i < 400; i++)
            work_in_second();
    }
    setcontext(&scheduler);
}

static void *schedule(void *unused)
{
    stackline_task_switch(task);
    swapcontext(&scheduler, &fiber);
    stackline_task_switch(NULL);
    for (int i = 0; i < 400; i++)
        work_outside();
    return NULL;
}

// A fiber that starts on one thread and ends on another.
static void fibers(const char *unused)
{
    static char stack[1 << 18];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
    makecontext(&fiber, run_fiber, 0);
    task = stackline_task_create();
    schedule(NULL);
    usleep(100000);
    on_a_thread(schedule, NULL);
    stackline_task_destroy(task);
}

static void counts_on_request(const char *unused)
{
    assert(!stackline_counts_write(STDOUT_FILENO, STACKLINE_COUNTS_CSV));
    named_zone("app", "before");
    assert(stackline_backend_enable("counts") && !stackline_backend_enable("abacus"));
    STACKLINE_ZONE("app", "open");
    usleep(20000);
    assert(stackline_counts_write(STDOUT_FILENO, STACKLINE_COUNTS_CSV));
}

// For each number that it reads, makes that many zones, and answers with its shared memory in KB.
static void obey(const char *unused)
{
    for (long count; scanf("%ld", &count) == 1;) {
        for (long i = 0; i < count; i++) {
            STACKLINE_ZONE("app", "step");
        }
        printf("%ld\n", status_kb("RssShmem"));
        fflush(stdout);
    }
}

SCENES(SCENE(turns), SCENE(kinds), SCENE(named), SCENE(subsystems), SCENE(many_events),
       SCENE(fibers), SCENE(counts_on_request), SCENE(obey))
