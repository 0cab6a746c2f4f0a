// What does not nest: marks, counters and spans.
#include "stackline/thread.h"

// A span's state begins with that of each back end.
enum { SPAN_SESSION = ZONE_BACKENDS, SPAN_BACKENDS };
_Static_assert(SPAN_BACKENDS < sizeof(((struct stackline_span *)0)->state) / 8, "room in a span");

enum { IDS_PER_THREAD = 1 << 16 };

void stackline_mark(struct stackline_event *event, const char *text)
{
    if (!stackline_event_is_on(event))
        return;
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (!thread)
        return;
    size_t size = zone_text_size(text, STACKLINE_MAX_TEXT);
    zone_thread_record(thread, event,
                       (struct ring_record){ .code = CODE_MARK, .text = text, .text_size = size });
    for (unsigned i = 0, on = zone_backends_on(); on >> i; i++) {
        if (zone_backend_if(on, i)->mark)
            zone_backend_if(on, i)->mark(event, text ? text : "", size);
    }
}

void stackline_counter(struct stackline_event *event, double value)
{
    if (!stackline_event_is_on(event))
        return;
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (!thread)
        return;
    struct ring_record record = { .code = CODE_COUNTER };
    memcpy(&record.value, &value, sizeof(value));
    zone_thread_record(thread, event, record);
    for (unsigned i = 0, on = zone_backends_on(); on >> i; i++) {
        if (zone_backend_if(on, i)->counter)
            zone_backend_if(on, i)->counter(event, value);
    }
}

// Threads take ids in batches, since a shared count would cost more than all the rest.
static uint64_t next_span_id(void)
{
    static uint64_t batches;
    static ZONE_THREAD_LOCAL uint64_t next;
    if (next % IDS_PER_THREAD == 0)
        next = __atomic_add_fetch(&batches, IDS_PER_THREAD, __ATOMIC_RELAXED);
    return next++;
}

void stackline_span_begin(struct stackline_span *span, struct stackline_event *event,
                          const char *text)
{
    if (!span)
        return;
    span->event = NULL;
    if (!stackline_event_is_on(event))
        return;
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (!thread)
        return;
    *span = (struct stackline_span){ .event = event, .id = next_span_id() };
    struct ring_record record = { .code = CODE_SPAN_BEGIN,
                                  .value = span->id,
                                  .text = text,
                                  .text_size = zone_text_size(text, STACKLINE_MAX_TEXT) };
    if (zone_thread_record(thread, event, record))
        span->state[SPAN_SESSION] = thread->ring.session;
    unsigned on = zone_backends_on();
    span->state[SPAN_BACKENDS] = on;
    for (unsigned i = 0; on >> i; i++) {
        if (zone_backend_if(on, i)->span_begin)
            zone_backend_if(on, i)->span_begin(event, span->id, &span->state[i]);
    }
}

void stackline_span_end(struct stackline_span *span)
{
    if (!span || !span->event)
        return;
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (!thread)
        return;
    if (span->state[SPAN_SESSION] == thread->ring.session)
        zone_thread_record(thread, NULL,
                           (struct ring_record){ .code = CODE_SPAN_END, .value = span->id });
    uint64_t on = span->state[SPAN_BACKENDS] & zone_backends_on();
    for (unsigned i = 0; on >> i; i++) {
        if (zone_backend_if(on, i)->span_end)
            zone_backend_if(on, i)->span_end(span->event, span->id, span->state[i]);
    }
    span->event = NULL;
}
