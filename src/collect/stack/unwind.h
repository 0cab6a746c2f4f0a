// Completes the native stack of a sample: checks the frames that the source walked, and walks the
// rest over the sample's copy of the stack.
#pragma once

#include "collect/process/process.h"
#include "collect/stack/raw_sample.h"
#include "collect/stack/rule_cache.h"
#include "target/memory/copied_memory.h"
#include "walk/generated_rule.h"

// Told of each address that user space had to find a rule for.
struct code_observer {
    void (*on_code)(void *context, struct module *module, u64 elf_addr);
    void (*on_generated_rule)(void *context, const struct generated_rule *rule);
    void *context;
};

struct native_stack {
    vector(struct native_frame) frames; // Innermost first.
    stepped_frames steps;               // In the same order.
    enum stack_end end;
    u64 stacks_with_gaps; // How many so far have had SKIPPED_FRAMES in them.
};

void native_stack_free(struct native_stack *stack);

// The step from the frame with that index, or NULL if it is no JIT's.
const struct stepped_frame *native_stack_step_at(const struct native_stack *stack, size_t index);

// Replaces the contents of `out`.
void native_stack_complete(struct native_stack *out, struct rule_cache *rules,
                           struct process *process, const struct raw_sample *sample,
                           const struct code_observer *observer);

// Drops the innermost frames for as long as they are in that range of addresses.
void native_stack_drop_innermost(struct native_stack *stack, u64 start, u64 end);

// Adds what the walk needs of generated code that was interrupted at `pc`.
void native_stack_copy_code(struct copied_memory *copies, u32 tid, u64 pc);
