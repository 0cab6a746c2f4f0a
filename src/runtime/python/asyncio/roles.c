#include "runtime/python/asyncio/roles.h"

#include <string.h>

#include "base/text.h"

enum asyncio_role asyncio_role_of(const char *name, const char *file)
{
    static const struct {
        const char *name, *file;
        enum asyncio_role role;
    } known[] = {
        { "Handle._run", "asyncio/events.py", ASYNCIO_STEPS },
        { "Task.__step", "asyncio/tasks.py", ASYNCIO_STEPS },
        { "Task.__step_run_and_handle_result", "asyncio/tasks.py", ASYNCIO_STEPS },
        // A loop that is not written in Python has no frame of its own.
        { "Runner.run", "asyncio/runners.py", ASYNCIO_STEPS },
        // An eager task takes its first step where it is made.
        { "create_eager_task_factory.<locals>.factory", "asyncio/tasks.py", ASYNCIO_STEPS },
        { "create_task", "asyncio/tasks.py", ASYNCIO_STEPS },
        { "BaseEventLoop.create_task", "asyncio/base_events.py", ASYNCIO_STEPS },
        { "BaseProcess._bootstrap", "multiprocessing/process.py", ASYNCIO_FORKED },
        { "wait_for", "asyncio/tasks.py", ASYNCIO_AWAITS_ONE },
        { "_cancel_and_wait", "asyncio/tasks.py", ASYNCIO_AWAITS_ONE },
        { "_wait", "asyncio/tasks.py", ASYNCIO_AWAITS_SET },
        { "TaskGroup.__aexit__", "asyncio/taskgroups.py", ASYNCIO_AWAITS_GROUP },
        { "TaskGroup._aexit", "asyncio/taskgroups.py", ASYNCIO_AWAITS_GROUP },
    };
    for (size_t i = 0; i < array_count(known); i++)
        if (text_equal(name, known[i].name) && text_ends_with(file, known[i].file))
            return known[i].role;
    return ASYNCIO_PLAIN;
}

enum task_role asyncio_task_role(const char *name, const char *file)
{
    enum asyncio_role role = asyncio_role_of(name, file);
    if (role == ASYNCIO_STEPS)
        return TASK_ROLE_STEPS;
    return role == ASYNCIO_FORKED ? TASK_ROLE_FORKED : TASK_ROLE_NONE;
}

// Between two coroutines, uvloop's code is one of its own coroutines and not its loop.
enum task_role asyncio_native_role(const char *path)
{
    const char *name = text_base_name(path);
    if (text_starts_with(name, "_asyncio.cpython-"))
        return TASK_ROLE_STEPS;
    return text_starts_with(name, "loop.cpython-") && strstr(path, "/uvloop/") ? TASK_ROLE_LOOP
                                                                               : TASK_ROLE_NONE;
}
