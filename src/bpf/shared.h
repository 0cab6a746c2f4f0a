// All that the kernel program and user space share: the tables that go in, and the records that
// come out. docs/architecture.md explains how they are used.
#pragma once

#include "walk/generated_rule.h"
#include "walk/jit_step.h"

enum {
    GRANULE_BITS = 12, // The directory's unit of code, whatever the size of a page.
    GRANULE_BYTES = 1 << GRANULE_BITS,
    PID_LIMIT = 1 << 22,
    POOL_WORDS = 1 << 21,
    PROCESS_LIMIT = 1 << 14,
    THREAD_LIMIT = 1 << 16, // Whose waits are recorded.
    PROCESS_MAPPING_LIMIT = 1 << 11,
    SEEN_CODE_SLOTS = 1 << 16,
    THREAD_HINT_SLOTS = 1 << 14,
    KERNEL_FRAME_LIMIT = 127,
    EVENT_LIMIT = 16,
    EVENT_SPARE_SLOTS = 32,
};

enum scope { SCOPE_FOLLOWED, SCOPE_CGROUP, SCOPE_SYSTEM };

// Set before the program is loaded.
struct settings {
    u32 scope;            // enum scope
    u32 pid_namespace;    // The inode number of the recorder's, or 0 for the outermost.
    u64 ring_wake_bytes;  // Wake the reader when this much is waiting.
    u64 ring_stack_bytes; // Copy no stack when this much is, and so keep room for samples.
    u32 page_mask;        // The size of a page, less one.
    u32 period_ns;
    u32 idle;    // Time off the CPU is recorded too.
    u32 walkers; // A bit for each runtime that is walked, by its id.
    u32 cpu_count;
    u32 event_slots; // Of working memory, after one for each CPU.
    u32 has_calls, has_growth;
    u32 is_successor; // Of a program that had fewer walkers.
};

// What an event is attached with: its index, these flags, and its least period.
enum event_cookie {
    COOKIE_ADAPTS = EVENT_LIMIT, // The period rises while the event comes fast.
    COOKIE_KERNEL_FRAMES = 2 * EVENT_LIMIT,
    COOKIE_GROWTH = 4 * EVENT_LIMIT,
    COOKIE_PERIOD_SHIFT = 32,
};

// Of one event on one CPU. Amounts are in the event's unit.
struct event_state {
    u64 seen;     // In any task.
    u64 selected; // In the target, but for its threads' exits.
    u64 lost;
    u64 period, left, point; // Of the period that is under way. The point counts from its end.
    u64 busy_until_ns;       // When the samples so far will have been paid for.
};
_Static_assert(sizeof(struct event_state) == 56, "shared with the kernel");

// Values of `directory` that are no place in the pool.
enum { DIRECTORY_NO_RULES = 1, DIRECTORY_GENERATED_CODE = 2, POOL_FIRST_WORD = 4 };

// The directory has a word for each granule of the mapping: 0 until its rows are loaded, then where
// they are in the pool. There, a count comes first, then the place of a list of rules, and then
// rows of (offset in granule << 16 | index in that list).
struct kernel_mapping {
    u64 start;
    u32 granules;
    u32 directory;
};
_Static_assert(sizeof(struct kernel_mapping) == 16, "shared with the kernel");

// The value of the map of processes. What it points to in the pool never changes within an epoch.
struct kernel_process {
    u64 as_of_ns; // It reflects the mapping events up to here.
    u32 epoch;
    u32 mappings; // In order of address.
    u32 runtimes; // Their struct runtime_config, one after the other.
    u16 mapping_count, runtime_count;
};
_Static_assert(sizeof(struct kernel_process) == 24, "shared with the kernel");

// Mapped into both sides.
struct shared_tables {
    u32 epoch;        // Goes up when the pool is emptied, which voids every kernel_process.
    u32 lacks_clocks; // A thread has found the map of clocks full.
    u64 begin_ns;     // Of sampling.
    u64 lost_samples;
    u64 skipped_ns;      // Of the ticks that fell into a sample.
    u64 slow_tick_ns;    // The clocks' period, if that is longer than the rate's; otherwise 0.
    u64 clock_opened_ns; // The latest, on any CPU.
    u64 generated_rules; // Where their table is in the pool, or 0.
    u64 takes_events;
    u64 followed[PID_LIMIT / 64];        // One bit for each pid.
    u64 seen_code[SEEN_CODE_SLOTS];      // Hashes of the managed code that was sent.
    u64 thread_hints[THREAD_HINT_SLOTS]; // By tid and runtime.
    u32 pool[POOL_WORDS + 128]; // The excess lets the verifier see that a struct at any word fits.
};
_Static_assert(sizeof(struct runtime_config) <= 128 * sizeof(u32), "fits in the excess");
_Static_assert(GENERATED_WAYS * sizeof(struct generated_rule) <= 128 * sizeof(u32), "likewise");

enum record_kind { RECORD_SAMPLE, RECORD_COPY, RECORD_GUESS, RECORD_EXEC, RECORD_EXIT };

