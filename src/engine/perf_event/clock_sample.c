#include "engine/perf_event/clock_sample.h"

#include <string.h>

#include "arch/thread.h"
#include "base/cursor.h"
#include "base/scope.h"

enum {
    HEAD_BYTES = 2048, // Holds all of a sample that comes before its stack.
    RECORD_BYTES = 48, // Holds all of a record that struct clock_record has.
    MATCH_WORDS = 64,
    LOWEST_CODE_ADDRESS = 0x400000,
};

static bool may_sample_kernel(void)
{
    struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE, .disabled = 1 };
    scoped(fd_close) int fd = perf_event_open(&attributes, 0, (u32)-1, 0);
    return fd >= 0;
}

struct perf_event_attr clock_sample_attributes(u64 period_ns, u32 copy_bytes)
{
    bool is_user_only = !may_sample_kernel();
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                       PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .exclude_kernel = is_user_only,
        .exclude_callchain_kernel = is_user_only,
        .exclude_callchain_user = 1,
        .exclude_hv = 1,
        .exclude_idle = 1,
        .sample_regs_user = perf_registers_mask(),
        .sample_stack_user = copy_bytes,
    };
}

void clock_sample_ask_for_preemption(struct perf_event_attr *attributes)
{
    attributes->wakeup_events = 1;
    attributes->context_switch = attributes->sample_id_all = 1;
}

bool clock_record_is_switch(const struct clock_record *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

bool clock_record_peek(const struct perf_ring *ring, struct buffer *scratch,
                       struct clock_record *out)
{
    size_t filled = perf_ring_filled(ring);
    if (!filled)
        return false;
    scratch->count = 0;
    perf_ring_peek(ring, 0, min_u64(filled, RECORD_BYTES), scratch);
    const struct perf_event_header *header = (const void *)scratch->items;
    *out = (struct clock_record){ .type = header->type, .size = header->size };
    struct cursor in = cursor_at(buffer_bytes(scratch), sizeof(*header));
    if (header->type == PERF_RECORD_LOST || header->type == PERF_RECORD_SWITCH_CPU_WIDE)
        cursor_u64(&in); // The event's id, or the other task.
    if (header->type == PERF_RECORD_LOST) {
        out->lost = cursor_u64(&in);
    } else if (header->type == PERF_RECORD_SAMPLE || clock_record_is_switch(out)) {
        out->pid = cursor_u32(&in);
        out->tid = cursor_u32(&in);
        out->time_ns = cursor_u64(&in);
        out->address = header->type == PERF_RECORD_SAMPLE ? cursor_u64(&in) : 0;
        out->id = cursor_u64(&in);
        out->is_leaving = header->misc & PERF_RECORD_MISC_SWITCH_OUT;
        if (out->tid > INT32_MAX) // Late in a thread's exit.
            out->tid = out->pid;
    }
    return true;
}

static void read_kernel_frames(struct cursor *in, struct taken_sample *sample)
{
    for (u64 left = cursor_u64(in); left && !in->failed; left--) {
        u64 address = cursor_u64(in);
        if (address < PERF_CONTEXT_MAX)
            vector_push(&sample->kernel, address);
    }
}

// The record has room for a whole copy, and after that says how much of it was filled.
static void read_stack(const struct perf_ring *ring, size_t offset, u64 room, struct buffer *bytes,
                       struct taken_sample *sample)
{
    bytes->count = 0;
    perf_ring_peek(ring, offset + room, room ? sizeof(u64) : 0, bytes);
    struct cursor in = cursor_over(buffer_bytes(bytes));
    u64 size = min_u64(cursor_u64(&in), room);
    bytes->count = 0;
    perf_ring_peek(ring, offset, size, bytes);
    copied_memory_add(&sample->memory, sample->registers.general[REGISTER_SP], buffer_bytes(bytes));

    // In a system call and yet without a stack, it is on its way into a program or out of one.
    bool is_in_call = perf_registers_in_system_call(&sample->registers);
    sample->raw.native_status = !size && is_in_call ? NATIVE_ROOT : NATIVE_MORE;
}

struct taken_sample *clock_sample_read_event(const struct perf_ring *ring,
                                             const struct clock_record *record,
                                             const struct perf_event_attr *attributes,
                                             struct buffer *scratch)
{
    enum { PERIOD_OFFSET = sizeof(struct perf_event_header) + 4 * sizeof(u64) };

    scratch->count = 0;
    perf_ring_peek(ring, 0, min_u64(record->size, HEAD_BYTES), scratch);
    struct cursor in = cursor_at(buffer_bytes(scratch), PERIOD_OFFSET);
    struct taken_sample *sample = taken_sample_new();
    sample->raw = (struct raw_sample){
        .time_ns = record->time_ns,
        .weight = attributes->sample_type & PERF_SAMPLE_PERIOD ? cursor_u64(&in)
                                                               : attributes->sample_period,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = ring->cpu,
        .native_status = NATIVE_ROOT,
        .lacks_red_zone = true,
        .lacks_managed = true,
    };
    read_kernel_frames(&in, sample);
    if (cursor_u64(&in) != PERF_SAMPLE_REGS_ABI_NONE) {
        perf_registers_read(&in, perf_registers_mask(), &sample->registers);
        u64 room = cursor_u64(&in);
        if (!in.failed)
            read_stack(ring, scratch->count - cursor_left(&in), room, scratch, sample);
    }
    if (!in.failed)
        return sample;
    taken_sample_free(sample);
    return NULL;
}

struct taken_sample *clock_sample_read(const struct perf_ring *ring,
                                       const struct clock_record *record, struct buffer *scratch)
{
    return clock_sample_read_event(ring, record, &(struct perf_event_attr){ 0 }, scratch);
}

u64 clock_sample_page_bytes(const struct perf_ring *ring, const struct clock_record *record,
                            struct buffer *scratch)
{
    scratch->count = 0;
    perf_ring_peek(ring, record->size - sizeof(u64), sizeof(u64), scratch);
    struct cursor in = cursor_over(buffer_bytes(scratch));
    return cursor_u64(&in);
}

static bool may_be_address(u64 word)
{
    return word >= LOWEST_CODE_ADDRESS && word < 1ULL << 56;
}

// Further out than its innermost frames, other threads may be counting and summing on the stack.
bool clock_sample_matches(const struct taken_sample *sample, struct memory *memory)
{
    struct bytes copy = buffer_bytes(&sample->memory.bytes);
    u64 sp = sample->registers.general[REGISTER_SP];
    u64 now[MATCH_WORDS];
    // A live copy ends at the top of the stack, and the kernel's only with the mapping.
    for (size_t at = 0, size = sizeof(now); size >= sizeof(u64);) {
        if (at + size > copy.size || !memory_read(memory, sp + at, now, size)) {
            size /= 2;
            continue;
        }
        if (memcmp(now, copy.data + at, size) != 0) {
            struct cursor in = cursor_at(copy, at);
            for (size_t i = 0; i < size / sizeof(u64); i++) {
                u64 then = cursor_u64(&in);
                if (then != now[i] && (!at || may_be_address(then) || may_be_address(now[i])))
                    return false;
            }
        }
        at += size;
    }
    return true;
}
