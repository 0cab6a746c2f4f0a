#include "binary/symbols/debuginfod.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

#define WAIT_MAX_NS (5 * NS_PER_S)

// Loaded once, and never changed or unloaded after that. All NULL unless the library has them all.
static struct library {
    struct debuginfod_client *(*begin)(void);
    void (*end)(struct debuginfod_client *);
    void (*set_user_data)(struct debuginfod_client *, void *);
    void *(*get_user_data)(struct debuginfod_client *);
    void (*set_progressfn)(struct debuginfod_client *,
                           int (*)(struct debuginfod_client *, long, long));
    int (*find_debuginfo)(struct debuginfod_client *, const u8 *build_id, int size, char **path);
} library;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return;
    struct library found = {
        .begin = dlsym(handle, "debuginfod_begin"),
        .end = dlsym(handle, "debuginfod_end"),
        .set_user_data = dlsym(handle, "debuginfod_set_user_data"),
        .get_user_data = dlsym(handle, "debuginfod_get_user_data"),
        .set_progressfn = dlsym(handle, "debuginfod_set_progressfn"),
        .find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo"),
    };
    if (found.begin && found.end && found.set_user_data && found.get_user_data &&
        found.set_progressfn && found.find_debuginfo)
        library = found;
}

// The library calls this at least once a second, and gives up if it returns non-zero.
static int is_late(struct debuginfod_client *client, long done, long total)
{
    const struct debuginfod *debuginfod = library.get_user_data(client);
    return clock_now_ns() > debuginfod->deadline_ns;
}

static void start_client(struct debuginfod *debuginfod)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    debuginfod->was_started = true;
    debuginfod->client = library.begin ? library.begin() : NULL;
    if (!debuginfod->client)
        return;
    library.set_user_data(debuginfod->client, debuginfod);
    library.set_progressfn(debuginfod->client, is_late);
}

int debuginfod_fetch(struct debuginfod *debuginfod, struct bytes build_id, const char **problem)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers || !build_id.size || debuginfod->waited_ns >= WAIT_MAX_NS)
        return -1;
    if (!debuginfod->was_started) {
        start_client(debuginfod);
        if (!debuginfod->client)
            *problem = "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is not installed";
    }
    if (!debuginfod->client)
        return -1;
    u64 start_ns = clock_now_ns();
    debuginfod->deadline_ns = start_ns + WAIT_MAX_NS - debuginfod->waited_ns;
    int fd = library.find_debuginfo(debuginfod->client, build_id.data, (int)build_id.size, NULL);
    debuginfod->waited_ns += clock_now_ns() - start_ns;
    if (debuginfod->waited_ns >= WAIT_MAX_NS)
        *problem = "debuginfod took over 5 s and was not asked again; fetch large debug files "
                   "beforehand with debuginfod-find";
    return fd < 0 ? -1 : fd;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
    if (debuginfod->client)
        library.end(debuginfod->client);
}
