#include "stackline/thread.h"

#include <pthread.h>
#include <sys/mman.h>

// Words that stay free in a page besides the ends, for CODE_LABELS_LOST.
enum { SPARE_WORDS = 1 };

static struct zone_thread nobody; // All zeros: no credit, and no block to end.
ZONE_THREAD_LOCAL struct zone_thread *zone_self = &nobody;

static pthread_key_t exit_key;
static bool has_exit_key;

static void end_thread(void *state)
{
    ZONE_CALL(call);
    struct zone_thread *thread = state;
    zone_tasks_leave_all(thread);
    zone_thread_unwind(thread, 0, ZONE_EDGE_OWN);
    zone_ring_restart(&thread->ring, 0);
    for (unsigned i = 0; i < ZONE_BACKENDS; i++) {
        if (zone_backends_on() >> i & 1 && zone_backend_table[i]->thread_exit)
            zone_backend_table[i]->thread_exit();
    }
    zone_self = &nobody;
    munmap(thread, sizeof(*thread));
}

void zone_threads_start(void)
{
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
}

// This code may be about to be unloaded.
void zone_threads_finish(void)
{
    if (__atomic_exchange_n(&has_exit_key, false, __ATOMIC_RELAXED))
        pthread_key_delete(exit_key);
}

static void forget_recorder(struct zone_thread *thread)
{
    for (uint32_t i = 0; i < thread->depth; i++)
        thread->frames[i].is_unrecorded = true;
    thread->plain_from = thread->depth;
    thread->credit = 0;
    thread->recorder_has_labels = false;
    thread->labels_are_unsent = thread->labels.size != 0;
}

void zone_thread_forked(void)
{
    struct zone_thread *thread = zone_self;
    if (thread == &nobody)
        return;
    thread->ring = (struct zone_ring){ 0 };
    forget_recorder(thread);
    for (uint32_t i = 0; i < thread->depth; i++)
        thread->frames[i].backends &= zone_backends_on();
}

// Makes room for a record, and for the ends of all open blocks and one more.
static bool make_room(struct zone_thread *thread, struct stackline_event *event, uint32_t words)
{
    struct zone_ring *ring = &thread->ring;
    thread->credit = 0;
    return (!event || zone_names_publish(event, ring->session)) &&
           zone_ring_reserve(ring, words + thread->depth + 1 + SPARE_WORDS);
}

static void grant_credit(struct zone_thread *thread)
{
    if (!zone_uses_tsc || thread->labels_are_unsent)
        return;
    int32_t free_words =
        ZONE_PAGE_WORDS - SPARE_WORDS - (int32_t)(thread->ring.used + thread->depth);
    int32_t free_depth = ZONE_MAX_OPEN - (int32_t)thread->depth;
    thread->credit = free_words / 2 < free_depth ? free_words / 2 : free_depth;
    thread->fast_session = thread->ring.session;
}

bool zone_thread_record(struct zone_thread *thread, struct stackline_event *event,
                        struct ring_record record)
{
    if (!thread->ring.session)
        return false;
    if (!make_room(thread, event, zone_long_record_words(record.text_size))) {
        // A text is only part of a zone, and labels are sent again.
        if (record.code != CODE_TEXT && record.code != CODE_LABELS)
            zone_region_count_lost();
        return false;
    }
    record.event = event ? event->id : 0;
    zone_ring_put_record(&thread->ring, &record);
    grant_credit(thread);
    return true;
}

void zone_thread_send_labels(struct zone_thread *thread)
{
    struct ring_record record = { .code = CODE_LABELS,
                                  .text = thread->labels.text,
                                  .text_size = thread->labels.size };
    thread->labels_are_unsent = false;
    if (zone_thread_record(thread, NULL, record)) {
        thread->recorder_has_labels = true;
        return;
    }
    // Samples had better have no labels than those of the request before.
    if (thread->recorder_has_labels)
        zone_ring_put(&thread->ring, zone_ticks() << ZONE_CODE_BITS | CODE_LABELS_LOST);
    thread->recorder_has_labels = false;
    thread->labels_are_unsent = thread->labels.size != 0;
}

static bool record_resumption(struct zone_thread *thread, uint64_t token)
{
    return zone_thread_record(thread, zone_token_event(token),
                              (struct ring_record){ .code = CODE_RESUME, .value = token });
}

struct zone_thread *zone_thread_get(void)
{
    struct zone_thread *thread = zone_self;
    if (thread == &nobody) {
        if (!(thread = zone_map(sizeof(*thread))))
            return NULL;
        zone_self = thread;
        if (__atomic_load_n(&has_exit_key, __ATOMIC_RELAXED))
            pthread_setspecific(exit_key, thread);
    }
    uint32_t session = zone_region_session();
    if (session != thread->ring.session) {
        forget_recorder(thread);
        zone_ring_restart(&thread->ring, session);
        for (uint32_t i = 0; i < thread->depth; i++)
            thread->frames[i].is_unrecorded = !record_resumption(thread, thread->tokens[i]);
    }
    if (session && thread->labels_are_unsent)
        zone_thread_send_labels(thread);
    return thread;
}

uint64_t zone_thread_push(struct zone_thread *thread, struct stackline_event *event, uint64_t token)
{
    bool has_recorder = thread->ring.session != 0;
    if (thread->depth == ZONE_MAX_OPEN) {
        if (has_recorder)
            zone_region_count_lost();
        return 0;
    }
    enum zone_edge edge = token ? ZONE_EDGE_SWITCH : ZONE_EDGE_OWN;
    bool is_recorded =
        token ? record_resumption(thread, token) : has_recorder && make_room(thread, event, 1);
    struct zone_frame *frame = &thread->frames[thread->depth];
    frame->is_unrecorded = !is_recorded;
    frame->backends = (uint8_t)zone_backends_on();
    for (unsigned i = 0; frame->backends >> i; i++) {
        frame->state[i] = 0;
        if (frame->backends >> i & 1 && zone_backend_table[i]->begin)
            zone_backend_table[i]->begin(event, edge, &frame->state[i]);
    }
    if (!token) {
        token = zone_ticks() << ZONE_CODE_BITS | event->id;
        if (is_recorded)
            zone_ring_put(&thread->ring, token);
        else if (has_recorder)
            zone_region_count_lost();
    }
    thread->tokens[thread->depth++] = token;
    if (!is_recorded || frame->backends || !zone_uses_tsc)
        thread->plain_from = thread->depth;
    if (is_recorded)
        grant_credit(thread);
    return token;
}

void zone_thread_unwind(struct zone_thread *thread, uint32_t depth, enum zone_edge edge)
{
    while (thread->depth > depth) {
        struct zone_frame *frame = &thread->frames[--thread->depth];
        if (!frame->is_unrecorded)
            zone_ring_put(&thread->ring, zone_ticks() << ZONE_CODE_BITS |
                                             (edge == ZONE_EDGE_OWN ? CODE_END : CODE_SUSPEND));
        for (unsigned i = 0; frame->backends >> i; i++) {
            if (frame->backends >> i & 1 && zone_backend_table[i]->end)
                zone_backend_table[i]->end(zone_token_event(thread->tokens[thread->depth]), edge,
                                           frame->state[i]);
        }
        frame->is_unrecorded = false;
        frame->backends = 0;
    }
    if (thread->plain_from > depth)
        thread->plain_from = depth;
}
