// Chooses the functions whose machine code goes into the recording, so that it can be shown when
// their files are gone. Each sample earns a few bytes. A function is kept as soon as its own
// samples have paid for it, and what is left goes to the busiest of the others.
//
// It is for the thread that names samples, which calls it with the lock held. It lets go of that
// during look-ups.
#pragma once

#include <pthread.h>

#include "collect/process/module.h"
#include "recording/writer.h"

// All zeros keeps nothing.
struct code_keeper {
    bool is_on;
    bool shares_rest; // Else a function is kept only for its own samples.
    u64 samples, kept_bytes;
    struct map digests; // The hash of a path without a build ID -> that of the file there.
};

void code_keeper_free(struct code_keeper *keeper);

// Another recording has begun.
void code_keeper_restart(struct code_keeper *keeper);

// For each sample. `module` is NULL unless it has an address.
void code_keeper_count(struct code_keeper *keeper, struct writer *writer, pthread_mutex_t *lock,
                       struct module *module, u64 elf_addr);

// Before modules are closed. Until the end, those that nothing maps get half of what is left.
void code_keeper_share_rest(struct code_keeper *keeper, struct writer *writer,
                            pthread_mutex_t *lock, const struct modules *modules, bool finished);
