#include "engine/perf/ring_reader.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/scope.h"
#include "engine/perf/command_lines.h"
#include "engine/perf/fault_size.h"
#include "engine/perf_event/clock_sample.h"
#include "engine/realtime_thread.h"

enum { OWNER_LIMIT = 1 << 16, FOREIGN_RUN_LIMIT = 4, BATCH_LIMIT = 64 };

// From a sample to the switch, the kernel needs about as long each time. A thread that took several
// times the least has run on.
#define SWITCH_DELAY_NS (200 * NS_PER_US)
enum { SWITCH_DELAY_FACTOR = 4 };

// A thread that does not get its CPU within this time is relieved of its samples.
#define PATIENCE_NS (50 * NS_PER_MS)
// It may also lose the CPU in the middle of a batch.
#define LOCK_PATIENCE_NS (20 * NS_PER_MS)

// The event whose samples count for one thread.
struct owner {
    u64 id;
    u64 foreign_run; // Samples of other events since its last one.
};

struct candidate {
    struct taken_sample *sample;
    struct taken_sample *whole; // As completed from live memory.
    u64 left_ns;                // When the thread next left the CPU; 0 if it has not.
    bool has_run;               // Since the sample.
};

struct ring_reader {
    struct perf_ring *ring;
    struct ring_reader_options options;
    pthread_t thread;
    int wake_fd;
    bool must_end;     // Atomic.
    bool is_real_time; // Its own thread's.
    u64 complete_ns;   // The collecting thread's.

    pthread_mutex_t lock; // For the ring's contents, and what follows.
    struct buffer scratch;
    struct map owners;
    struct seen_programs seen;
    vector(struct candidate) batch;
    struct live_stacks stacks;
    u64 least_delay_ns;
    bool is_barred; // From its CPU.
};

// Two events on one thread take turns. One that has fallen silent was that of an earlier thread.
static bool is_repeat(struct ring_reader *reader, const struct clock_record *record,
                      const struct sampled_event *event)
{
    u64 kind = event ? (u64)(event - reader->options.events->all.items) + 1 : 0;
    if (reader->owners.count > OWNER_LIMIT)
        map_free(&reader->owners);
    struct owner *owner = map_insert(&reader->owners, &(u64){ kind << 32 | record->tid }, NULL);
    if (owner->id && owner->id != record->id && ++owner->foreign_run < FOREIGN_RUN_LIMIT)
        return true;
    *owner = (struct owner){ record->id, 0 };
    return false;
}

// Several samples in one stay in the kernel have the same stack in user space.
static bool is_same_stay(const struct taken_sample *a, const struct taken_sample *b)
{
    return a->kernel.count && b->kernel.count &&
           !memcmp(&a->registers, &b->registers, sizeof(a->registers));
}

static struct taken_sample *read_event(struct ring_reader *reader,
                                       const struct clock_record *record,
                                       struct sampled_event *event)
{
    struct taken_sample *sample =
        clock_sample_read_event(reader->ring, record, &event->attributes, &reader->scratch);
    if (!sample)
        return NULL;
    __atomic_fetch_add(&event->sampled, sample->raw.weight, __ATOMIC_RELAXED);
    sample->raw.type = &event->spec->type;
    if (event->spec->kind == EVENT_GROWTH)
        sample->raw.weight *=
            fault_size_estimate(record->tid, record->address,
                                clock_sample_page_bytes(reader->ring, record, &reader->scratch));
    return sample;
}

static void add_sample(struct ring_reader *reader, const struct clock_record *record)
{
    struct sampled_event *event = perf_events_find(reader->options.events, record->id);
    struct taken_sample *sample = event ? read_event(reader, record, event)
                                        : clock_sample_read(reader->ring, record, &reader->scratch);
    if (!sample) {
        event_queue_lose(reader->options.queue, 1);
        return;
    }
    if (!record->pid || record->pid > INT32_MAX || (event && !sample->raw.weight) ||
        (reader->options.may_repeat && is_repeat(reader, record, event))) {
        taken_sample_free(sample);
        return;
    }
    for (size_t i = 0; i < reader->batch.count; i++) {
        struct candidate *earlier = &reader->batch.items[i];
        earlier->has_run |=
            earlier->sample->raw.tid == record->tid && !is_same_stay(earlier->sample, sample);
    }
    vector_push(&reader->batch, (struct candidate){ .sample = sample });
}

static void note_switch(struct ring_reader *reader, const struct clock_record *record)
{
    for (size_t i = 0; i < reader->batch.count; i++) {
        struct candidate *candidate = &reader->batch.items[i];
        if (candidate->sample->raw.tid != record->tid || candidate->has_run)
            continue;
        candidate->has_run = !record->is_leaving;
        candidate->left_ns = record->time_ns;
    }
}

