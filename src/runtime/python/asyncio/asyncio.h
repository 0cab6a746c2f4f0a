// The tasks of asyncio's event loops, from 3.11.
#pragma once

#include "runtime/api/tasks.h"

extern const struct task_ops asyncio_tasks;

// What has been learnt of one process.
struct asyncio;

void asyncio_free(struct asyncio *asyncio);
