// The state of the steps, and the thread's Erlang process.
#pragma once

#include "runtime/beam/walk/types.h"
#include "walk/thread_specific.h"

enum {
    BEAM_STRUCT_BYTES = 512,
    BEAM_MOVED_STACK_BYTES = 1 << 20,
    BEAM_KNOWN_MODULES = JIT_CACHE_SLOTS / 8,
    BEAM_KNOWN_FUNCTIONS = JIT_CACHE_SLOTS,
    BEAM_HINTS = 4 * JIT_CACHE_SLOTS,
};

struct beam_module {
    u64 start, size;
    u64 md5_address, md5;
    u64 generation; // Of the table of modules in which it was found.
    u64 moment;     // When it was last seen to be there.
};

struct beam_function {
    u64 start, size;
    u64 module_key;
    u64 cookie;
};

struct beam_stepper {
    struct jit_stepper common;

    u64 moment;      // The one that those up to `generation` are of.
    u64 runtime_sp;  // Where the thread's own stack is when generated code calls C.
    u64 call_return; // The return address of the last such call.
    u64 process;     // 0 if the thread runs none.
    u64 nif;
    u64 heap_start, heap_size, stack_top, instruction, current_function;
    u64 is_moving; // The collector has copied the stack, and not yet said where its heap ends.
    struct beam_ranges ranges;
    u64 generation;

    u64 dirty_pc, dirty_sp; // The frame to go on with after the process's, in a dirty scheduler.
    u64 scanned;            // How far a search for a return address has got.
    u64 word;
    u64 pair[2];
    struct beam_line_table lines;
    union {
        u64 words[BEAM_STRUCT_BYTES / 8];
        u8 bytes[BEAM_STRUCT_BYTES];
    } copy;

    u8 hints[BEAM_HINTS]; // By address: a place in `modules`.
    struct beam_module modules[BEAM_KNOWN_MODULES];
    struct beam_function functions[BEAM_KNOWN_FUNCTIONS];
};

#define beam_field(stepper, offset) ((stepper)->copy.words[(offset) % BEAM_STRUCT_BYTES / 8])

// These two give 0 for what cannot be read. The first is for stacks.
walk_inline u64 beam_slot(struct beam_stepper *stepper, struct walk_port *port, u64 address)
{
    return port_read_word(port, address, &stepper->word) ? stepper->word : 0;
}

walk_inline u64 beam_read(struct beam_stepper *stepper, struct walk_port *port, u64 address)
{
    return port_read(port, address, &stepper->word, sizeof(u64)) ? stepper->word : 0;
}

// The stack grows down from the end of the heap. An empty one begins at that very end.
walk_inline bool beam_in_heap(const struct beam_stepper *stepper, u64 address)
{
    return address - stepper->heap_start - 1 < stepper->heap_size && !(address % sizeof(u64));
}

walk_shared int beam_find_process(struct beam_stepper *stepper, struct walk_port *port,
                                  const struct beam_config *config)
{
    if (!stepper || !port || !config)
        return 0;
    stepper->runtime_sp = stepper->call_return = stepper->process = stepper->heap_size = 0;
    u64 data = thread_specific_value(port, stepper->common.thread_pointer, config->scheduler_key,
                                     config->is_musl, &stepper->word);
    if (!data || !port_read(port, data, &stepper->copy, BEAM_SCHEDULER_BYTES) ||
        (stepper->common.thread_pointer != beam_field(stepper, BEAM_SCHEDULER_THREAD)))
        return 0;
    stepper->runtime_sp = beam_field(stepper, BEAM_SCHEDULER_REGISTERS);
    u64 process = beam_field(stepper, config->current_process);
    stepper->nif = beam_field(stepper, config->current_process + BEAM_NIF_AFTER_PROCESS);
    stepper->call_return = beam_slot(stepper, port, stepper->runtime_sp - sizeof(u64));
    if (!process || !port_read(port, process, &stepper->copy, BEAM_STRUCT_BYTES))
        return 0;

    const struct beam_process_layout *layout = &config->process;
    stepper->process = process;
    stepper->heap_start = beam_field(stepper, layout->heap_start);
    stepper->heap_size = beam_field(stepper, layout->heap_end) - stepper->heap_start;
    stepper->stack_top = beam_field(stepper, layout->stack_top);
    stepper->instruction = beam_field(stepper, layout->instruction);
    stepper->current_function = beam_field(stepper, layout->current_function);
    stepper->is_moving = stepper->heap_start && !beam_in_heap(stepper, stepper->stack_top);
    if (stepper->is_moving) {
        stepper->heap_start = stepper->stack_top - sizeof(u64);
        stepper->heap_size = BEAM_MOVED_STACK_BYTES;
    }

    u64 index = (u32)beam_read(stepper, port, config->active_index);
    if (!port_read(port, config->ranges + index * sizeof(stepper->ranges), &stepper->ranges,
                   sizeof(stepper->ranges)))
        stepper->ranges.count = 0;
    stepper->generation = hash_word(hash_word(stepper->common.image + index, stepper->ranges.count),
                                    stepper->ranges.modules);
    return 1;
}
