#include "capture/perf_samples.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "capture/prompt_thread.h"

enum {
    LARGEST_RING = 4 << 20,
    SMALLEST_WANTED_RING = 1 << 20,
    ALL_RINGS_LIMIT = 64 << 20,
    SAMPLES_PER_RING = 8, // At least.
    WAKE_SHARE = 8,
    HEAD_BYTES = 2048, // Holds all of a sample that comes before its stack.
    TIME_OFFSET = sizeof(struct perf_event_header) + 2 * sizeof(u32),
    OWNER_LIMIT = 1 << 16,
    FOREIGN_RUN_LIMIT = 4,
};

// From ax to ip, and r8 to r15.
#define REGISTER_MASK (((1ULL << (PERF_REG_X86_IP + 1)) - 1) | 0xffULL << PERF_REG_X86_R8)

// The event whose samples count for one thread on one CPU.
struct owner {
    u64 id;
    u64 foreign_run; // Samples of other events since its last one.
};

static bool may_sample_kernel(void)
{
    struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE, .disabled = 1 };
    scoped(fd_close) int fd = perf_event_open(&attributes, 0, (u32)-1, 0);
    return fd >= 0;
}

static struct perf_event_attr attributes_for(u32 rate_hz, size_t ring_bytes)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = NS_PER_S / rate_hz,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .exclude_kernel = !may_sample_kernel(),
        .exclude_callchain_kernel = !may_sample_kernel(),
        .exclude_callchain_user = 1,
        .exclude_hv = 1,
        .exclude_idle = 1,
        .sample_regs_user = REGISTER_MASK,
        .sample_stack_user = (u32)min_u64(ring_bytes / SAMPLES_PER_RING, PERF_FULL_COPY_BYTES),
    };
}

// Two events on one thread take turns. One that has fallen silent was that of an earlier thread.
static bool is_repeat(struct perf_samples *samples, u32 tid, u32 cpu, u64 id)
{
    if (samples->owners.count > OWNER_LIMIT)
        map_free(&samples->owners);
    u64 key = (u64)cpu << 32 | tid;
    struct owner *owner = map_insert(&samples->owners, &key, NULL);
    if (owner->id && owner->id != id && ++owner->foreign_run < FOREIGN_RUN_LIMIT)
        return true;
    *owner = (struct owner){ id, 0 };
    return false;
}

static void read_kernel_frames(struct cursor *in, struct taken_sample *sample)
{
    for (u64 left = cursor_u64(in); left && !in->failed; left--) {
        u64 address = cursor_u64(in);
        if (address < PERF_CONTEXT_MAX)
            vector_push(&sample->kernel, address);
    }
}

static void read_registers(struct cursor *in, struct registers *out)
{
    // DWARF's numbers for ax, bx, cx, dx, si, di, bp and sp.
    static const u8 numbers[] = { 0, REGISTER_BX, 2, 1, 4, 5, REGISTER_FP, REGISTER_SP };

    for (size_t i = 0; i < array_count(numbers); i++)
        out->general[numbers[i]] = cursor_u64(in);
    out->pc = cursor_u64(in);
    for (size_t i = array_count(numbers); i < REGISTER_COUNT; i++)
        out->general[i] = cursor_u64(in);
}

// The record has room for a whole copy, and after that says how much of it was filled.
static void read_stack(struct perf_samples *samples, const struct perf_ring *ring, size_t offset,
                       u64 room, struct taken_sample *sample)
{
    struct buffer *bytes = &samples->head;
    bytes->count = 0;
    perf_ring_peek(ring, offset + room, room ? sizeof(u64) : 0, bytes);
    struct cursor in = cursor_over(buffer_bytes(bytes));
    u64 size = min_u64(cursor_u64(&in), room);
    bytes->count = 0;
    perf_ring_peek(ring, offset, size, bytes);
    copied_memory_add(&sample->memory, sample->registers.general[REGISTER_SP], buffer_bytes(bytes));

    // In a system call and yet without a stack, it is on its way into a program or out of one.
    bool is_in_call = (s64)sample->registers.general[0] == -ENOSYS;
    sample->raw.native_status = !size && is_in_call ? NATIVE_ROOT : NATIVE_MORE;
}

// NULL for a sample that is not wanted.
static struct taken_sample *read_sample(struct perf_samples *samples, const struct perf_ring *ring,
                                        size_t size)
{
    samples->head.count = 0;
    perf_ring_peek(ring, 0, min_u64(size, HEAD_BYTES), &samples->head);
    struct cursor in = cursor_at(buffer_bytes(&samples->head), sizeof(struct perf_event_header));
    struct raw_sample raw = { .cpu = ring->cpu, .lacks_red_zone = true, .lacks_python = true };
    raw.pid = cursor_u32(&in);
    raw.tid = cursor_u32(&in);
    raw.time_ns = cursor_u64(&in);
    u64 id = cursor_u64(&in);
    if (raw.tid > INT32_MAX) // Late in a thread's exit.
        raw.tid = raw.pid;
    if (!raw.pid || raw.pid > INT32_MAX ||
        (samples->may_repeat && is_repeat(samples, raw.tid, ring->cpu, id)))
        return NULL;

    struct taken_sample *sample = taken_sample_new();
    sample->raw = raw;
    sample->raw.native_status = NATIVE_ROOT;
    read_kernel_frames(&in, sample);
    if (cursor_u64(&in) != PERF_SAMPLE_REGS_ABI_NONE) {
        read_registers(&in, &sample->registers);
        u64 room = cursor_u64(&in);
        if (!in.failed)
            read_stack(samples, ring, samples->head.count - cursor_left(&in), room, sample);
    }
    if (!in.failed)
        return sample;
    taken_sample_free(sample);
    event_queue_lose(samples->queue, 1);
    return NULL;
}

