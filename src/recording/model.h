// What a recording is made of. Rows refer to each other by id, and id 0 of every table means
// "none": the empty string, the empty stack, and so on. The numbers of the enums are stored in
// files, so they only ever grow at the end. docs/format.md has the encoding.
#pragma once

#include "recording/unit.h"
#include "walk/gil_state.h"

typedef u32 string_id;
typedef u32 module_id;
typedef u32 function_id;
typedef u32 frame_id;
typedef u32 stack_id;
typedef u32 process_id;
typedef u32 thread_id;
typedef u32 zone_event_id;
typedef u32 scope_id;
typedef u32 sample_type_id;

// A file that holds code.
struct module_row {
    string_id path;
    string_id build_id; // In hexadecimal.
};

enum function_kind {
    FUNCTION_NATIVE,
    FUNCTION_MANAGED, // Of a language's runtime.
    FUNCTION_KERNEL,
    FUNCTION_JIT,
    FUNCTION_MARK, // No code: [truncated stack], [stack error], [garbage collection].
    FUNCTION_ROOT, // Put under a stack by --root; never stored.
    FUNCTION_KIND_COUNT,
};

enum function_flag {
    FUNCTION_PLUMBING = 1,  // The interpreter's own call machinery, hidden by --frames mixed.
    FUNCTION_UNNAMED = 2,   // Has no symbol: the name is like [libfoo.so+0x1a40].
    FUNCTION_LOST = 4,      // Has a name that was not recovered: [lost symbol].
    FUNCTION_COROUTINE = 8, // Can be suspended, as an `async` function can.
    FUNCTION_GLOBAL = 16,   // No other function of its module has its name and signature.
    FUNCTION_PART = 32,     // A copy or a piece, which may not know the function's source.
};

struct function_row {
    u32 kind;  // enum function_kind
    u32 flags; // enum function_flag
    string_id name;
    string_id file;       // Managed: the code's file. Root: the executable's path.
    string_id short_file; // Managed: the file from its top package on.
    u32 first_line;
    module_id module;
    // What tells functions of one name apart; each is 0 where unknown. See identity.h.
    string_id source;    // Native: the file that defines it.
    string_id signature; // What the name leaves out, like "(int) const".
    u32 variant;         // Orders those that are alike in all else, as a column does.
    u32 revision;        // Managed: changes when the file does.
    string_id language;  // Managed: its name in lower case. See language.h.
};

enum frame_flag {
    FRAME_INLINED = 1, // Compiled into the frame before it in the stack.
};

// A position in a function. File and line are 0 where unknown.
struct frame_row {
    function_id function;
    string_id file;
    u32 line;
    u32 flags; // enum frame_flag
};

// A stack is its innermost frame and the stack of its callers, which always has a lower id.
struct stack_row {
    stack_id parent;
    frame_id frame;
};

// One program run by one process: after an exec, the same pid has another row.
// Times here and below count from the start of the recording.
struct process_row {
    u32 pid;
    u32 ppid;
    u32 inner_pid;     // In its own PID namespace; 0 where that is the recorder's.
    string_id exe;     // The path that the kernel ran. Empty for kernel threads.
    string_id program; // The path of the program: `exe`, unless that is the dynamic loader.
    string_id command;
    // Bit n is set if the nth space of `command` lies between two arguments; 0 if unknown.
    u64 argument_breaks;
    // "native", "kernel", or each runtime's language and version, with ", " between two.
    string_id runtime;
    string_id container;
    string_id service; // Empty where only its program names it.
    string_id container_name, pod, pod_namespace;
    u64 start_ns;
    u64 end_ns;
    u64 identity; // The same in each of an agent's recordings that it is in; otherwise 0.
    u32 file_uid; // The user whose permissions it had on the files of the recorder's machine.
    // The reader sets these, from the file that the row is in.
    bool has_ended;          // Else it outlived the file.
    string_id whole_command; // What `command` was before any redaction. It goes into no output.
    u32 owner_uid;
    bool is_original;
};

struct thread_row {
    process_id process;
    u32 tid;
    u32 inner_tid;
    string_id name; // Its runtime's name for it where it has one, else the kernel's.
    u64 pthread_id; // 0 where unknown.
    u64 start_ns;
    u64 end_ns;
};

// What never changes about a zone, a mark or a counter.
struct zone_event_row {
    string_id subsystem;
    string_id name;
    string_id function;
    string_id file;
    u32 line;
    u32 color; // 0xRRGGBB; 0 leaves the choice to the viewer.
};

// A zone that is known only once it is over, as those of marker files are. Ranges may overlap.
struct zone_range {
    thread_id thread;
    zone_event_id event;
    u64 start_ns, end_ns;
};

// The zones and labels of a suspended task, or a goroutine's labels: one more zone, or else one
// more label, than its parent has. The parent always has a lower id.
struct scope_row {
    scope_id parent;
    zone_event_id event;
    string_id label_name, label_value;
};

// Why the walk of a stack ended.
enum stack_end {
    END_ROOT,
    END_TOO_DEEP,
    END_COPY_EXHAUSTED,
    END_NO_UNWIND_INFO,
    END_UNREADABLE_STACK,
    END_UNMAPPED_CODE,
    END_BAD_FRAME,
    END_CODE_CHANGED,
    END_UNREADABLE_FILE,
    END_MANAGED_UNREADABLE,
    END_MANAGED_MISMATCH,
    END_UNKNOWN,
    END_NO_FRAME_POINTER,
    END_NOT_PAUSED,
    END_FRAME_SIZE_UNKNOWN,
    END_MISSING_FRAMES, // It reached the root, but with a gap on the way.
    END_LINK_UNKNOWN,
    STACK_END_COUNT,
};

