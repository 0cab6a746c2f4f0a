#include "engine/heap/preload.h"

#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "base/map.h"
#include "base/own_library.h"
#include "base/scope.h"
#include "base/text.h"
#include "heap/environment.h"

struct error *heap_injection_prepare(u64 interval_bytes, struct heap_injection *out)
{
    if (!own_library_find(HEAP_LIBRARY_NAME, out->library_path))
        return error_hint(error_new("--memory needs " HEAP_LIBRARY_NAME),
                          "It belongs beside the program, or in ../lib/stackline.");
    if (strpbrk(out->library_path, " :"))
        return error_hint(error_new("cannot preload %s", out->library_path),
                          "The loader takes no path with a space or a colon. Install stackline "
                          "in another folder.");
    u64 random[2];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_from_errno("getrandom");
    const char *seed = getenv(HEAP_VARIABLE "_SEED");
    out->settings = (struct heap_settings){
        .address = random[0],
        .secret = random[1],
        .interval_bytes = interval_bytes ?: HEAP_DEFAULT_INTERVAL_BYTES,
        .may_thin = !interval_bytes,
        .seed = seed && *seed ? text_hash(seed) | 1 : 0,
    };
    return NULL;
}

char *heap_settings_text(const struct heap_settings *settings)
{
    return text_format("%lx:%lx:%lx:%lx:%lx:", settings->address, settings->secret,
                       settings->interval_bytes, settings->may_thin, settings->seed);
}

bool heap_injection_apply(const struct heap_injection *injection, const char *program)
{
    if (access(injection->library_path, R_OK) < 0)
        return false;
    scoped(memory_free) char *text = heap_settings_text(&injection->settings);
    struct heap_preload preload = { injection->library_path, text, heap_program_named(program) };

    // With both variables there, the library does not take them for its own additions.
    bool had_list = getenv("LD_PRELOAD");
    setenv(HEAP_VARIABLE, text, 1);
    setenv("LD_PRELOAD", "", 0);
    size_t room = heap_environment_room(environ, &preload);
    if (room)
        environ = heap_environment_adjust(environ, &preload, alloc_zeroed(room, 1));
    else if (!had_list)
        unsetenv("LD_PRELOAD");
    return true;
}
