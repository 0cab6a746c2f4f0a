// Zones in Tracy. Its client is loaded only when this back end starts, since from then on it runs
// threads, listens on a port and handles crashes.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tracy/TracyC.h>
#include <unistd.h>

#include "stackline/backend.h"

// The client keeps everything in memory until a viewer connects, two records for each end of a
// zone.
#define MAX_BACKLOG_BYTES (64 << 20)
enum { ZONE_BYTES = 4 * 32 };

// Tracy's zone context. From 0.14 on, a client with TRACY_ON_DEMAND has the last field too.
union context {
    struct ___tracy_c_zone_context tracy;
    struct {
        uint32_t id;
        int32_t is_active;
        uint64_t connection; // Counts the viewers.
    };
};
_Static_assert(sizeof(union context) == 16, "this Tracy has another zone context");

enum { SEVERITY_INFO = 2 };

static struct {
    typeof(___tracy_emit_zone_begin) *zone_begin;
    typeof(___tracy_emit_zone_end) *zone_end;
    typeof(___tracy_emit_zone_text) *zone_text;
    // A client has one of these two: the second replaces the first in 0.14.
    void (*message)(const char *text, size_t size, int32_t depth);
    void (*log)(int8_t severity, int32_t color, int32_t depth, size_t size, const char *text);
    typeof(___tracy_emit_plot) *plot;
    typeof(___tracy_connected) *connected;
} client;

static size_t backlog_bytes;
static bool is_exiting, is_in_child;

static void tracy_stop(void)
{
    __atomic_store_n(&is_exiting, true, __ATOMIC_RELAXED);
}

// Runs just before the client's destructors, which free its queues. In the child of a fork they
// would also join threads that are not there, and crash, so the process ends here.
static void before_client_ends(int status, void *unused)
{
    tracy_stop();
    if (is_in_child) {
        fflush(NULL);
        _exit(status);
    }
}

static bool tracy_forked(void)
{
    is_in_child = true;
    return false;
}

static const char *tracy_start(void)
{
    // By its name first, which finds a client that the program has loaded itself.
    void *library = dlopen(strrchr(STACKLINE_TRACY_LIBRARY, '/') + 1, RTLD_NOW);
    if (!library && !(library = dlopen(STACKLINE_TRACY_LIBRARY, RTLD_NOW)))
        return "cannot load " STACKLINE_TRACY_LIBRARY;
    client.message = dlsym(library, "___tracy_emit_message");
    client.log = dlsym(library, "___tracy_emit_logString");
    bool is_whole = (client.zone_begin = dlsym(library, "___tracy_emit_zone_begin")) &&
                    (client.zone_end = dlsym(library, "___tracy_emit_zone_end")) &&
                    (client.zone_text = dlsym(library, "___tracy_emit_zone_text")) &&
                    (client.message || client.log) &&
                    (client.plot = dlsym(library, "___tracy_emit_plot")) &&
                    (client.connected = dlsym(library, "___tracy_connected"));
    if (!is_whole)
        return "Tracy's client was built without TRACY_ENABLE";
    if (dlsym(library, "___tracy_startup_profiler"))
        return "Tracy's client was built with TRACY_MANUAL_LIFETIME";
#ifdef STACKLINE_TRACY_OPTIONS_SYMBOL
    if (!dlsym(library, STACKLINE_TRACY_OPTIONS_SYMBOL))
        return "Tracy's client was built with other options than " STACKLINE_TRACY_LIBRARY;
#endif
    on_exit(before_client_ends, NULL);
    return NULL;
}

static bool is_alive(void)
{
    return !__atomic_load_n(&is_exiting, __ATOMIC_RELAXED);
}

static void send_message(const char *text, size_t size)
{
    if (client.log)
        client.log(SEVERITY_INFO, 0, 0, size, text);
    else
        client.message(text, size, 0);
}

