#include "target/memory/stack_copy.h"

#include <signal.h>
#include <string.h>

#include "arch/step.h"
#include "arch/tls.h"

enum {
    COPY_LIMIT = 1 << 20,
    STACK_SIZE_LIMIT = 1 << 28,
    UNKNOWN_STACK_BYTES = 64 << 10, // Of a coroutine's, say.
    GO_STACK_BYTES = 16 << 10,
    HANDLER_SCAN_BYTES = 64 << 10,
    FRAME_POINTER_LIMIT = 2048,
};

u64 stack_copy_thread_top(u32 tid, u64 thread_pointer)
{
    struct live_memory live = live_memory_of(tid);
    u64 word = 0;
    bool readable = memory_read(&live.memory, thread_pointer, &word, sizeof(word));
    return readable && thread_pointer_is_from_libc(thread_pointer, word) ? thread_pointer : 0;
}

static struct bytes copy_from(struct copied_memory *out, u32 tid, u64 sp,
                              const struct stack_bounds *bounds)
{
    u64 size = min_u64(bounds->main_top - sp, bounds->thread_top - sp);
    if (size >= STACK_SIZE_LIMIT)
        size = bounds->is_go ? GO_STACK_BYTES : UNKNOWN_STACK_BYTES;
    size = min_u64(size, COPY_LIMIT) + RED_ZONE_SIZE;
    struct bytes copy = copied_memory_fetch(out, tid, sp - RED_ZONE_SIZE, RED_ZONE_SIZE + size);
    return copy.size ? copy : copied_memory_fetch(out, tid, sp, size);
}

// A handler on an alternate stack has above it a context that names that very stack. Returns the
// stack pointer that the signal interrupted, or 0.
static u64 find_interrupted_sp(struct bytes copy, u64 sp)
{
    // The offsets count from the signal trampoline's sp, which need not be where the context is.
    size_t sp_offset = signal_sp_offset() - SIGNAL_STACK_OFFSET + offsetof(ucontext_t, uc_stack);
    size_t context_size = sp_offset + sizeof(u64);
    size_t size = min_u64(copy.size, HANDLER_SCAN_BYTES);
    for (size_t at = 0; at + context_size <= size; at += sizeof(u64)) {
        stack_t stack;
        memcpy(&stack, copy.data + at + offsetof(ucontext_t, uc_stack), sizeof(stack));
        if (sp - (u64)stack.ss_sp >= stack.ss_size || stack.ss_size >= STACK_SIZE_LIMIT)
            continue;
        ucontext_t context;
        memcpy(&context, copy.data + at, context_size);
        u64 interrupted_sp;
        memcpy(&interrupted_sp, copy.data + at + sp_offset, sizeof(interrupted_sp));
        if (!context.uc_link && context.uc_flags < 8 &&
            interrupted_sp - (u64)stack.ss_sp >= stack.ss_size)
            return interrupted_sp;
    }
    return 0;
}

static void follow_frame_pointers(struct copied_memory *out, u32 tid, u64 frame)
{
    for (u32 i = 0; i < FRAME_POINTER_LIMIT && frame && out->bytes.count < COPY_LIMIT; i++) {
        u64 link[2]; // To the caller's frame, and the return address.
        if (!memory_read(&out->memory, frame, link, sizeof(link))) {
            copied_memory_fetch(out, tid, frame, GO_STACK_BYTES);
            if (!memory_read(&out->memory, frame, link, sizeof(link)))
                return;
        }
        frame = link[0];
    }
}

void stack_copy_take(struct copied_memory *out, u32 tid, const struct registers *registers,
                     const struct stack_bounds *bounds)
{
    u64 sp = registers->general[REGISTER_SP];
    u64 interrupted_sp = find_interrupted_sp(copy_from(out, tid, sp, bounds), sp);
    if (interrupted_sp)
        copy_from(out, tid, interrupted_sp, bounds);
    if (bounds->is_go)
        follow_frame_pointers(out, tid, registers->general[REGISTER_FP]);
}
