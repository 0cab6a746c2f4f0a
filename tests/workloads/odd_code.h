// What the workloads of odd code share: a chain of calls that spins until the input closes, or
// blocks on it if ODD_PARK is set. Either way it first prints an empty line of JSON.
#pragma once

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "busy.h"

enum { LIFETIME_S = 150 };

static volatile long sink;

static inline int goes_on(void)
{
    static int has_begun;
    if (!has_begun++) {
        alarm(LIFETIME_S);
        sink = write(1, "{}\n", 3);
    }
    return poll(&(struct pollfd){ .events = POLLIN }, 1, getenv("ODD_PARK") ? -1 : 0) <= 0;
}

static FRAME __attribute__((unused)) void inner(void)
{
    while (goes_on()) {
        for (int i = 0; i < 300000; i++)
            sink += i;
    }
}

static FRAME __attribute__((unused)) void outer(void)
{
    inner();
    KEEP_FRAME();
}
