// Blocks. While only the recorder listens, a begin or an end is a reading of the clock, a few
// comparisons and one word in the ring. All else takes the slow path.
#include <stdarg.h>
#include <stdio.h>

#include "stackline/thread.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

__attribute__((noinline)) static uint64_t open_slowly(struct stackline_event *event)
{
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (!thread || (!thread->ring.session && !zone_backends_on()))
        return 0;
    return zone_thread_push(thread, event, 0);
}

uint64_t stackline_open_(struct stackline_event *event)
{
    struct zone_thread *thread = zone_self;
    uint32_t gate =
        __atomic_load_n(__atomic_load_n(&event->gate, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
    if (unlikely(thread->credit <= 0 || thread->fast_session != gate ||
                 __atomic_load_n(&event->session, __ATOMIC_ACQUIRE) != gate))
        return open_slowly(event);
    thread->credit--;
    uint64_t token = zone_read_tsc() << ZONE_CODE_BITS | event->id;
    thread->tokens[thread->depth++] = token;
    zone_ring_put(&thread->ring, token);
    return token;
}

__attribute__((noinline)) static void close_slowly(struct zone_thread *thread, uint64_t token)
{
    ZONE_CALL(call);
    uint32_t depth = thread->depth;
    while (depth && thread->tokens[depth - 1] != token)
        depth--;
    if (!depth || call.is_inner)
        return;
    zone_thread_unwind(thread, depth - 1, ZONE_EDGE_OWN);
    zone_tasks_cut(thread, depth - 1);
}

void stackline_close_(uint64_t token)
{
    struct zone_thread *thread = zone_self;
    uint32_t depth = thread->depth;
    if (unlikely(depth <= thread->plain_from || thread->tokens[depth - 1] != token)) {
        close_slowly(thread, token);
        return;
    }
    thread->depth = depth - 1;
    zone_ring_put(&thread->ring, zone_read_tsc() << ZONE_CODE_BITS | CODE_END);
}

static bool is_innermost(const struct stackline_block *block)
{
    const struct zone_thread *thread = zone_self;
    return block && thread->depth && thread->tokens[thread->depth - 1] == block->token;
}

void stackline_block_text(const struct stackline_block *block, const char *text, size_t size)
{
    if (!text || !is_innermost(block))
        return;
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (!thread)
        return;
    size = zone_text_cut(text, size, STACKLINE_MAX_TEXT);
    const struct zone_frame *frame = &thread->frames[thread->depth - 1];
    if (!frame->is_unrecorded)
        zone_thread_record(
            thread, NULL,
            (struct ring_record){ .code = CODE_TEXT, .text = text, .text_size = size });
    for (unsigned i = 0; frame->backends >> i; i++) {
        if (frame->backends >> i & 1 && zone_backend_table[i]->text)
            zone_backend_table[i]->text(zone_token_event(block->token), frame->state[i], text,
                                        size);
    }
}

void stackline_block_printf(const struct stackline_block *block, const char *format, ...)
{
    if (!format || !is_innermost(block))
        return;
    int saved_errno = errno;
    char text[STACKLINE_MAX_TEXT + 2]; // A byte more shows whether the cut is inside a character.
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (size > 0)
        stackline_block_text(block, text, (size_t)size);
    errno = saved_errno;
}
