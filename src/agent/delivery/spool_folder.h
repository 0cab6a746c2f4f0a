// Finds, makes and locks the spool's folder.
#pragma once

#include "base/error.h"

// Both give a descriptor of the folder, which holds the lock.
must_use struct error *spool_folder_open(const char *path, int *fd);

// See spool_open. The caller frees *path.
must_use struct error *spool_folder_open_default(const char *destinations, char **path, int *fd);
