// The Python functions that matter to asyncio's tasks, known by their names and flags.
#pragma once

#include "runtime/python/python.h"

enum asyncio_role {
    ASYNCIO_PLAIN,
    ASYNCIO_STEPS,        // A coroutine that it calls is a task's.
    ASYNCIO_FORKED,       // What it calls runs in a child process, which has left its task behind.
    ASYNCIO_AWAITS_ONE,   // It waits for the future that is its first argument.
    ASYNCIO_AWAITS_SET,   // The same for a set of futures.
    ASYNCIO_AWAITS_GROUP, // The same for the tasks of a TaskGroup.
};

enum asyncio_role asyncio_role_of(const struct python_name *name);

// Whether it is an `async def`, with or without a `yield`.
bool asyncio_is_coroutine(const struct python_name *name);
