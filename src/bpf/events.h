// Samples at events. The kernel tells of every one but those of a counter, and some are chosen here
// to stand for the others.
#pragma once

#include "bpf/native_stack.h"

enum {
    EVENT_GAP_NS = 1000 * 1000,            // Between two samples of a CPU, in the long run.
    EVENT_BACKLOG_NS = 256 * EVENT_GAP_NS, // The period doubles with each of these.
    EVENT_DOUBLING_LIMIT = 24,
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, EVENT_LIMIT);
    __type(key, u32);
    __type(value, struct event_state);
} event_states SEC(".maps");

// Counts one sample against the budget of an event that has no period of its own.
walk_inline void charge_sample(struct event_state *state, u64 now_ns)
{
    state->busy_until_ns =
        (state->busy_until_ns > now_ns ? state->busy_until_ns : now_ns) + EVENT_GAP_NS;
}

walk_inline u64 current_period(const struct event_state *state, u64 cookie, u64 now_ns)
{
    u64 period = cookie >> COOKIE_PERIOD_SHIFT;
    if (!(cookie & COOKIE_ADAPTS) || state->busy_until_ns <= now_ns)
        return period;
    return period << least_of((state->busy_until_ns - now_ns) / EVENT_BACKLOG_NS,
                              EVENT_DOUBLING_LIMIT);
}

// The weight that an event of that amount is sent with, or 0. Laid end to end, events have a random
// point in each period, and the one that holds it stands for the period. No period's length or end
// hangs on its point, so the sum has no bias however the period changes.
walk_inline u64 weigh_event(struct event_state *state, u64 cookie, u64 amount, u64 now_ns)
{
    u64 period = current_period(state, cookie, now_ns);
    if (amount >= period) {
        charge_sample(state, now_ns);
        return amount;
    }
    if (state->period > 2 * period) // What a burst has left would hide all that follows.
        state->left = 0;
    u64 weight = 0;
    for (int i = 0; i < 2 && amount; i++) {
        if (!state->left) {
            state->period = state->left = period;
            state->point = ((u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % period;
            charge_sample(state, now_ns);
        }
        u64 left = state->left;
        u64 taken = least_of(amount, left);
        if (state->point - (left - taken) < taken)
            weight += state->period;
        state->left = left - taken;
        amount -= taken;
    }
    return weight;
}

// These programs can be interrupted by a tick and by each other, and some can be preempted. So they
// work in a pool of slots that follow the CPUs' own. 0 if all are taken.
walk_inline u32 claim_slot(void)
{
    u32 first = bpf_get_smp_processor_id();
    for (u32 i = 0; i < EVENT_SPARE_SLOTS; i++) {
        u32 slot = settings.cpu_count + (first + i) % settings.event_slots;
        struct scratch *scratch = scratch_of(slot);
        if (scratch && !scratch->is_claimed &&
            !__sync_val_compare_and_swap(&scratch->is_claimed, 0, 1))
            return slot;
    }
    return 0;
}

walk_inline struct event_state *state_of_event(u64 cookie)
{
    u32 index = cookie % EVENT_LIMIT;
    return bpf_map_lookup_elem(&event_states, &index);
}

walk_inline void lose_event(u64 cookie, u64 weight)
{
    struct event_state *state = state_of_event(cookie);
    if (state)
        __sync_fetch_and_add(&state->lost, weight);
}

// Returns the slot in which a sample has been begun, or 0 if this event gets none.
__noinline int begin_event(u64 cookie, u64 amount)
{
    struct shared_tables *tables = shared_tables();
    struct event_state *state = state_of_event(cookie);
    struct task_struct *task = bpf_get_current_task_btf();
    if (!tables || !state)
        return 0;
    state->seen += amount;
    if (!tables->takes_events || !current_is_selected(tables, task_pid(task)))
        return 0;
    state->selected += task->flags & PF_EXITING ? 0 : amount;
    u64 now_ns = bpf_ktime_get_ns();
    u64 weight = weigh_event(state, cookie, amount, now_ns);
    if (!weight)
        return 0;
    u32 slot = claim_slot();
    struct scratch *scratch = scratch_of(slot);
    if (!slot || !scratch) {
        __sync_fetch_and_add(&tables->lost_samples, 1);
        lose_event(cookie, weight);
        return 0;
    }
    start_sample(scratch, task, now_ns);
    scratch->event =
        (struct event_details){ weight, cookie % EVENT_LIMIT, scratch->sample.header.cpu };
    scratch->sample.header.cpu = slot;
    scratch->sample.flags |= SAMPLE_EVENT;
    return (int)slot;
}

// Each kind of program hands over to its successor, once one has been loaded with more walkers.
// Attaching that in its place would lose an event or take one twice. The tail call also keeps a
// program that can be preempted off the stack that the kernel would give it for each CPU.
#define SUCCESSOR_MAP(name)                    \
    struct {                                   \
        __uint(type, BPF_MAP_TYPE_PROG_ARRAY); \
        __uint(max_entries, 1);                \
        __type(key, u32);                      \
        __type(value, u32);                    \
    } name SEC(".maps")

SUCCESSOR_MAP(next_on_event);
SUCCESSOR_MAP(next_on_tracepoint);
SUCCESSOR_MAP(next_on_call);
