// One recording can be named several times: by links, in a folder and by itself, in gzip and
// without, or as a copy that was made while it grew. It must count once. Private to this folder.
#pragma once

#include "recording/volumes.h"

// Of the volumes that hold the same recording, leaves the fullest in the place of the first. The
// others are moved to `copies`.
void copies_drop(const struct spill_file *spill_file, volume_vector *volumes,
                 volume_vector *copies);
