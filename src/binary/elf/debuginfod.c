#include "binary/elf/debuginfod.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/clock.h"

#define WAIT_MAX_NS (5 * NS_PER_S)

typedef struct debuginfod_client client;
typedef int progress_function(client *, long, long);

#define call(library, name, type, ...) ((__typeof__(type) *)dlsym(library, name))(__VA_ARGS__)

// The library calls this at least once a second, and gives up if it returns non-zero.
static int is_late(client *from, long done, long total)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NOLOAD);
    struct debuginfod *debuginfod =
        call(library, "debuginfod_get_user_data", void *(client *), from);
    dlclose(library);
    return clock_now_ns() > debuginfod->deadline_ns;
}

static void load(struct debuginfod *debuginfod)
{
    debuginfod->loaded = true;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    debuginfod->library = library;
    // The youngest of the functions that are called here.
    if (!library || !dlsym(library, "debuginfod_get_user_data"))
        return;
    client *own = debuginfod->client = call(library, "debuginfod_begin", client * (void));
    if (!own)
        return;
    call(library, "debuginfod_set_user_data", void(client *, void *), own, debuginfod);
    call(library, "debuginfod_set_progressfn", void(client *, progress_function *), own, is_late);
}

int debuginfod_fetch(struct debuginfod *debuginfod, struct bytes build_id, const char **problem)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !build_id.size || debuginfod->waited_ns >= WAIT_MAX_NS)
        return -1;
    if (!debuginfod->loaded) {
        load(debuginfod);
        if (!debuginfod->client)
            *problem = "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is not installed";
    }
    if (!debuginfod->client)
        return -1;
    u64 start_ns = clock_now_ns();
    debuginfod->deadline_ns = start_ns + WAIT_MAX_NS - debuginfod->waited_ns;
    int fd = call(debuginfod->library, "debuginfod_find_debuginfo",
                  int(client *, const u8 *, int, char **), debuginfod->client, build_id.data,
                  (int)build_id.size, NULL);
    debuginfod->waited_ns += clock_now_ns() - start_ns;
    if (debuginfod->waited_ns >= WAIT_MAX_NS)
        *problem = "debuginfod took over 5 s and was not asked again; fetch large debug files "
                   "beforehand with debuginfod-find";
    return fd < 0 ? -1 : fd;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    if (debuginfod->client)
        call(debuginfod->library, "debuginfod_end", void(client *), debuginfod->client);
    if (debuginfod->library)
        dlclose(debuginfod->library);
}
