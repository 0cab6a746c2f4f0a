// Opens the very file that a process has mapped. Its path is only a hint: the file may have been
// deleted or replaced, and a path in a container can name another file outside it.
#pragma once

#include "base/fs/target_root.h"
#include "target/proc/mapping_event.h"

// -1 if that file is no longer to be had.
int mapped_file_open(const struct mapping_event *mapping, const struct root *root);

// Whether `fd` has the inode of the mapping, and with `exact` also its device.
bool mapped_file_matches(int fd, const struct mapping_event *mapping, bool exact);
