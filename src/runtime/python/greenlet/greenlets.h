// The suspended greenlets of gevent, eventlet and any other user of greenlet 2 or later.
#pragma once

#include "runtime/api/tasks.h"

// What has been learnt of one process.
struct greenlets;

// Adds them to `out`.
void greenlets_look(struct runtime *runtime, const struct task_source *source,
                    struct task_list *out);
void greenlets_name(struct runtime *runtime, const struct task_source *source,
                    const struct task *task, struct buffer *out);
void greenlets_free(struct greenlets *greenlets);