enum stack_status { STACK_COMPLETE, STACK_TRUNCATED, STACK_ERROR };

enum managed_place {
    MANAGED_ABSENT,  // The process has no runtime that we know.
    MANAGED_OUTSIDE, // It does, but this stack has no managed frame.
    MANAGED_INSIDE,
    MANAGED_PLACE_COUNT,
};

// Whether something that was found in the interpreter agrees with the thread that was sampled.
enum thread_match { MATCH_NOT_FOUND, MATCH_YES, MATCH_NO, THREAD_MATCH_COUNT };

enum thread_state {
    STATE_ON_CPU,
    STATE_RUNNABLE, // Waiting for a CPU.
    STATE_SLEEPING, // Until a time, a signal or a child's exit; or stopped.
    STATE_IO,
    STATE_LOCK,    // Or a condition, a semaphore, a thread's exit: anything built on a futex.
    STATE_BLOCKED, // One of the three above.
    THREAD_STATE_COUNT,
};

// What readers tell apart: the states, and beside them any wait for the GIL. Never stored.
enum activity { ACTIVITY_GIL = THREAD_STATE_COUNT, ACTIVITY_COUNT };

// What ended a wait.
enum waker_kind {
    WAKER_UNKNOWN, // Also where it had not ended.
    WAKER_THREAD,
    WAKER_INTERRUPT, // A timer or a device.
    WAKER_OUTSIDE,   // A task that was not being recorded.
    WAKER_KIND_COUNT,
};

// The four sample types that sampled allocations make. See heap_rows.h.
enum heap_measure { HEAP_NONE, HEAP_ALLOCATED, HEAP_ALLOCATIONS, HEAP_PEAK, HEAP_LIVE };
enum { HEAP_MEASURE_COUNT = HEAP_LIVE + 1 };

// What samples measure that are neither ticks nor waits: an event, or an allocation.
struct sample_type_row {
    string_id name; // As --measure takes it, like "page-faults".
    u32 unit;       // enum unit
    u64 period;     // The weight between two samples; 0 where it is not fixed.
    u64 heap;       // enum heap_measure. A file has only HEAP_ALLOCATED; the reader adds the rest.
};

// Id 0 is no row: it stands for the time of threads and tasks, in nanoseconds.
enum { SAMPLE_TYPE_TIME = 0 };

// A tick on the CPU, a wait, or a sample of another type, which is on the CPU. A wait of one period
// or more is one sample, from its start and with its length as the weight. Shorter ones are
// sampled: one of them stands for a whole period.
struct sample {
    u64 time_ns; // Stored to the microsecond, as a weight of SAMPLE_TYPE_TIME is.
    // What it stands for, in its type's unit. To the writer 0 means one period for time, which the
    // reader fills in, and 1 for any other type.
    u64 weight;
    // The instruction that the innermost frame was at, in the module of that frame's function. 0
    // where that is not code of an ELF file: a kernel address would give away the kernel's layout.
    u64 elf_addr;
    // Of an allocation. `block` is not 0, and no other block of the recording has it.
    u64 block, block_size;
    // If not 0, the block was allocated that long before `time_ns`, which is the start of one of an
    // agent's recordings. It has such a row for each block that was held then.
    u64 block_age_ns;
    u64 futex;       // The address that a wait on one was for, or 0.
    double variance; // Of the weight, as an estimate. The reader sets it for allocations.
    sample_type_id type;
    thread_id thread;
    stack_id stack;
    thread_id waker;  // For WAKER_THREAD.
    function_id task; // The coroutine function of the task that it is in.
    // If not 0, this is no time of the thread's. It stands for that many suspended tasks of the
    // thread's event loop, all with this await chain, and its weight is the sum of theirs.
    u32 suspended_tasks;
    scope_id scope; // Of those tasks. Any other sample adds its labels to those of its thread.
    u32 cpu;
    u8 state;         // enum thread_state
    u8 waker_kind;    // enum waker_kind
    u8 end;           // enum stack_end
    u8 managed;       // enum managed_place
    u8 gil;           // enum gil_state
    u8 state_match;   // enum thread_match: the thread state's frames lie on this thread's stack.
    u8 pthread_match; // enum thread_match: the thread state holds this thread's pthread id.
    // For the writer: see provisional.h. A wait with a weight of 0 is then one that has not ended.
    bool is_provisional;
};

// Running totals of what never reached the file.
struct losses {
    u64 samples;
    u64 events; // Notices of mappings, forks and exits.
    u64 zones;
};

static inline struct losses losses_since(struct losses now, struct losses before)
{
    return (struct losses){ now.samples - before.samples, now.events - before.events,
                            now.zones - before.zones };
}

enum stack_status stack_end_status(enum stack_end end);
// "" for END_ROOT. `language` is the title of the managed frames' language.
struct phrase stack_end_phrase(enum stack_end end, const char *language);
const char *stack_status_name(enum stack_status status);
const char *thread_state_name(enum thread_state state); // Like "blocked on I/O".
enum activity sample_activity(const struct sample *sample);
const char *activity_name(enum activity activity);
const char *waker_kind_name(enum waker_kind kind);
