// A process's root folder, held open so that its files can be reached after it has gone. NULL
// stands for our own root, and every function takes it.
#pragma once

#include "base/types.h"

struct root;

// NULL also if the process is gone.
struct root *root_open(u32 id);

// A folder that stands in for the root of a process that ran elsewhere. NULL, with errno set, if it
// cannot be opened.
struct root *root_of_folder(const char *path);

struct root *root_share(struct root *root);
void root_release(struct root *root);

// -1 for our own.
int root_fd(const struct root *root);
