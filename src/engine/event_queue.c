#include "engine/event_queue.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_cpu_time.h"
#include "collect/collector_events.h"
#include "collect/collector_samples.h"

enum { WAKE_BYTES = 1 << 20, LIMIT_BYTES = 96 << 20 };

struct taken_sample *taken_sample_new(void)
{
    struct taken_sample *sample = alloc_new(struct taken_sample);
    sample->memory = copied_memory_new();
    return sample;
}

void taken_sample_free(struct taken_sample *sample)
{
    if (!sample)
        return;
    vector_free(&sample->kernel);
    managed_stack_free(&sample->managed);
    copied_memory_free(&sample->memory);
    buffer_free(&sample->arguments);
    free(sample);
}

static void queued_event_free(struct queued_event *event)
{
    free(event->text);
    buffer_free(&event->arguments);
    taken_sample_free(event->sample);
}

struct error *event_queue_open(struct event_queue *queue, int epoll_fd)
{
    *queue = (struct event_queue){ .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
    pthread_mutex_init(&queue->lock, NULL);
    struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
    if (queue->wake_fd < 0 || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, queue->wake_fd, &wanted) < 0)
        return error_from_errno("eventfd");
    return NULL;
}

void event_queue_close(struct event_queue *queue)
{
    for (size_t i = 0; i < queue->events.count; i++)
        queued_event_free(&queue->events.items[i]);
    vector_free(&queue->events);
    fd_close(&queue->wake_fd);
    pthread_mutex_destroy(&queue->lock);
}

void event_queue_wake(struct event_queue *queue)
{
    if (!__atomic_exchange_n(&queue->has_woken, true, __ATOMIC_SEQ_CST))
        eventfd_write(queue->wake_fd, 1);
}

static size_t size_of(const struct taken_sample *sample)
{
    return sample ? sizeof(*sample) + sample->memory.bytes.capacity : 0;
}

void event_queue_push(struct event_queue *queue, struct queued_event event)
{
    pthread_mutex_lock(&queue->lock);
    bool fits = !event.sample || queue->sample_bytes < LIMIT_BYTES;
    if (fits)
        vector_push(&queue->events, event);
    else
        queue->lost_samples += 1 + event.sample->extra_periods;
    queue->sample_bytes += fits ? size_of(event.sample) : 0;
    bool is_long = queue->sample_bytes > WAKE_BYTES;
    pthread_mutex_unlock(&queue->lock);

    if (!fits)
        queued_event_free(&event);
    if (is_long)
        event_queue_wake(queue);
}

void event_queue_note(struct event_queue *queue, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    event_queue_push(queue, (struct queued_event){ .kind = QUEUED_NOTE, .text = text });
}

void event_queue_lose(struct event_queue *queue, u64 samples)
{
    pthread_mutex_lock(&queue->lock);
    queue->lost_samples += samples;
    pthread_mutex_unlock(&queue->lock);
}

queued_events event_queue_take(struct event_queue *queue, struct collector *collector)
{
    pthread_mutex_lock(&queue->lock);
    __atomic_store_n(&queue->has_woken, false, __ATOMIC_SEQ_CST);
    queued_events events = queue->events;
    struct losses losses = { .samples = queue->lost_samples };
    queue->events = (queued_events){ 0 };
    queue->sample_bytes = queue->lost_samples = 0;
    pthread_mutex_unlock(&queue->lock);
    collector_lost(collector, losses);
    return events;
}

static int compare_times(const void *a, const void *b)
{
    return compare_u64(((const struct queued_event *)a)->time_ns,
                       ((const struct queued_event *)b)->time_ns);
}

queued_events event_queue_take_until(struct event_queue *queue, struct collector *collector,
                                     u64 until_ns)
{
    queued_events events = event_queue_take(queue, collector);
    vector_sort(&events, compare_times);
    pthread_mutex_lock(&queue->lock);
    for (; events.count && vector_last(&events).time_ns > until_ns; events.count--) {
        vector_push(&queue->events, vector_last(&events));
        queue->sample_bytes += size_of(vector_last(&events).sample);
    }
    pthread_mutex_unlock(&queue->lock);
    return events;
}

struct raw_sample taken_sample_raw(struct taken_sample *sample, struct native_walk *walk)
{
    *walk = (struct native_walk){ sample->registers, ALL_REGISTERS, 1, { 0 } };
    struct raw_sample raw = sample->raw;
    raw.comm = *sample->comm ? sample->comm : NULL;
    raw.kernel = sample->kernel.items;
    raw.kernel_count = sample->kernel.count;
    raw.resume = walk;
    raw.managed = managed_stack_walks(&sample->managed);
    raw.memory = &sample->memory.memory;
    return raw;
}

static void deliver_sample(struct collector *collector, struct taken_sample *sample)
{
    struct native_walk walk;
    struct raw_sample raw = taken_sample_raw(sample, &walk);
    for (u32 i = 0; i <= sample->extra_periods; i++)
        collector_sample(collector, &raw);
}

static void deliver(struct collector *collector, struct queued_event *event)
{
    switch (event->kind) {
    case QUEUED_ADOPT:
        collector_adopt(collector, event->pid, 0);
        break;
    case QUEUED_FORK:
        collector_fork(collector, event->time_ns, event->pid, event->tid, event->parent_pid, 0);
        collector_rename(collector, event->time_ns, event->pid, event->tid, event->text);
        break;
    case QUEUED_EXEC:
        collector_exec(collector, event->time_ns, event->pid, event->text);
        collector_exec_details(collector,
                               &(struct exec_details){ event->time_ns, event->pid, event->inner_pid,
                                                       buffer_bytes(&event->arguments), "", 0 });
        break;
    case QUEUED_MAPPING:
        event->mapping.path = event->text;
        collector_mapping(collector, &event->mapping);
        break;
    case QUEUED_EXIT:
        collector_exit(collector, event->time_ns, event->pid, event->tid);
        break;
    case QUEUED_SAMPLE:
        if (event->sample)
            deliver_sample(collector, event->sample);
        break;
    case QUEUED_UNATTRIBUTED:
        collector_unattributed(collector, event->pid, event->tid, event->time_ns, event->cpu_ns,
                               event->cause);
        break;
    case QUEUED_NOTE:
        collector_note(collector, event->text);
        break;
    }
}

void queued_events_deliver(queued_events *events, struct collector *collector,
                           bool (*prepare)(void *context, struct taken_sample *sample),
                           void *context)
{
    for (size_t i = 0; i < events->count; i++) {
        struct queued_event *event = &events->items[i];
        if (event->sample && prepare && !prepare(context, event->sample))
            taken_sample_free(take(event->sample));
        deliver(collector, event);
        queued_event_free(event);
    }
    vector_free(events);
}