static bool has_room(size_t text_size)
{
    if (!is_alive())
        return false;
    if (client.connected())
        return true;
    if (__atomic_load_n(&backlog_bytes, __ATOMIC_RELAXED) >= MAX_BACKLOG_BYTES)
        return false;
    if (__atomic_add_fetch(&backlog_bytes, ZONE_BYTES + text_size, __ATOMIC_RELAXED) <
        MAX_BACKLOG_BYTES)
        return true;
    static const char notice[] = "stackline: zones from here until the viewer connected are lost";
    send_message(notice, sizeof(notice) - 1);
    return false;
}

// The viewer asks for it by address at any later time, so it is never freed.
static const struct ___tracy_source_location_data *location_of(struct stackline_event *event)
{
    void **slot = &event->backend_data[ZONE_TRACY];
    void *known = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    struct ___tracy_source_location_data *location = known ? NULL : malloc(sizeof(*location));
    if (!location)
        return known;
    *location =
        (struct ___tracy_source_location_data){ event->name,
                                                *event->function ? event->function : event->name,
                                                event->file, event->line, event->color };
    if (__atomic_compare_exchange_n(slot, &known, location, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return location;
    free(location);
    return known;
}

// A zone's state has its id, then whether it is active, then 31 bits of its connection.
static uint64_t state_of(struct ___tracy_c_zone_context tracy)
{
    union context context = { .connection = 0 };
    memcpy(&context.tracy, &tracy, sizeof(tracy));
    return tracy.active ? context.id | 1ULL << 32 | context.connection << 33 : 0;
}

static struct ___tracy_c_zone_context context_of(uint64_t state)
{
    return (union context){ .id = (uint32_t)state,
                            .is_active = state >> 32 & 1,
                            .connection = state >> 33 }
        .tracy;
}

static void tracy_begin(struct stackline_event *event, enum zone_edge edge, uint64_t *state)
{
    const struct ___tracy_source_location_data *location = has_room(0) ? location_of(event) : NULL;
    *state = location ? state_of(client.zone_begin(location, true)) : 0;
}

static void tracy_end(struct stackline_event *event, enum zone_edge edge, uint64_t state)
{
    if (is_alive())
        client.zone_end(context_of(state));
}

static void tracy_text(struct stackline_event *event, uint64_t state, const char *text, size_t size)
{
    if (size && has_room(size))
        client.zone_text(context_of(state), text, size);
}

static void tracy_mark(struct stackline_event *event, const char *text, size_t size)
{
    char line[STACKLINE_MAX_NAME + STACKLINE_MAX_TEXT + 3];
    snprintf(line, sizeof(line), "%s%s%.*s", event->name, size ? ": " : "", (int)size,
             size ? text : "");
    if (has_room(strlen(line)))
        send_message(line, strlen(line));
}

static void tracy_counter(struct stackline_event *event, double value)
{
    // Tracy knows a plot by the address of its name, and a counter may be set in several places.
    const struct stackline_event *first = stackline_event_find(event->subsystem->name, event->name);
    if (has_room(0))
        client.plot((first ? first : event)->name, value);
}

// Tracy has nothing that overlaps freely, so a span becomes two messages.
static void span_note(struct stackline_event *event, const char *edge, uint64_t id)
{
    char text[40];
    tracy_mark(event, text, snprintf(text, sizeof(text), "%s %llu", edge, (unsigned long long)id));
}

static void tracy_span_begin(struct stackline_event *event, uint64_t id, uint64_t *state)
{
    span_note(event, "begin", id);
}

static void tracy_span_end(struct stackline_event *event, uint64_t id, uint64_t state)
{
    span_note(event, "end", id);
}

const struct zone_backend zone_backend_tracy = {
    .start = tracy_start,
    .begin = tracy_begin,
    .end = tracy_end,
    .text = tracy_text,
    .mark = tracy_mark,
    .counter = tracy_counter,
    .span_begin = tracy_span_begin,
    .span_end = tracy_span_end,
    .process_exit = tracy_stop,
    .forked = tracy_forked,
};
