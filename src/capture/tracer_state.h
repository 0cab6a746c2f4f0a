// Shared by the tracer's files: tracer.c runs the loop, tracer_tasks.c keeps the tables,
// tracer_stops.c answers the kernel, tracer_ticks.c picks threads, and tracer_sample.c copies.
//
// A process is either held or loose. A held one is traced all the time, so that the kernel reports
// its threads, children and execs. A loose one is traced only during a pause, if at all, and what
// it does is found by looking.
#pragma once

#include <semaphore.h>
#include <signal.h>

#include "capture/code_watch.h"
#include "capture/cpu_debt.h"
#include "capture/python_copy.h"
#include "capture/tracer.h"
#include "target/ptrace_thread.h"
#include "target/thread_meter.h"

struct traced_thread {
    struct traced_process *process;
    u32 tid, inner_tid;
    bool is_gone;
    bool is_active; // It has run lately, and is looked at on each tick.
    bool is_interrupted;

    struct thread_meter meter;
    bool holds_meter;
    struct thread_times times; // As last read.
    struct thread_stat state;
    u64 looked_ns;
    u64 progressed_ns; // The last look before the one that found more CPU time.
    struct cpu_debt debt;
    u64 sampled_ns; // Or when it was found.
    bool was_sampled;

    u64 waits, stops; // The kernel's count when last read, and our stops of it since.
    u32 wake_ups_skipped;
    struct {
        u64 end_ns, length_ns, waits;
    } timeout; // Of a wait that has been started again.
    u64 thread_pointer, stack_top;
    struct python_habits python;
    u64 told_state; // The Python thread state that the collector last heard of.
};

typedef vector(struct traced_thread *) traced_threads;

struct traced_process {
    u32 pid, inner_pid, uid;
    bool is_held;
    bool is_debugger_fork; // Of a program that uses ptrace, and it has not run another yet.
    bool has_gone_threads;
    bool was_given_up;
    u32 live_threads;
    traced_threads threads, active;
    u64 explained_ns; // Of its CPU time, by what is known of its threads.
    u64 next_search_ns;
    u32 checker_pid, checked_id, newest_id; // Of the search for a leak checker.

    u64 code_start, stack_top; // These change with an exec.
    struct code_watch code;
    u32 samples;
    u64 unloaded_ns; // When it was last seen to unload code.
    struct map named_code;
};

struct hand_over {
    u32 pid;
    bool is_wanted;
    u64 since_ns;
};

struct tracer {
    struct source_options options;
    bool on_request;
    struct event_queue *queue;
    u64 period_ns, lag_ns;

    pthread_t thread;
    sigset_t caller_signals;
    sem_t attached;
    struct error *failure;
    pthread_mutex_t lock; // For the next two.
    vector(struct hand_over) hand_overs;
    bool must_end;

    vector(struct traced_process *) processes;
    struct map by_pid, by_tid; // To the living ones.
    struct modules modules;
    traced_threads due;
    u32 interrupted_count;
    u64 spare_fds;
    bool target_has_ended;
    int newest_id_fd; // Open once there has been a loose process.
    u32 newest_id, searched_id;

    struct page_cache cache;
    struct copied_memory copies;
};

// tracer_tasks.c
struct traced_thread *tracer_find_thread(const struct tracer *tracer, u32 tid);
must_use struct error *tracer_attach(struct tracer *tracer);
void tracer_accept(struct tracer *tracer, struct hand_over order);
// A thread or a process that a tracee has started. NULL if it is gone.
struct traced_thread *tracer_add_born(struct tracer *tracer, u32 tid, bool is_traced);
void tracer_add_missing_threads(struct tracer *tracer, struct traced_process *process);
void tracer_search_newborn(struct tracer *tracer);
// True if a leak checker may be about to trace the process. It holds only for a moment.
bool tracer_may_have_checker(const struct tracer *tracer, struct traced_process *process);
void tracer_loosen(struct tracer *tracer, struct traced_process *process);
void tracer_note_exec(struct tracer *tracer, struct traced_thread *thread);
void tracer_end_thread(struct tracer *tracer, struct traced_thread *thread);
// Frees what has gone. Nothing else does, so pointers are good until then.
void tracer_sweep(struct tracer *tracer);

// tracer_stops.c
bool tracer_seize(u32 tid, bool to_hold);
void tracer_interrupt(struct tracer *tracer, struct traced_thread *thread);
// Handles one stop or exit, of that thread or with 0 of any. False if there was none.
bool tracer_serve(struct tracer *tracer, u32 tid);

// tracer_ticks.c
void tracer_tick(struct tracer *tracer);
void tracer_activate(struct tracer *tracer, struct traced_thread *thread);
void tracer_deactivate(struct tracer *tracer, struct traced_thread *thread);
bool tracer_read_times(struct traced_thread *thread, u64 now_ns);
void tracer_write_off(struct tracer *tracer, struct traced_thread *thread, u64 samples);

// tracer_sample.c. The first runs during the pause, and may return NULL; the second after it.
struct taken_sample *tracer_copy(struct tracer *tracer, struct traced_thread *thread,
                                 const struct thread_registers *registers);
void tracer_submit(struct tracer *tracer, struct traced_thread *thread,
                   struct taken_sample *sample);
void tracer_sample_running(struct tracer *tracer, struct traced_thread *thread, u64 cpu_ns);
enum code_change tracer_update_code(struct tracer *tracer, struct traced_thread *thread,
                                    u64 time_ns, bool is_late);
// Counts what the thread is owed as lost, and says why in a note.
void tracer_give_up(struct tracer *tracer, struct traced_thread *thread, const char *reason);
