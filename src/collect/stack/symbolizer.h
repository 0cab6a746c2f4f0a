// Gives native, generated and kernel frames their names, and writes the samples.
//
// A first look-up in a large file can take long, and meanwhile new processes need their tables.
// So samples wait in a queue here, and another thread may name them: it holds the collector's lock
// except during look-ups, which touch nothing that the collector uses.
#pragma once

#include <pthread.h>

#include "binary/symbols/kallsyms.h"
#include "collect/process/process.h"
#include "collect/stack/code_keeper.h"

enum pending_kind {
    PENDING_NAMED,
    PENDING_FILE,
    PENDING_GENERATED,
    PENDING_COMPILED, // Generated code that runs the managed frames beside it.
    PENDING_KERNEL,
};

struct pending_frame {
    u32 kind;
    union {
        frame_id named;        // For PENDING_NAMED.
        u32 is_sample_address; // For PENDING_FILE: the sample has the address, so its frame need
                               // not.
    };
    u64 address;           // For PENDING_FILE, an elf_addr.
    struct module *module; // For PENDING_FILE.
};

struct pending_sample {
    struct sample sample; // Without its stack.
    struct process *process;
    u64 monotonic_ns;
    size_t frame_count;
    bool repeats_stack;   // It has no frames of its own, but those of the sample before it.
    bool has_provisional; // A provisional sample has been written for it.
};

// Each sample's frames follow those of the one before, innermost first.
struct pending_queue {
    vector(struct pending_sample) samples;
    vector(struct pending_frame) frames;
    size_t event_samples_end, event_frame_count; // Of the last sample of an event.
};

// A quicker way to kernel names than /proc/kallsyms. The texts last until the next call.
struct kernel_namer {
    bool (*name)(void *context, u64 address, struct kernel_symbol *out);
    void *context;
};

struct symbolizer {
    struct writer *writer;
    pthread_mutex_t *lock;
    struct pending_queue queue; // The collector appends to it.

    struct pending_queue batch; // What is being named.
    size_t written;             // Of its samples.
    bool is_in_kernel_lookup;
    u32_vector stacks; // For each frame of the batch, the stack that ends in it.
    struct kallsyms *kallsyms;
    struct kernel_namer kernel_namer; // May be all zeros.
    struct map kernel_frames;         // Address -> frame.
    struct map callers;               // A hash of pending frames -> their stack.
    struct map open_waits;            // Thread id -> the provisional sample of its wait.
    struct code_keeper code;
    symbol_frames symbols;
    frame_id lost_frame; // Room for a result.
};

void symbolizer_init(struct symbolizer *symbolizer, struct writer *writer, pthread_mutex_t *lock);
void symbolizer_free(struct symbolizer *symbolizer);

// Another recording has begun, with new ids. Symbols that have long been unused are unloaded.
void symbolizer_forget_rows(struct symbolizer *symbolizer, const struct modules *modules);

// A frame that is only a name, like [stack error].
frame_id symbolizer_mark(struct symbolizer *symbolizer, const char *name);

// [lost symbol]
frame_id symbolizer_lost(struct symbolizer *symbolizer, enum function_kind kind, module_id module);

// These two never let go of the lock, so another thread may call them during a look-up. The first
// puts a frame on the stack, unless it is an address in a file that has not been looked up. The
// second makes a frame for such an address from a bare symbol, which may be NULL.
bool symbolizer_add_at_once(struct symbolizer *symbolizer, const struct pending_sample *pending,
                            const struct pending_frame *frame, stack_id *stack);
frame_id symbolizer_bare_frame(struct symbolizer *symbolizer, struct module *module, u64 elf_addr,
                               const char *name);

// Whether its callers' frames keep their addresses, from which `symbolize` can add lines. Those of
// the system's libraries would make a recording a quarter larger.
bool symbolizer_keeps_call_sites(const struct module *module);

// Puts the frames of an address on the stack. Call it with the lock held.
stack_id symbolizer_add_address(struct symbolizer *symbolizer, stack_id stack,
                                struct module *module, u64 elf_addr, bool is_sample_address);

// The same for any frame of that sample.
stack_id symbolizer_add_frame(struct symbolizer *symbolizer, stack_id stack,
                              const struct pending_sample *pending,
                              const struct pending_frame *frame);

// Writes all that is in the queue. Call it with the lock held. The samples' processes and modules
// must stay until it returns.
void symbolizer_run(struct symbolizer *symbolizer);