// Passes over all that comes before the ring's next sample. UINT64_MAX if there is none.
static u64 next_time(struct perf_samples *samples, struct perf_ring *ring, size_t *size)
{
    for (size_t filled; (filled = perf_ring_filled(ring)); perf_ring_drop(ring, *size)) {
        samples->head.count = 0;
        perf_ring_peek(ring, 0, min_u64(filled, TIME_OFFSET + sizeof(u64)), &samples->head);
        const struct perf_event_header *header = (const void *)samples->head.items;
        struct cursor in = cursor_at(buffer_bytes(&samples->head), TIME_OFFSET);
        *size = header->size;
        if (header->type == PERF_RECORD_SAMPLE)
            return cursor_u64(&in);
        if (header->type == PERF_RECORD_LOST) // Its count is where a sample has its time.
            event_queue_lose(samples->queue, cursor_u64(&in));
    }
    return UINT64_MAX;
}

// A later sample stays in its ring: its thread's one before may yet be on its way to another.
u64 perf_samples_collect(struct perf_samples *samples)
{
    pthread_mutex_lock(&samples->lock);
    u64 now_ns = clock_now_ns();
    for (;;) {
        struct perf_ring *first = NULL;
        size_t first_size = 0;
        u64 first_ns = now_ns;
        for (size_t i = 0; i < samples->rings.rings.count; i++) {
            size_t size = 0;
            u64 time_ns = next_time(samples, &samples->rings.rings.items[i], &size);
            if (time_ns <= first_ns) {
                first = &samples->rings.rings.items[i];
                first_size = size;
                first_ns = time_ns;
            }
        }
        if (!first)
            break;
        struct taken_sample *sample = read_sample(samples, first, first_size);
        perf_ring_drop(first, first_size);
        if (sample)
            event_queue_push(samples->queue,
                             (struct queued_event){ .kind = QUEUED_SAMPLE, .sample = sample });
    }
    pthread_mutex_unlock(&samples->lock);
    return now_ns;
}

static void *collect_until_ended(void *context)
{
    struct perf_samples *samples = context;
    prompt_thread_hurry();
    for (;;) {
        struct epoll_event events[64];
        int count = epoll_wait(samples->epoll_fd, events, array_count(events), -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.u64)
                return NULL;
        }
        perf_samples_collect(samples);
    }
}

struct error *perf_samples_open(struct perf_samples *samples, u32 rate_hz, bool may_repeat,
                                struct event_queue *queue)
{
    *samples = (struct perf_samples){
        .queue = queue,
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .end_fd = eventfd(0, EFD_CLOEXEC),
        .may_repeat = may_repeat,
        .owners = map_of(u64, struct owner),
    };
    pthread_mutex_init(&samples->lock, NULL);
    struct epoll_event wanted = { .events = EPOLLIN, .data.u64 = 1 };
    if (epoll_ctl(samples->epoll_fd, EPOLL_CTL_ADD, samples->end_fd, &wanted) < 0)
        return error_from_errno("epoll");

    size_t ring_bytes = LARGEST_RING;
    size_t cpu_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    while (ring_bytes > SMALLEST_WANTED_RING && ring_bytes * cpu_count > ALL_RINGS_LIMIT)
        ring_bytes /= 2;
    struct error *err = perf_rings_open(&samples->rings, ring_bytes, WAKE_SHARE, samples->epoll_fd);
    if (err)
        return err;
    samples->attributes = attributes_for(rate_hz, samples->rings.data_size);
    err = prompt_thread_start(&samples->thread, collect_until_ended, samples);
    samples->has_thread = !err;
    return err;
}

struct error *perf_samples_subscribe(struct perf_samples *samples, int pid, unsigned long flags)
{
    return perf_rings_add(&samples->rings, samples->attributes, pid, flags);
}

void perf_samples_close(struct perf_samples *samples)
{
    if (!samples->queue)
        return;
    if (samples->has_thread) {
        eventfd_write(samples->end_fd, 1);
        pthread_join(samples->thread, NULL);
    }
    perf_rings_close(&samples->rings);
    fd_close(&samples->epoll_fd);
    fd_close(&samples->end_fd);
    buffer_free(&samples->head);
    map_free(&samples->owners);
    pthread_mutex_destroy(&samples->lock);
}
