#include "annotate/zones/inject_env.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/types.h"

static bool find_collector(char found[PATH_MAX])
{
    // From the program's folder: in the build tree or a wheel, then in an install prefix.
    static const char *const places[] = { ".", STACKLINE_COLLECTOR_FROM_BIN, "../lib/stackline" };
    char folder[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = 0;
    for (size_t i = 0; i < array_count(places); i++) {
        snprintf(path, sizeof(path), "%s/%s/libstackline-collector.so", folder, places[i]);
        if (realpath(path, found))
            return true;
    }
    return false;
}

void annotations_offer_collector(void)
{
    const char *wanted = getenv("STACKLINE_COLLECTOR");
    char collector[PATH_MAX];
    // When the load fails, libomp prints a warning, and ITT frees domains that are still in use.
    if ((wanted && strcmp(wanted, "0") == 0) || !find_collector(collector) ||
        access(collector, R_OK) < 0)
        return;
    setenv("INTEL_LIBITTNOTIFY64", collector, 0);
    setenv("NVTX_INJECTION64_PATH", collector, 0);
}
