// The Python functions that matter to asyncio's tasks, known by their names.
#pragma once

#include "runtime/api/runtime.h"

enum asyncio_role {
    ASYNCIO_PLAIN,
    ASYNCIO_STEPS,        // A coroutine that it calls is a task's.
    ASYNCIO_FORKED,       // What it calls runs in a child process, which has left its task behind.
    ASYNCIO_AWAITS_ONE,   // It waits for the future that is its first argument.
    ASYNCIO_AWAITS_SET,   // The same for a set of futures.
    ASYNCIO_AWAITS_GROUP, // The same for the tasks of a TaskGroup.
};

enum asyncio_role asyncio_role_of(const char *name, const char *file);

enum task_role asyncio_task_role(const char *name, const char *file);
enum task_role asyncio_native_role(const char *path);