static void doubt_all(struct ring_reader *reader)
{
    for (size_t i = 0; i < reader->batch.count; i++)
        reader->batch.items[i].has_run = true;
}

static void take_record(struct ring_reader *reader, const struct clock_record *record)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        add_sample(reader, record);
    } else if (clock_record_is_switch(record)) {
        note_switch(reader, record);
    } else if (record->type == PERF_RECORD_LOST) {
        event_queue_lose(reader->options.queue, record->lost);
        doubt_all(reader);
    }
    perf_ring_drop(reader->ring, record->size);
}

// The thread's next sample can stand in for this one, but not for those of a long backlog.
static bool needs_live_stack(const struct ring_reader *reader, const struct taken_sample *sample)
{
    return !reader->is_barred && sample->raw.native_status == NATIVE_MORE &&
           reader->batch.count < BATCH_LIMIT / 2 &&
           live_programs_find(reader->options.programs, sample->raw.pid).is_wanted &&
           !live_stacks_copy_is_whole(&reader->stacks, sample);
}

// Queues the first `count` of the batch.
static void queue_batch(struct ring_reader *reader, size_t count)
{
    struct candidate *batch = reader->batch.items;
    bool is_news = false;
    for (size_t i = 0; i < count; i++) {
        if (batch[i].has_run)
            taken_sample_free(take(batch[i].whole));
        is_news |= batch[i].whole && live_stacks_accept(&reader->stacks, batch[i].whole);
        if (batch[i].whole)
            taken_sample_free(take(batch[i].sample));
        struct taken_sample *sample = batch[i].whole ?: batch[i].sample;
        command_lines_attach(&reader->seen, sample);
        sample->is_out_of_reach = reader->is_barred;
        sample->is_partial = !batch[i].whole && needs_live_stack(reader, sample);
        event_queue_push(
            reader->options.queue,
            (struct queued_event){ QUEUED_SAMPLE, sample->raw.time_ns, .sample = sample });
    }
    if (is_news)
        event_queue_wake(reader->options.queue);
    reader->batch.count -= count;
    if (reader->batch.count)
        memmove(batch, batch + count, reader->batch.count * sizeof(*batch));
}

// False if it had to leave some.
static bool take_records(struct ring_reader *reader)
{
    // A ring that was full may have lost a switch, and says so only later.
    bool may_be_full = perf_ring_filled(reader->ring) > reader->ring->page->data_size / 4 * 3;
    struct clock_record record;
    while (reader->batch.count < BATCH_LIMIT &&
           clock_record_peek(reader->ring, &reader->scratch, &record))
        take_record(reader, &record);
    bool is_all = reader->batch.count < BATCH_LIMIT;
    if (may_be_full || !is_all)
        doubt_all(reader);
    return is_all;
}

static void drain_as_copied(struct ring_reader *reader)
{
    for (bool is_all = false; !is_all;) {
        is_all = take_records(reader);
        queue_batch(reader, reader->batch.count);
    }
}

static bool has_left_at_once(struct ring_reader *reader, const struct candidate *candidate)
{
    u64 delay_ns = candidate->left_ns - candidate->sample->raw.time_ns;
    reader->least_delay_ns = min_u64(reader->least_delay_ns, delay_ns);
    return delay_ns <= max_u64(SWITCH_DELAY_NS, SWITCH_DELAY_FACTOR * reader->least_delay_ns);
}

// In the kernel a thread may go on for long, but a real-time reader preempts it before it returns.
// Its stack proves nothing then, since the call may have put its results there.
static void read_live(struct ring_reader *reader, struct candidate *candidate)
{
    const struct taken_sample *sample = candidate->sample;
    if (candidate->has_run || !candidate->left_ns || sample->raw.native_status != NATIVE_MORE)
        return;
    bool was_prompt = has_left_at_once(reader, candidate);
    if (!was_prompt && !sample->kernel.count)
        return;
    bool must_match = !sample->kernel.count || (!was_prompt && !reader->is_real_time);
    struct live_program program =
        live_programs_probe(reader->options.programs, sample->raw.pid, sample->raw.tid);
    if (program.is_wanted)
        candidate->whole = live_stacks_read(&reader->stacks, &program, sample, must_match);
}

static void drain_live(struct ring_reader *reader)
{
    take_records(reader);
    for (size_t count; (count = reader->batch.count);) {
        for (size_t i = 0; i < count; i++)
            read_live(reader, &reader->batch.items[i]);
        take_records(reader);
        queue_batch(reader, count);
        if (count == BATCH_LIMIT)
            take_records(reader);
    }
}

