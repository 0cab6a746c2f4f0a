#include "base/own_library.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool own_library_find(const char *name, char found[static PATH_MAX])
{
    // From the program's folder: in the build tree or a wheel, then in an install prefix.
    static const char *const places[] = { ".", STACKLINE_LIBRARIES_FROM_BIN, "../lib/stackline" };
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = 0;
    for (size_t i = 0; i < array_count(places); i++) {
        snprintf(path, sizeof(path), "%s/%s/%s", folder, places[i], name);
        if (realpath(path, found))
            return true;
    }
    return false;
}
