// Shared by the tracer's files: tracer.c runs the loop, tracees.c keeps the tables, and
// ticks.c picks threads. preempt.c, or under --pause stops.c, takes them
// off the CPU, sample.c copies, and accounting.c accounts for what was not sampled.
#pragma once

#include <semaphore.h>
#include <signal.h>

#include "engine/ptrace/maps_poller.h"
#include "engine/ptrace/sample_budget.h"
#include "engine/ptrace/tracer.h"
#include "runtime/remote_copy.h"
#include "target/proc/preempted_thread.h"
#include "target/ptrace/ptrace_thread.h"

struct traced_thread {
    struct traced_process *process;
    u32 tid, inner_tid;
    bool is_gone;
    bool is_active; // It has run lately, and is looked at on each tick.
    bool is_interrupted;
    u64 interrupted_ns;

    struct schedstat meter;
    bool holds_meter;
    struct thread_times times; // As last read.
    struct thread_stat state;
    u64 looked_ns;
    u64 progressed_ns; // The last look before the one that found more CPU time.
    struct sample_budget budget;
    bool was_sampled;
    enum unattributed_cause hindrance; // Why it is still owed samples, if it is.

    u64 waits, stops; // The kernel's count when last read, and our stops of it since.
    u32 wake_ups_skipped;
    u64 thread_register, thread_pointer, stack_top;
    struct remote_thread remote;
};

typedef vector(struct traced_thread *) traced_threads;

struct traced_process {
    u32 pid, inner_pid, uid;
    u32 parent_pid;
    bool is_prelude;       // Our own child, whose exec has not been seen.
    bool is_debugger_fork; // Of a program that uses ptrace, and it has not run another yet.
    bool has_gone_threads;
    bool was_given_up;
    u32 live_threads;
    traced_threads threads, active;
    u64 next_search_ns;

    u64 explained_ns;    // Of its CPU time, by what is known of its threads.
    u64 children_ns;     // The CPU time of the children that it has reaped, as last read.
    s64 unattributed_ns; // Of threads and children that are gone. Samples may be ahead of them.

    u64 code_start, stack_top; // These change with an exec.
    char comm[16];
    struct maps_poller code;
    u32 samples;
    u64 unloaded_ns; // When it was last seen to unload code.
    struct map copied_code;
};

struct tracer {
    struct source_options options;
    struct event_queue *queue;
    u64 period_ns, lag_ns;

    pthread_t thread;
    sigset_t caller_signals;
    sem_t attached;
    struct error *failure;
    bool must_end;  // Atomic.
    u32 wanted_pid; // Atomic. Another thread waits for `looked`.
    sem_t looked;

    vector(struct traced_process *) processes;
    struct map by_pid, by_tid; // To the living ones.
    struct modules modules;
    traced_threads due, on_cpu;
    u64 least_move_ns, least_wake_ns; // That it has taken us to get a CPU.
    u32 interrupted_count;
    u64 spare_fds;
    bool target_has_ended;
    u64 reaped_ns; // What our own children's CPU time will be, by what is known of the command.
    int newest_id_fd;
    u32 newest_id, searched_id;

    struct prefetching_memory cache;
    struct remote_memo memo;
    struct copied_memory copies;
};

// tracees.c
struct traced_thread *tracer_find_thread(const struct tracer *tracer, u32 tid);
struct traced_process *tracer_find_process(const struct tracer *tracer, u32 pid);
must_use struct error *tracer_attach(struct tracer *tracer);
// Does nothing once the command's exec has been seen.
void tracer_announce_command(struct tracer *tracer, struct traced_process *process);
void tracer_add_missing_threads(struct tracer *tracer, struct traced_process *process);
void tracer_search_newborn(struct tracer *tracer);
bool tracer_has_new_program(const struct traced_thread *thread);
void tracer_note_exec(struct tracer *tracer, struct traced_thread *thread);
void tracer_end_thread(struct tracer *tracer, struct traced_thread *thread);
// Frees what has gone. Nothing else does, so pointers are good until then.
void tracer_sweep(struct tracer *tracer);
// Frees everything, and tells the collector nothing.
void tracer_forget_all(struct tracer *tracer);

// ticks.c
void tracer_look(struct tracer *tracer);
void tracer_look_closely(struct tracer *tracer, u32 pid); // Also at threads that seem idle.
void tracer_sample_due(struct tracer *tracer);
void tracer_activate(struct tracer *tracer, struct traced_thread *thread);
void tracer_deactivate(struct tracer *tracer, struct traced_thread *thread);
bool tracer_read_times(struct traced_thread *thread, u64 now_ns);

// accounting.c
void tracer_write_off(struct tracer *tracer, struct traced_thread *thread, u64 samples,
                      enum unattributed_cause cause);
// Writes off all that the thread is owed. A process that is forbidden also gets a note.
void tracer_give_up(struct tracer *tracer, struct traced_thread *thread,
                    enum unattributed_cause cause);
// Writes off what is too long ago for the thread's next stack to stand for. `unseen_ns` is the CPU
// time that it has used since the look before.
void tracer_limit_budget(struct tracer *tracer, struct traced_thread *thread, u64 unseen_ns);
void tracer_count_children(struct traced_process *process, u64 children_ns);
// Reports what has piled up, and finishes the accounting of the processes that have ended.
void tracer_settle(struct tracer *tracer);
void tracer_finish_thread_accounting(struct tracer *tracer, struct traced_thread *thread);
void tracer_start_accounting(struct tracer *tracer);
void tracer_finish_accounting(struct tracer *tracer);

// preempt.c
void tracer_preempt(struct tracer *tracer, traced_threads *threads);

// stops.c
bool tracer_may_stop(const struct tracer *tracer, const struct traced_process *process);
void tracer_interrupt(struct tracer *tracer, struct traced_thread *thread);
// Handles one stop or exit, of that thread or with 0 of any. False if there was none.
bool tracer_serve(struct tracer *tracer, u32 tid);

// sample.c. The first runs during a stop, and may return NULL; the second after it.
struct taken_sample *tracer_copy(struct tracer *tracer, struct traced_thread *thread,
                                 const struct thread_registers *registers);
void tracer_submit(struct tracer *tracer, struct traced_thread *thread,
                   struct taken_sample *sample);
// Takes its managed frames alone. False if it has run meanwhile.
bool tracer_sample_preempted(struct tracer *tracer, struct traced_thread *thread,
                             const struct preempted_thread *held);
enum code_change tracer_update_code(struct tracer *tracer, struct traced_thread *thread,
                                    u64 time_ns, bool is_late);
