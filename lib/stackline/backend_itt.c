// Zones in VTune, or any other collector of ITT: a subsystem is a domain, and a block is a task.
#include <ittnotify.h>
#include <stdlib.h>
#include <string.h>

#include "stackline/backend.h"

static const char *itt_start(void)
{
    const char *collector = getenv("INTEL_LIBITTNOTIFY64");
    if (!collector || !*collector)
        return "INTEL_LIBITTNOTIFY64 names no collector; run the program under VTune";
    if (strcmp(basename(collector), "libstackline-collector.so") == 0)
        return "the collector is stackline's own, which would record each zone twice";
    (void)(__itt_get_timestamp()); // The first call loads the collector.
    return __itt_task_begin_ptr ? NULL : "the library in INTEL_LIBITTNOTIFY64 takes no tasks";
}

// ITT gives one handle for one name, so threads that race for a slot store the same.
static __itt_domain *domain_of(const struct stackline_event *event)
{
    void **slot = &event->subsystem->backend_data[ZONE_ITT];
    __itt_domain *domain = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (!domain) {
        domain = __itt_domain_create(event->subsystem->name);
        __atomic_store_n(slot, domain, __ATOMIC_RELEASE);
    }
    return domain;
}

static __itt_string_handle *name_of(struct stackline_event *event)
{
    void **slot = &event->backend_data[ZONE_ITT];
    __itt_string_handle *name = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (!name) {
        name = __itt_string_handle_create(event->name);
        __atomic_store_n(slot, name, __ATOMIC_RELEASE);
    }
    return name;
}

static void itt_begin(struct stackline_event *event, enum zone_edge edge, uint64_t *state)
{
    __itt_domain *domain = domain_of(event);
    __itt_task_begin(domain, __itt_null, __itt_null, name_of(event));
}

static void itt_end(struct stackline_event *event, enum zone_edge edge, uint64_t state)
{
    __itt_domain *domain = domain_of(event);
    __itt_task_end(domain);
}

static void itt_text(struct stackline_event *event, uint64_t state, const char *text, size_t size)
{
    __itt_domain *domain = domain_of(event);
    // To ITT, a size of 0 means a terminated string.
    if (size)
        __itt_metadata_str_add(domain, __itt_null, __itt_string_handle_create("text"), text, size);
}

static void itt_mark(struct stackline_event *event, const char *text, size_t size)
{
    __itt_domain *domain = domain_of(event);
    __itt_marker(domain, __itt_null, name_of(event), __itt_scope_track);
}

static void itt_counter(struct stackline_event *event, double value)
{
    __itt_counter counter =
        __itt_counter_create_typed(event->name, event->subsystem->name, __itt_metadata_double);
    if (counter)
        __itt_counter_set_value(counter, &value);
}

static void itt_span_begin(struct stackline_event *event, uint64_t id, uint64_t *state)
{
    __itt_domain *domain = domain_of(event);
    __itt_task_begin_overlapped(domain, __itt_id_make(event, id), __itt_null, name_of(event));
}

static void itt_span_end(struct stackline_event *event, uint64_t id, uint64_t state)
{
    __itt_domain *domain = domain_of(event);
    __itt_task_end_overlapped(domain, __itt_id_make(event, id));
}

const struct zone_backend zone_backend_itt = {
    .start = itt_start,
    .begin = itt_begin,
    .end = itt_end,
    .text = itt_text,
    .mark = itt_mark,
    .counter = itt_counter,
    .span_begin = itt_span_begin,
    .span_end = itt_span_end,
};
