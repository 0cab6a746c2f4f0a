// A thread that does little, but must get the CPU at once when it wakes.
#pragma once

#include <pthread.h>

#include "base/error.h"

// The thread takes no signals but those of its own faults.
must_use struct error *prompt_thread_start(pthread_t *thread, void *(*run)(void *), void *context);

// For the thread itself. It needs no privilege.
void prompt_thread_hurry(void);
