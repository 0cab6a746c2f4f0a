#include "stackline/ring.h"

#include <pthread.h>
#include <sys/syscall.h>

#include "stackline/library.h"

static uint64_t last_stream;
static ZONE_THREAD_LOCAL uint32_t own_tid;

static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static struct zone_ring names;

static void seal(struct zone_ring *ring, enum zone_page_state state)
{
    if (ring->page)
        __atomic_store_n(&ring->page->state, state, __ATOMIC_RELEASE);
}

void zone_ring_restart(struct zone_ring *ring, uint32_t session)
{
    seal(ring, ZONE_PAGE_LAST);
    *ring = (struct zone_ring){ .session = session, .stream = ZONE_NAMES_STREAM };
    if (session && ring != &names) {
        ring->stream = __atomic_add_fetch(&last_stream, 1, __ATOMIC_RELAXED);
        own_tid = (uint32_t)syscall(SYS_gettid);
    }
}

bool zone_ring_reserve(struct zone_ring *ring, uint32_t words)
{
    if (ring->page && ring->used + words <= ZONE_PAGE_WORDS)
        return true;
    struct zone_page *page = zone_region_take_page();
    if (!page)
        return false;
    // Its last writer's seal came before, by way of the recorder. This shows that order to a race
    // detector, which sees one process only.
    (void)__atomic_load_n(&page->state, __ATOMIC_ACQUIRE);
    seal(ring, ZONE_PAGE_FULL);
    page->used = 0;
    page->session = ring->session;
    page->tid = own_tid;
    page->stream = ring->stream;
    page->sequence = ring->sequence++;
    page->taken_ticks = zone_ticks();
    __atomic_store_n(&page->state, ZONE_PAGE_OPEN, __ATOMIC_RELEASE);
    ring->page = page;
    ring->used = 0;
    return true;
}

void zone_ring_put_record(struct zone_ring *ring, const struct ring_record *record)
{
    uint64_t *words = &ring->page->words[ring->used];
    words[0] = zone_ticks() << ZONE_CODE_BITS | record->code;
    words[1] = (uint64_t)record->text_size << 32 | record->event;
    words[2] = record->value;
    if (record->text_size)
        memcpy(&words[3], record->text, record->text_size);
    ring->used += zone_long_record_words(record->text_size);
    __atomic_store_n(&ring->page->used, ring->used, __ATOMIC_RELEASE);
}

static bool put_names(const struct stackline_event *event)
{
    static char text[4 * (STACKLINE_MAX_NAME + 1)]; // A fiber's stack may be small.
    char *end = stpcpy(text, event->subsystem->name) + 1;
    end = stpcpy(end, event->name) + 1;
    end = stpcpy(end, event->function) + 1;
    end = stpcpy(end, event->file) + 1;
    struct ring_record record = {
        CODE_NAMES,           event->id, (uint64_t)event->color << 32 | event->line, text,
        (size_t)(end - text),
    };
    if (!zone_ring_reserve(&names, zone_long_record_words(record.text_size)))
        return false;
    zone_ring_put_record(&names, &record);
    return true;
}

bool zone_names_publish(struct stackline_event *event, uint32_t session)
{
    if (__atomic_load_n(&event->session, __ATOMIC_ACQUIRE) == session)
        return true;
    zone_names_lock();
    // A thread that is late must not take the stream back to a session that is over.
    if (event->session != session &&
        session == __atomic_load_n(zone_region_gate(), __ATOMIC_RELAXED)) {
        if (names.session != session)
            zone_ring_restart(&names, session);
        if (put_names(event))
            __atomic_store_n(&event->session, session, __ATOMIC_RELEASE);
    }
    bool is_published = event->session == session;
    zone_names_unlock();
    return is_published;
}

void zone_names_lock(void)
{
    pthread_mutex_lock(&names_lock);
}

void zone_names_unlock(void)
{
    pthread_mutex_unlock(&names_lock);
}

void zone_names_forked(void)
{
    names = (struct zone_ring){ 0 };
}