// With a timeout of 0 it waits for the ring too, and otherwise only for a word from another thread.
static void await_news(struct ring_reader *reader, u64 nap_ns)
{
    struct pollfd fds[] = { { reader->wake_fd, POLLIN, 0 }, { reader->ring->fd, POLLIN, 0 } };
    struct timespec nap = timespec_from_ns(nap_ns);
    if (ppoll(fds, nap_ns ? 1 : 2, nap_ns ? &nap : NULL, NULL) > 0 && fds[0].revents)
        eventfd_read(reader->wake_fd, &(eventfd_t){ 0 });
}

static void *read_until_ended(void *context)
{
    struct ring_reader *reader = context;
    realtime_thread_hurry();
    // Without precedence it would only wait for the end of that thread's turn.
    bool holds_back = reader->options.holds_back && realtime_thread_take_precedence();
    for (bool has_sat = false; !__atomic_load_n(&reader->must_end, __ATOMIC_ACQUIRE);) {
        bool is_live = live_programs_are_wanted(reader->options.programs);
        bool sits = is_live || holds_back;
        if (sits && (!has_sat || sched_getcpu() != (int)reader->ring->cpu)) {
            reader->is_real_time = realtime_thread_take_precedence();
            realtime_thread_pin(reader->ring->cpu);
        } else if (has_sat && !sits) {
            realtime_thread_unpin();
        }
        has_sat = sits;

        pthread_mutex_lock(&reader->lock);
        bool has_records = perf_ring_filled(reader->ring);
        reader->is_barred = is_live && sched_getcpu() != (int)reader->ring->cpu;
        if (is_live && !reader->is_barred)
            drain_live(reader);
        else
            drain_as_copied(reader);
        live_stacks_sweep(&reader->stacks, clock_now_ns());
        pthread_mutex_unlock(&reader->lock);
        await_news(reader, !is_live && has_records ? reader->options.nap_ns : 0);
    }
    return NULL;
}

static void release(struct ring_reader *reader)
{
    fd_close(&reader->wake_fd);
    buffer_free(&reader->scratch);
    map_free(&reader->owners);
    map_free(&reader->seen.by_pid);
    vector_free(&reader->batch);
    live_stacks_free(&reader->stacks);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

struct error *ring_reader_start(struct perf_ring *ring, const struct ring_reader_options *options,
                                struct ring_reader **out)
{
    struct ring_reader *reader = alloc_new(struct ring_reader);
    reader->ring = ring;
    reader->options = *options;
    reader->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    reader->owners = map_of(u64, struct owner);
    reader->seen = seen_programs_new();
    reader->least_delay_ns = NS_PER_S;
    pthread_mutex_init(&reader->lock, NULL);
    struct error *err = reader->wake_fd < 0
                            ? error_from_errno("eventfd")
                            : realtime_thread_start(&reader->thread, read_until_ended, reader);
    if (err)
        release(reader);
    else
        *out = reader;
    return err;
}

void ring_reader_wake(struct ring_reader *reader)
{
    eventfd_write(reader->wake_fd, 1);
}

void ring_reader_free(struct ring_reader *reader)
{
    __atomic_store_n(&reader->must_end, true, __ATOMIC_RELEASE);
    ring_reader_wake(reader);
    pthread_join(reader->thread, NULL);
    release(reader);
}

// The time of the ring's first sample, or UINT64_MAX. What comes before that is of no use.
static u64 skip_to_sample(struct ring_reader *reader)
{
    struct clock_record record;
    while (clock_record_peek(reader->ring, &reader->scratch, &record)) {
        if (record.type == PERF_RECORD_SAMPLE)
            return record.time_ns;
        take_record(reader, &record);
    }
    return UINT64_MAX;
}

u64 ring_reader_collect(struct ring_reader *reader, u64 now_ns, bool is_last)
{
    bool may_leave = !is_last && live_programs_are_wanted(reader->options.programs);
    u64 until_ns = now_ns + LOCK_PATIENCE_NS;
    struct timespec until = clock_deadline(until_ns);
    if (!may_leave)
        pthread_mutex_lock(&reader->lock);
    else if (pthread_mutex_clocklock(&reader->lock, CLOCK_MONOTONIC, &until) != 0)
        return reader->complete_ns;

    u64 first_ns = skip_to_sample(reader);
    if (may_leave && (first_ns == UINT64_MAX || first_ns + PATIENCE_NS > now_ns)) {
        reader->complete_ns = min_u64(now_ns, first_ns - 1);
    } else {
        drain_as_copied(reader);
        reader->complete_ns = now_ns;
    }
    pthread_mutex_unlock(&reader->lock);
    return reader->complete_ns;
}
