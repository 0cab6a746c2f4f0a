// Reads the threads of a dump that are running, by preempting them: see prompt_thread.h. A clock on
// each thread gives its registers, and wakes us at that very instruction.
#include <poll.h>

#include "base/clock.h"
#include "base/scope.h"
#include "dump/live/internal.h"
#include "engine/realtime_thread.h"
#include "runtime/python/remote_copy.h"
#include "target/proc/preempted_thread.h"

enum { CLOCK_LIMIT = 64, POLL_MS = 1, TRIES_PER_DOUBLING = 4, PYTHON_TRIES = 200 };

// How long a thread may have had to run on after its sample. It grows for a slow machine.
#define WAKE_DELAY_NS (200 * NS_PER_US)
#define WAKE_DELAY_LIMIT_NS (20 * NS_PER_MS)
// A thread that has used this much CPU time without a sample does not leave the kernel.
#define CPU_PATIENCE_NS (200 * NS_PER_MS)
#define CPU_VISIT_NS (100 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)
#define NAP_NS (50 * NS_PER_US)

static bool is_wanted(const struct subject *subject)
{
    return subject->progress == DUE && !subject->problem;
}

// The thread stays for a millisecond or so, and its variables can take longer to format. So what an
// earlier try needed is copied first, and if that was all, it may go on meanwhile.
static bool copy_preempted(const struct still *still, struct subject *subject,
                           const struct preempted_thread *held)
{
    struct view *view = subject->view;
    struct schedstat meter = schedstat_of(view->tid);
    if (view->start.known)
        still_copy_stack(still, subject);
    cached_memory_load_pages(&view->memory, &subject->pages);
    size_t copied = view->memory.pages.count;
    bool has_stayed = preempted_thread_has_stayed(&meter, held);
    still_copy_python(still, subject);
    cached_memory_list_pages(&view->memory, &subject->pages);
    return has_stayed &&
           (view->memory.pages.count == copied || preempted_thread_has_stayed(&meter, held));
}

static bool read_sampled(const struct still *still, struct subject *subject,
                         const struct taken_sample *sample, u32 cpu, u64 woken_ns)
{
    struct view *view = subject->view;
    u64 delay_limit_ns = min_u64(WAKE_DELAY_NS << min_u64(subject->tries++ / TRIES_PER_DOUBLING, 8),
                                 WAKE_DELAY_LIMIT_NS);
    struct schedstat meter = schedstat_of(view->tid);
    struct preempted_thread held;
    if (sample->raw.native_status != NATIVE_MORE ||
        woken_ns > sample->raw.time_ns + delay_limit_ns ||
        !preempted_thread_read(&meter, cpu, &held))
        return false;
    view_clear(view);
    view_set_registers(view, &(struct thread_registers){ sample->registers, view->thread_pointer,
                                                         .system_call = -1 });
    view->state = "running";
    view->is_active = true;
    return clock_sample_matches(sample, &view->memory.memory) &&
           copy_preempted(still, subject, &held);
}

// False if it is not running now. Otherwise says where.
static bool locate(const struct still *still, struct subject *subject, u32 *cpu)
{
    struct schedstat meter = schedstat_of(subject->view->tid);
    struct thread_times times;
    struct thread_stat stat;
    if (!schedstat_times(&meter, &times) || !schedstat_state(&meter, &stat) || stat.state == 'Z' ||
        stat.state == 'X') {
        subject->progress = GONE;
        return false;
    }
    subject->first_cpu_ns = subject->first_cpu_ns ?: times.cpu_ns;
    if (times.cpu_ns > subject->first_cpu_ns + CPU_PATIENCE_NS)
        subject->problem = "it is running in the kernel, or keeps changing CPUs";
    *cpu = stat.cpu;
    return (stat.state == 'R' || !still_read_resting(still, subject)) && !subject->problem;
}

