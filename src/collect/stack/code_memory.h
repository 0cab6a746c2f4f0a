// The code of a process, as one sample's walk sees it. Generated code comes from the sample's own
// copies if it can, else from the process as it is now, and once that has gone, as it last was.
#pragma once

#include "arch/return_search.h"
#include "collect/process/process.h"
#include "collect/stack/raw_sample.h"
#include "walk/generated_rule.h"

struct code_memory {
    struct code_reader reader;
    struct process *process;
    const struct raw_sample *sample;

    u64 first_in_file;  // The first address in a file that the reader is asked for while this is 0.
    u64 window_address; // The reader's.
    size_t window_size;
    struct code_line window[2];
};

struct code_memory code_memory_of(struct process *process, const struct raw_sample *sample);

// NULL if there is no code at the address.
const struct mapping *code_memory_mapping(const struct code_memory *code, u64 address);

// Of generated code.
bool code_memory_line(struct code_memory *code, u64 line, struct code_line *out);

// Whether that line is as it was at the moment of the sample.
bool code_memory_is_timely(const struct code_memory *code, u64 line);

// Whether `pc` follows a call, or one through a pointer. False too if the code cannot be read.
bool code_memory_follows_call(struct code_memory *code, u64 pc);
bool code_memory_calls_through_pointer(struct code_memory *code, u64 pc);

// What the call before `pc` names as its target, or 0.
u64 code_memory_direct_callee(struct code_memory *code, u64 pc);
