// The program's maps, and each CPU's working memory.
#pragma once

#include "bpf/port.h"
#include "bpf/thinning.h"
#include "runtime/registry.h"
#include "walk/jit_guess.h"

enum {
    COPY_BLOCK_BYTES = 4096,
    RULE_CACHE_SLOTS = 1024,
    RECENT_CODE_SLOTS = 512,
    PROBE_HIT_SLOTS = 16,
    PAYLOAD_BYTES = INTERPRETER_FRAME_LIMIT * sizeof(struct native_frame) +
                    MANAGED_FRAME_LIMIT * sizeof(struct managed_frame) +
                    KERNEL_FRAME_LIMIT * sizeof(u64) + sizeof(struct wait_details) +
                    sizeof(struct native_walk),
};

struct cached_rule {
    u64 address;
    u64 tables; // Which kernel_process it came from.
    struct unwind_rule rule;
};

// A search in one stack for the way to another.
struct stack_search {
    u64 start, size;
    u64 next;
    u64 other_sp; // 0 until it is found.
};

// A thread that has just got this CPU back, and whose stack is to be taken.
struct resumption {
    u32 tid; // 0 for none.
    u32 kernel_count;
    u64 pc, sp; // In user mode.
    struct wait_details wait;
    u64 kernel[KERNEL_FRAME_LIMIT];
};

struct cpu_ticks {
    u64 last_ns;
    u64 cost_ns;      // Of the sample that it took.
    u64 slow_samples; // In a row.
    u64 unsampled_ns; // Since the last one that was not dropped.
    struct thinning thinning;
};

// The walk of one runtime's frames.
struct managed_loop {
    u64 image_hash; // Of the process and the program that it runs.
    u32 slot;       // Which of the process's runtimes it is.
    u32 config;     // In the pool.
    u32 code_count;
    u32 is_done;
    struct managed_frame new_code;
    u64 retry_hash; // Of that code, or 0 if this is its second try.
};

// When the native walk leaves a frame to the process's JITs.
struct step_turns {
    u32 slots;       // A bit for each of its runtimes that is one.
    u32 declined_at; // The index of the last frame that they were offered.
    u32 are_due;
};

struct generated_scratch {
    struct generated_rule entry;
    struct code_line line;
    u64 hash;
    u64 moved_sp_frame; // The sample's time plus the index of a frame whose sp may be too low.
};

struct probe_hit {
    u64 pc, sp;
};

// Loop state lives here and not on the stack: the verifier would follow each value that a counter
// on the stack can take.
//
// An instruction reaches 32 KB from a pointer, and after a period of the target's work each page
// misses the TLB. So what every sample needs comes first.
struct scratch {
    struct cpu_ticks ticks;
    u32 switched_to;      // The kernel's tid of the task that the last known switch gave this CPU.
    u32 sees_switch_ends; // on_switch_end has run here since a tick last relied on it.
    struct kernel_process process;
    u64 text_start, text_end;
    u32 payload_size;
    u32 frame_limit;
    u32 in_runtime;
    u32 wake_reader;
    struct unwind_rule rule;
    u64 user_sp, vm_register;
    struct native_walk native;
    struct managed_loop managed;
    struct step_turns steps;
    struct sample_record sample;
    union {
        struct managed_walk common;
        u8 bytes[MANAGED_WALK_BYTES];
    } walk;

    struct resumption resumed;
    struct probe_hit probe_hits[PROBE_HIT_SLOTS];
    struct event_details event;
    u64 is_claimed; // By an event.
    struct code_spans spans;
    u64 copy_next, copy_end;
    struct stack_search search;
    struct generated_scratch generated;
    u64 recent_code[RECENT_CODE_SLOTS];
    struct walk_port port;

    struct sample_record sent; // A copy of `sample`, where the payload follows it.
    u8 payload[PAYLOAD_BYTES];

    struct copy_record copy;
    u8 copy_bytes[COPY_BLOCK_BYTES];

    struct cached_rule rule_cache[RULE_CACHE_SLOTS];
    struct memo_set memo[MEMO_SETS];
};

// The same for JITs. Only a program with their steps has it.
struct jit_scratch {
    struct native_walk resume;
    u64 is_guessing;
    struct guess_search search;
    struct {
        u64 words[JIT_STEPPER_BYTES / sizeof(u64)];
    } steppers[__builtin_popcount(JIT_RUNTIMES)];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct shared_tables));
} tables_map SEC(".maps");

// One entry for each CPU, and then those of events: the values of a per-CPU map cannot be this
// large.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct scratch));
} scratch_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(struct jit_scratch));
} jit_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROCESS_LIMIT);
    __type(key, u32);
    __type(value, struct kernel_process);
} processes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, u32);
} cgroup_map SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1); // The loader sets its size.
} ring SEC(".maps");

walk_inline struct shared_tables *shared_tables(void)
{
    u32 key = 0;
    return bpf_map_lookup_elem(&tables_map, &key);
}

walk_inline struct scratch *scratch_of(u32 cpu)
{
    return bpf_map_lookup_elem(&scratch_map, &cpu);
}

walk_inline struct jit_scratch *jit_scratch_of(u32 cpu)
{
    return bpf_map_lookup_elem(&jit_map, &cpu);
}

// The compiler drops the code of a walker that the build lacks, and the verifier that of one which
// the settings turn off.
walk_inline bool has_any_walker(u32 bits)
{
    return COMPILED_WALKERS & bits && settings.walkers & bits;
}

walk_inline bool has_steppers(void)
{
    return has_any_walker(JIT_RUNTIMES);
}

walk_inline void *pool_at(struct shared_tables *tables, u32 word)
{
    return &tables->pool[word % POOL_WORDS];
}

// Where the next `size` bytes of the payload go, or NULL. `size` is a constant.
walk_inline void *payload_room(struct scratch *scratch, u32 size)
{
    u64 used = scratch->payload_size;
    opaque(used);
    return used <= PAYLOAD_BYTES - size ? scratch->payload + used : NULL;
}