// One try for each thread on that CPU. Returns how many there are, and adds to `done` those read.
static size_t try_cpu(struct still *still, u32 cpu, size_t *done)
{
    struct subject *polled[CLOCK_LIMIT];
    struct pollfd fds[CLOCK_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < still->subjects.count; i++) {
        struct subject *subject = &still->subjects.items[i];
        u32 its_cpu;
        if (count == CLOCK_LIMIT || !is_wanted(subject) || !locate(still, subject, &its_cpu) ||
            its_cpu != cpu) {
            thread_clock_close(&subject->clock);
        } else if (subject->clock.ring.page ||
                   thread_clock_open(&subject->clock, subject->view->tid)) {
            fds[count] = (struct pollfd){ subject->clock.ring.fd, POLLIN, 0 };
            polled[count++] = subject;
        } else if (!count) { // Otherwise it may be only locked memory that is short.
            subject->problem = "it is running, and without perf events only --pause shows where";
        }
    }
    if (!count || poll(fds, count, POLL_MS) <= 0)
        return count;
    u64 woken_ns = clock_now_ns();
    for (size_t i = 0; i < count; i++) {
        struct taken_sample *sample = thread_clock_take(&polled[i]->clock);
        if (sample && read_sampled(still, polled[i], sample, cpu, woken_ns)) {
            polled[i]->progress = READ_PREEMPTED;
            ++*done;
        }
        if (sample)
            thread_clock_close(&polled[i]->clock);
        taken_sample_free(sample);
    }
    return count;
}

void still_read_running(struct still *still)
{
    u64 deadline_ns = clock_now_ns() + PATIENCE_NS;
    for (bool any = true; any && clock_now_ns() < deadline_ns;) {
        any = false;
        for (size_t i = 0; i < still->subjects.count && clock_now_ns() < deadline_ns; i++) {
            struct subject *subject = &still->subjects.items[i];
            u32 cpu;
            if (!is_wanted(subject) || !locate(still, subject, &cpu))
                continue;
            if (!realtime_thread_pin(cpu))
                subject->problem = "it is running on a CPU that stackline may not use";
            size_t done = 0;
            for (u64 until_ns = clock_now_ns() + CPU_VISIT_NS;
                 !subject->problem && try_cpu(still, cpu, &done) && clock_now_ns() < until_ns;)
                continue;
            deadline_ns = done ? clock_now_ns() + PATIENCE_NS : deadline_ns;
            any = true;
        }
    }
    for (size_t i = 0; i < still->subjects.count; i++) {
        struct subject *subject = &still->subjects.items[i];
        thread_clock_close(&subject->clock);
        if (is_wanted(subject))
            subject->problem = "it is ready to run, and did not get a CPU in time";
    }
    realtime_thread_unpin();
}

static bool try_python_alone(const struct still *still, struct subject *subject)
{
    struct view *view = subject->view;
    struct schedstat meter = schedstat_of(view->tid);
    struct preempted_thread held;
    view_clear(view);
    return schedstat_state(&meter, &held.state) && realtime_thread_pin(held.state.cpu) &&
           preempted_thread_read(&meter, held.state.cpu, &held) &&
           copy_preempted(still, subject, &held) && python_stack_stands_alone(&view->python);
}

void still_read_without_registers(struct still *still, struct subject *subject)
{
    struct view *view = subject->view;
    bool has_frames = false;
    for (int i = 0; i < PYTHON_TRIES && !has_frames; i++) {
        if (still_read_resting(still, subject))
            return;
        if (!still->snapshot->process->python)
            break;
        has_frames = try_python_alone(still, subject);
        if (!has_frames)
            nanosleep(&(struct timespec){ .tv_nsec = NAP_NS }, NULL);
    }
    realtime_thread_unpin();
    if (!has_frames)
        view_clear(view);
    subject->progress = still_read_state(view) ? READ_WITHOUT_REGISTERS : GONE;
    subject->is_unwound = true;
    view->problem = subject->problem;
}
