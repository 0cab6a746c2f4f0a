// The libraries that come with the program, to be loaded into targets.
#pragma once

#include <limits.h>

#include "base/types.h"

// Gives the real path of the one with that file name.
bool own_library_find(const char *name, char found[static PATH_MAX]);
