#include "annotate/zones/inject_env.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/own_library.h"

void annotations_offer_collector(void)
{
    const char *wanted = getenv("STACKLINE_COLLECTOR");
    char collector[PATH_MAX];
    // When the load fails, libomp prints a warning, and ITT frees domains that are still in use.
    if ((wanted && strcmp(wanted, "0") == 0) ||
        !own_library_find("libstackline-collector.so", collector) || access(collector, R_OK) < 0)
        return;
    setenv("INTEL_LIBITTNOTIFY64", collector, 0);
    setenv("NVTX_INJECTION64_PATH", collector, 0);
}
