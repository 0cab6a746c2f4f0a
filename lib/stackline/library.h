// What the whole library shares: its start, its lock, its memory and its back ends.
#pragma once

#include <errno.h>

#include "stackline/backend.h"
#include "stackline/ticks.h"

#define ZONE_HIDDEN __attribute__((visibility("hidden")))
#define ZONE_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

extern ZONE_HIDDEN bool zone_uses_tsc;
extern ZONE_HIDDEN const struct zone_backend *const zone_backend_table[ZONE_BACKENDS];

// That back end if its bit is set, and otherwise one that does nothing.
static inline const struct zone_backend *zone_backend_if(uint64_t backends, unsigned index)
{
    static const struct zone_backend none;
    return backends >> index & 1 && zone_backend_table[index] ? zone_backend_table[index] : &none;
}

static inline uint64_t zone_ticks(void)
{
    return zone_uses_tsc ? zone_read_tsc() : zone_read_monotonic();
}

// A call from the program. One that the library itself has caused, through a back end or malloc,
// has `is_inner` set and must do nothing.
struct zone_call {
    int saved_errno;
    bool is_inner;
};

struct zone_call zone_call_enter(void);
void zone_call_leave(const struct zone_call *call);

#define ZONE_CALL(name) \
    struct zone_call name __attribute__((cleanup(zone_call_leave))) = zone_call_enter()

// It guards what changes rarely, and is never held while waiting for anything outside the process.
// A thread may take it again while it holds it.
void zone_lock(void);
void zone_unlock(void);

// A bit for each back end that is on.
unsigned zone_backends_on(void);

// Zeroed memory straight from the system, so that an allocator can have zones too. NULL if there is
// none.
void *zone_map(size_t size);

// The same for small things that are never freed. It needs the lock.
void *zone_allocate(size_t size);

// How much of the text to keep so that it has at most `limit` bytes, and only whole characters.
size_t zone_text_cut(const char *text, size_t size, size_t limit);
size_t zone_text_size(const char *text, size_t limit); // NULL counts as "".

// Visits the items of a list like "+a, -b,c". `on` is false for those with a minus.
void zone_list_each(const char *list, void (*visit)(const char *name, size_t size, bool on));

// One line on standard error, for a setting that cannot be followed.
void zone_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
