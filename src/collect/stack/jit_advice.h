// Says what would give names to a process's generated code: the setting for its runtime and
// version, unless that is on already.
#pragma once

#include "collect/process/process.h"

// The variables of a running process that can hold such settings, each as NAME=VALUE on a line. No
// other is kept. The caller frees the result.
char *jit_advice_read_variables(u32 pid);

struct jit_findings {
    const char *variables;
    bool lacks_names; // Enough samples do to be worth a note.
};

// Writes the notes.
void jit_advice_give(struct writer *writer, const struct process *process,
                     struct jit_findings findings);
