// For a program that opens the library to profile a part of itself, as stackline.profile() does.
// The hooks cannot be taken out again while other threads may be in them, so afterwards they only
// pass calls on.
#include "heap/sampler.h"

#define EXPORTED __attribute__((visibility("default")))

// `settings` is like the value of HEAP_VARIABLE. The caller holds the GIL, if it has one. False if
// nothing will be sampled, as when the library was preloaded for another recorder.
EXPORTED bool stackline_heap_attach(const char *settings, bool has_pymalloc);
EXPORTED void stackline_heap_detach(void);

bool stackline_heap_attach(const char *settings, bool has_pymalloc)
{
    struct heap_settings parsed;
    if (!heap_library.is_late || !heap_parse_settings(settings, &parsed) ||
        !parsed.interval_bytes || !heap_claim_process())
        return false;
    bool is_first = !heap_library.settings.interval_bytes;
    store(heap_process.has_ended, true);
    heap_library.settings = parsed;
    if (is_first) {
        heap_follow_forks();
        heap_redirect_sandbox();
        heap_hook_python(has_pymalloc);
        heap_hook_allocators();
        heap_redirect_mmap();
    }
    return heap_sampler_restart();
}

void stackline_heap_detach(void)
{
    if (heap_library.is_late)
        store(heap_process.has_ended, true);
}