struct record_header {
    u32 kind; // enum record_kind
    u32 cpu;  // For an event, its slot of working memory.
    u64 time_ns;
};

enum sample_flag {
    SAMPLE_KERNEL_THREAD = 1,
    SAMPLE_TABLES_CHANGED = 2, // The pool was emptied during the walk.
    SAMPLE_WAIT = 4,
    SAMPLE_EVENT = 8,
};

enum thread_phase { PHASE_ON_CPU, PHASE_RUNNABLE, PHASE_BLOCKED };

enum woken_by { WOKEN_BY_UNKNOWN, WOKEN_BY_THREAD, WOKEN_BY_INTERRUPT, WOKEN_FROM_OUTSIDE };

struct waker {
    u32 kind; // enum woken_by
    u32 pid, tid;
};

// A thread's short waits of one kind, laid end to end, have a point in each period.
struct wait_point {
    u32 ahead_ns; // The waiting that is left until the next one.
    u32 rest_ns;  // From that to the end of its period.
};

// Where a thread's time goes.
struct thread_clock {
    u64 since_ns; // The start of the phase, or the last tick.
    u64 woken_ns; // 0 if it has not been woken since it last got a CPU.
    u64 cpu_ns;   // That no sample stands for yet.
    struct wait_point blocked, runnable;
    u16 phase; // enum thread_phase
    u16 has_ticked;
    struct waker waker;
};
_Static_assert(sizeof(struct thread_clock) == 56, "shared with the kernel");

// One stay off the CPU: blocked from its start until it was woken, and runnable from then on.
struct wait_details {
    u64 start_ns, woken_ns;
    u64 blocked_ns, runnable_ns; // The weights of the two parts.
    s64 system_call;             // Negative for none.
    u64 arguments[2];
    struct waker waker;
    u32 on_device;
};
_Static_assert(sizeof(struct wait_details) == 72, "shared with the kernel");

struct event_details {
    u64 weight;
    u32 index;
    u32 cpu;
};
_Static_assert(sizeof(struct event_details) == 16, "shared with the kernel");

// After it come its native frames, its managed frames and its kernel addresses, each innermost
// first, and a struct wait_details or event_details as its flags say. If `native_status` is
// NATIVE_MORE, the tables lacked something: a struct native_walk comes last, for user space to go
// on from.
struct sample_record {
    struct record_header header;
    u64 tables_as_of_ns; // 0 if the process had none.
    u64 thread_pointer;
    u64 cpu_ns; // With `idle`, since its last tick; else `slow_tick_ns`. 0 for one period.
    u32 pid, tid;
    u32 inner_pid, inner_tid;
    u32 uid;
    struct managed_outcome managed[PROCESS_RUNTIME_LIMIT];
    u16 native_count, managed_count, kernel_count;
    u8 native_status; // enum native_status
    u8 flags;         // enum sample_flag
    u16 step_count;   // Of the native frames, these are each a struct stepped_record.
    char comm[16];
};
_Static_assert(sizeof(struct sample_record) == 104, "shared with the kernel");

// A native frame that a JIT has stepped from. The top bits of its `sp` hold the runtime's id.
struct stepped_record {
    struct native_frame frame;
    struct managed_frame code;
};

enum { STEPPED_RUNTIME_SHIFT = 58 };

// A thread that is off the CPU: in a long wait, or when the recording ends.
struct waiting_record {
    struct sample_record sample;
    u64 kernel_tid; // The key of its clock.
    struct wait_details wait;
    struct native_walk walk;
    u64 kernel[KERNEL_FRAME_LIMIT];
};

// Target memory for the next sample of that CPU, which has the same time. The bytes follow.
struct copy_record {
    struct record_header header;
    u64 address;
};

// Likewise for the next sample.
struct guess_record {
    struct record_header header;
    struct guessed_step guess;
};

// The last thread of a process is exiting. Threads that exit together may each send one.
struct exit_record {
    struct record_header header;
    u32 pid;
    u16 is_oom_victim, has_sizes;
    u64 pid_peak_bytes;
    u64 anonymous_bytes, file_bytes, swap_bytes, high_water_bytes;
};
_Static_assert(sizeof(struct exit_record) == 64, "shared with the kernel");

// What /proc may no longer have by the time user space looks.
struct exec_record {
    struct record_header header;
    u32 pid, inner_pid;
    u32 arguments_size;
    u32 uid;
    u64 pid_peak_bytes;
    char cgroup[128]; // The last part of its path.
    char arguments[4096];
};

// Each has a section, and so a map, of its own.
#define SETTINGS_SECTION ".rodata.settings"
#define EXCHANGE_SECTION ".data.exchange"

// The arguments and results of the programs that user space runs.
struct exchange {
    // "name", "name [module]", or the address as "0x..." if it has none.
    char address_name[640];
    // A listing takes the threads whose state last changed in this stretch of time.
    u64 listed_from_ns, listed_until_ns;
};
