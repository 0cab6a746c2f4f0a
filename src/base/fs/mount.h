// An open or mapped file keeps its mount busy, and the kernel tells of a process's end only after
// its parent may have gone on to unmount. So a target's file is held only on a mount that could not
// be unmounted anyway.
#pragma once

#include "base/types.h"

// The kernel's number for the mount that `fd` was opened through, or 0. It may be given to another
// mount once this one has gone.
u64 mount_of(int fd);

// Whether running keeps it busy: it has our root folder, working folder, program or C library.
bool mount_is_ours(u64 mount);
