// All that it takes to walk the runtimes of a process. It points to nothing, so that any thread can
// have a copy.
#pragma once

#include "walk/managed.h"

struct runtime_configs {
    u32 count;
    u64 stamp; // Tells these from any others. 0 for none.
    struct runtime_config items[PROCESS_RUNTIME_LIMIT];
};

// Sets the stamp, after a change.
void runtime_configs_seal(struct runtime_configs *configs);

// The config for the same file, mapped that much higher.
void runtime_config_move(struct runtime_config *config, u64 distance);
