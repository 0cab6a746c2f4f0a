#include "runtime/python/asyncio/roles.h"

#include "base/text.h"

enum { CO_COROUTINE = 0x80, CO_ASYNC_GENERATOR = 0x200 };

enum asyncio_role asyncio_role_of(const struct python_name *name)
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
        if (text_equal(name->name, known[i].name) && text_ends_with(name->file, known[i].file))
            return known[i].role;
    return ASYNCIO_PLAIN;
}

bool asyncio_is_coroutine(const struct python_name *name)
{
    return name->flags & (CO_COROUTINE | CO_ASYNC_GENERATOR);
}
