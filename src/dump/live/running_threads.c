// Reads the threads of a dump that are running, by preempting them: see realtime_thread.h. A clock
// on each thread gives its registers, and wakes us at that very instruction.
#include <poll.h>

#include "base/clock.h"
#include "base/scope.h"
#include "dump/live/internal.h"
#include "engine/realtime_thread.h"
#include "target/proc/preempted_thread.h"

enum { CLOCK_LIMIT = 64, POLL_MS = 1, TRIES_PER_DOUBLING = 4, MANAGED_TRIES = 200 };

// How long a thread may have had to run on after its sample. It grows for a slow machine.
#define WAKE_DELAY_NS (200 * NS_PER_US)
#define WAKE_DELAY_LIMIT_NS (20 * NS_PER_MS)
// A thread that has used this much CPU time without a sample does not leave the kernel.
#define CPU_PATIENCE_NS (200 * NS_PER_MS)
#define CPU_VISIT_NS (100 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)
#define NAP_NS (50 * NS_PER_US)

static bool is_wanted(const struct live_thread *thread)
{
    return thread->progress == DUE && !thread->problem;
}

// The thread stays for a millisecond or so, and its variables can take longer to format. So what an
// earlier try needed is copied first, and if that was all, it may go on meanwhile.
static bool copy_preempted(const struct thread_reader *reader, struct live_thread *thread,
                           const struct preempted_thread *held)
{
    struct thread_capture *capture = thread->capture;
    struct schedstat meter = schedstat_of(capture->tid);
    if (capture->start.known)
        reader_copy_stack(reader, thread);
    cached_memory_load_pages(&capture->memory, &thread->pages);
    size_t copied = capture->memory.pages.count;
    bool has_stayed = preempted_thread_has_stayed(&meter, held);
    reader_copy_managed(reader, thread);
    cached_memory_list_pages(&capture->memory, &thread->pages);
    return has_stayed &&
           (capture->memory.pages.count == copied || preempted_thread_has_stayed(&meter, held));
}

static bool read_sampled(const struct thread_reader *reader, struct live_thread *thread,
                         const struct taken_sample *sample, u32 cpu, u64 woken_ns)
{
    struct thread_capture *capture = thread->capture;
    u64 delay_limit_ns = min_u64(WAKE_DELAY_NS << min_u64(thread->tries++ / TRIES_PER_DOUBLING, 8),
                                 WAKE_DELAY_LIMIT_NS);
    struct schedstat meter = schedstat_of(capture->tid);
    struct preempted_thread held;
    if (sample->raw.native_status != NATIVE_MORE ||
        woken_ns > sample->raw.time_ns + delay_limit_ns ||
        !preempted_thread_read(&meter, cpu, &held))
        return false;
    capture_clear(capture);
    capture_set_registers(capture,
                          &(struct thread_registers){ sample->registers, .system_call = -1 },
                          capture->thread_pointer);
    capture->state = "running";
    capture->is_active = true;
    return clock_sample_matches(sample, &capture->memory.memory) &&
           copy_preempted(reader, thread, &held);
}

// False if it is not running now. Otherwise says where.
static bool locate(const struct thread_reader *reader, struct live_thread *thread, u32 *cpu)
{
    struct schedstat meter = schedstat_of(thread->capture->tid);
    struct thread_times times;
    struct thread_stat stat;
    if (!schedstat_times(&meter, &times) || !schedstat_state(&meter, &stat) || stat.state == 'Z' ||
        stat.state == 'X') {
        thread->progress = GONE;
        return false;
    }
    thread->first_cpu_ns = thread->first_cpu_ns ?: times.cpu_ns;
    if (times.cpu_ns > thread->first_cpu_ns + CPU_PATIENCE_NS)
        thread->problem = "it is running in the kernel, or keeps changing CPUs";
    *cpu = stat.cpu;
    return (stat.state == 'R' || !reader_read_blocked(reader, thread)) && !thread->problem;
}

