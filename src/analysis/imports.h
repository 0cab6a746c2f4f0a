// Collapses Python's import machinery, while a stack is built from its root on. The machinery's
// first frame stands for all of it, until the module's body takes its place.
#pragma once

#include "recording/tables.h"

// All zeros but for `importer`, which starts as the root.
struct import_state {
    stack_id importer; // Up to the last managed frame that is not the machinery's.
    stack_id import;   // That and the first frame of the machinery, while in it. Else 0.
    bool has_managed;
};

// What `stack` becomes with one more frame. `is_machinery` is what language_is_importer says of it.
stack_id imports_add_frame(struct import_state *state, struct tables *tables, stack_id stack,
                           frame_id frame, bool is_machinery);
