// The tasks of asyncio's event loops, from 3.11.
#pragma once

#include "runtime/api/tasks.h"

// As in struct task_ops.
void asyncio_look(struct runtime *runtime, const struct task_source *source, struct task_list *out);
void asyncio_name(struct runtime *runtime, const struct task_source *source, u64 task,
                  struct buffer *out);

// What has been learnt of one process.
struct asyncio;

void asyncio_free(struct asyncio *asyncio);