// One try for each thread on that CPU. Returns how many there are, and adds to `done` those read.
static size_t try_cpu(struct thread_reader *reader, u32 cpu, size_t *done)
{
    struct live_thread *polled[CLOCK_LIMIT];
    struct pollfd fds[CLOCK_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < reader->threads.count; i++) {
        struct live_thread *thread = &reader->threads.items[i];
        u32 its_cpu;
        if (count == CLOCK_LIMIT || !is_wanted(thread) || !locate(reader, thread, &its_cpu) ||
            its_cpu != cpu) {
            thread_clock_close(&thread->clock);
        } else if (thread->clock.ring.page ||
                   thread_clock_open(&thread->clock, thread->capture->tid)) {
            fds[count] = (struct pollfd){ thread->clock.ring.fd, POLLIN, 0 };
            polled[count++] = thread;
        } else if (!count) { // Otherwise it may be only locked memory that is short.
            thread->problem = "it is running, and without perf events only --pause shows where";
        }
    }
    if (!count || poll(fds, count, POLL_MS) <= 0)
        return count;
    u64 woken_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++) {
        struct taken_sample *sample = thread_clock_take(&polled[i]->clock);
        if (sample && read_sampled(reader, polled[i], sample, cpu, woken_ns)) {
            polled[i]->progress = READ_PREEMPTED;
            ++*done;
        }
        if (sample)
            thread_clock_close(&polled[i]->clock);
        taken_sample_free(sample);
    }
    return count;
}

void reader_read_running(struct thread_reader *reader)
{
    u64 deadline_ns = clock_now_ns() + PATIENCE_NS;
    for (bool any = true; any && clock_now_ns() < deadline_ns;) {
        any = false;
        for (size_t i = 0; i < reader->threads.count && clock_now_ns() < deadline_ns; i++) {
            struct live_thread *thread = &reader->threads.items[i];
            u32 cpu;
            if (!is_wanted(thread) || !locate(reader, thread, &cpu))
                continue;
            if (!realtime_thread_pin(cpu))
                thread->problem = "it is running on a CPU that stackline may not use";
            size_t done = 0;
            for (u64 until_ns = clock_now_ns() + CPU_VISIT_NS;
                 !thread->problem && try_cpu(reader, cpu, &done) && clock_now_ns() < until_ns;)
                continue;
            deadline_ns = done ? clock_now_ns() + PATIENCE_NS : deadline_ns;
            any = true;
        }
    }
    for (size_t i = 0; i < reader->threads.count; i++) {
        struct live_thread *thread = &reader->threads.items[i];
        thread_clock_close(&thread->clock);
        if (is_wanted(thread))
            thread->problem = "it is ready to run, and did not get a CPU in time";
    }
    realtime_thread_unpin();
}

static bool try_managed_alone(const struct thread_reader *reader, struct live_thread *thread)
{
    struct thread_capture *capture = thread->capture;
    struct schedstat meter = schedstat_of(capture->tid);
    struct preempted_thread held;
    capture_clear(capture);
    return schedstat_state(&meter, &held.state) && realtime_thread_pin(held.state.cpu) &&
           preempted_thread_read(&meter, held.state.cpu, &held) &&
           copy_preempted(reader, thread, &held) && managed_stack_stands_alone(&capture->managed);
}

void reader_read_without_registers(struct thread_reader *reader, struct live_thread *thread)
{
    struct thread_capture *capture = thread->capture;
    bool has_frames = false;
    for (int i = 0; i < MANAGED_TRIES && !has_frames; i++) {
        if (reader_read_blocked(reader, thread))
            return;
        if (!runtime_set_has_chain(reader->snapshot->process->runtimes))
            break;
        has_frames = try_managed_alone(reader, thread);
        if (!has_frames)
            nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
    }
    realtime_thread_unpin();
    if (!has_frames)
        capture_clear(capture);
    thread->progress = reader_read_state(capture) ? READ_WITHOUT_REGISTERS : GONE;
    thread->is_unwound = true;
    capture->problem = thread->problem;
}
