#include "arch/frame_height.h"

#include <string.h>

#include "base/alloc.h"

enum { HEIGHT_MAX = 1 << 28, SLACK_MAX = 256 };

// What holds before one line, on every path to it that has been followed.
struct heights {
    s32 below[REGISTER_COUNT]; // How far below the base each register points, if it is `known`.
    u32 known;
    u16 slack; // The stack pointer may be up to this much lower.
    bool is_reached;
    bool has_pushed; // The stack pointer's last move was a push, as of arguments.
};

struct flow {
    const struct function_code *code;
    u8 base;
    struct heights *states;
    u32_vector pending;
    u32_vector pending_calls; // Their returns come last, since a call may never return.
};

static bool knows(const struct heights *state, u8 number)
{
    return state->known >> number & 1;
}

static bool has_height(const struct heights *state)
{
    return knows(state, REGISTER_SP);
}

static bool same_height(const struct heights *a, const struct heights *b)
{
    return has_height(a) && has_height(b) && a->slack == b->slack &&
           a->below[REGISTER_SP] == b->below[REGISTER_SP];
}

// The state with only the base and the stack pointer.
static struct heights at_height(u8 base, s32 height, u16 slack)
{
    return (struct heights){ .below[REGISTER_SP] = height,
                             .known = 1U << base | 1U << REGISTER_SP,
                             .slack = slack };
}

static void copy(struct heights *state, u8 to, u8 from, s32 offset)
{
    s64 below = (s64)state->below[from] - offset;
    bool is_exact = from != REGISTER_SP || to == REGISTER_SP || !state->slack;
    bool is_known = knows(state, from) && is_exact && below > -HEIGHT_MAX && below < HEIGHT_MAX;
    state->known = (state->known & ~(1U << to)) | (u32)is_known << to;
    state->below[to] = is_known ? (s32)below : 0;
    if (to == REGISTER_SP && from != REGISTER_SP)
        state->slack = 0;
}

static void step(struct heights *state, const struct instruction *instruction, u8 base)
{
    u32 overwritten = instruction->flow == FLOW_CALL ? SCRATCH_REGISTERS : instruction->overwritten;
    u8 effect = instruction->effect;
    if (overwritten >> REGISTER_SP & 1)
        state->has_pushed = effect == EFFECT_PUSH;
    if (overwritten >> base & 1) {
        bool is_set = effect == EFFECT_COPY && instruction->base == REGISTER_SP &&
                      instruction->offset >= 0 && instruction->offset < HEIGHT_MAX;
        *state = is_set ? at_height(base, instruction->offset, 0) : (struct heights){ 0 };
    } else if (effect == EFFECT_COPY) {
        state->known &= ~(overwritten & ~(1U << instruction->operand));
        copy(state, instruction->operand, instruction->base, instruction->offset);
    } else if (effect == EFFECT_PUSH ||
               (effect == EFFECT_POP && instruction->operand != REGISTER_SP)) {
        state->known &= ~(overwritten & ~(1U << REGISTER_SP));
        copy(state, REGISTER_SP, REGISTER_SP, effect == EFFECT_PUSH ? -8 : 8);
    } else if (effect == EFFECT_ALIGN && instruction->operand == REGISTER_SP && !state->slack &&
               instruction->offset <= SLACK_MAX) {
        state->slack = (u16)(instruction->offset - 8);
    } else {
        state->known &= ~overwritten;
    }
}

static void go_to(struct flow *flow, u32 index, const struct heights *state)
{
    if (index == NO_LINE)
        return;
    struct heights *own = &flow->states[index];
    struct heights both = own->is_reached ? *own : *state;
    both.is_reached = true;
    both.has_pushed &= state->has_pushed;
    for (u32 number = 0; number < REGISTER_COUNT; number++) {
        if (!knows(state, (u8)number) || state->below[number] != both.below[number] ||
            (number == REGISTER_SP && state->slack != both.slack))
            both.known &= ~(1U << number);
    }
    if (!own->is_reached || both.known != own->known || both.has_pushed != own->has_pushed)
        vector_push(&flow->pending, index);
    *own = both;
}

static const struct instruction *instruction_of(const struct flow *flow, u32 index)
{
    return &flow->code->lines.items[index].instruction;
}

static u32 next_line(const struct flow *flow, u32 index)
{
    const struct instruction *instruction = instruction_of(flow, index);
    return function_code_find(flow->code, instruction->elf_addr + instruction->size);
}

// A large frame is probed a page at a time, in a loop that ends when sp equals another register.
static void leave_probe_loop(const struct flow *flow, u32 branch, struct heights *state)
{
    const struct instruction *test = instruction_of(flow, branch - 1);
    if (test->effect != EFFECT_COMPARE || flow->code->lines.items[branch].is_jumped_to ||
        (test->operand != REGISTER_SP && test->base != REGISTER_SP))
        return;
    copy(state, REGISTER_SP, test->operand == REGISTER_SP ? test->base : test->operand, 0);
}

static void follow_line(struct flow *flow, u32 index)
{
    const struct instruction *instruction = instruction_of(flow, index);
    if (instruction->flow == FLOW_CALL) {
        vector_push(&flow->pending_calls, index);
        return;
    }
    struct heights state = flow->states[index];
    step(&state, instruction, flow->base);
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
        go_to(flow, function_code_find(flow->code, instruction->target), &state);
    if (instruction->effect == EFFECT_UNLESS_EQUAL && index)
        leave_probe_loop(flow, index, &state);
    if (instruction_goes_on(instruction))
        go_to(flow, next_line(flow, index), &state);
}

// A call does not return if the code after it has another rule, or has no use for its arguments.
static void follow_return(struct flow *flow, u32 call)
{
    const struct function_line *lines = flow->code->lines.items;
    u32 next = next_line(flow, call);
    while (next != NO_LINE && lines[next].instruction.effect == EFFECT_PADDING &&
           !lines[next].is_jumped_to)
        next = next_line(flow, next);
    if (next == NO_LINE || lines[next].is_in_frame != lines[call].is_in_frame)
        return;
    struct heights state = flow->states[call];
    const struct heights *there = &flow->states[next];
    if (state.has_pushed && has_height(&state) && has_height(there) &&
        there->below[REGISTER_SP] < state.below[REGISTER_SP] && lines[next].is_jumped_to)
        return;
    step(&state, &lines[call].instruction, flow->base);
    go_to(flow, next_line(flow, call), &state);
}

// Returns from calls without arguments on the stack come first, so that the others meet known code.
static u32 take_call(struct flow *flow, size_t *deferred)
{
    u32 *calls = flow->pending_calls.items;
    while (*deferred < flow->pending_calls.count) {
        u32 call = vector_last(&flow->pending_calls);
        if (!flow->states[call].has_pushed)
            break;
        vector_last(&flow->pending_calls) = calls[*deferred];
        calls[(*deferred)++] = call;
    }
    flow->pending_calls.count--;
    *deferred = min_u64(*deferred, flow->pending_calls.count);
    return calls[flow->pending_calls.count];
}

// It ends, since what is known of a line can only shrink.
static void follow(struct flow *flow, u32 first, struct heights state)
{
    go_to(flow, first, &state);
    for (size_t deferred = 0; flow->pending.count || flow->pending_calls.count;) {
        if (flow->pending.count)
            follow_line(flow, flow->pending.items[--flow->pending.count]);
        else
            follow_return(flow, take_call(flow, &deferred));
    }
}

// The height between statements, if there is just one in all that has been followed: that at each
// computed jump, and at each call but for its arguments.
static struct heights body_height(const struct flow *flow)
{
    struct heights body = { 0 };
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < flow->code->lines.count; i++) {
            const struct heights *state = &flow->states[i];
            u8 kind = flow->code->lines.items[i].instruction.flow;
            if (!state->is_reached || !flow->code->lines.items[i].is_in_frame ||
                (kind != FLOW_CALL && kind != FLOW_COMPUTED_JUMP))
                continue;
            if (!has_height(state) || (pass && kind != FLOW_CALL && !same_height(state, &body)))
                return (struct heights){ 0 };
            if (!has_height(&body) || state->below[REGISTER_SP] < body.below[REGISTER_SP])
                body = at_height(flow->base, state->below[REGISTER_SP], state->slack);
        }
    }
    return body;
}

// Follows the code that only a table leads to, and then what only that code jumps to. False if
// there is none of it in the frame.
static bool follow_rest(struct flow *flow, struct heights body)
{
    bool any = false;
    for (int pass = 0; pass < 2; pass++) {
        for (u32 i = 0; i < flow->code->lines.count; i++) {
            const struct function_line *line = &flow->code->lines.items[i];
            bool is_filler =
                line->instruction.effect == EFFECT_PADDING || line->instruction.flow == FLOW_TRAP;
            bool may_start = pass || (!line->is_jumped_to &&
                                      (!i || !instruction_goes_on(&line[-1].instruction) ||
                                       line[-1].instruction.flow == FLOW_CALL ||
                                       line[-1].instruction.effect == EFFECT_PADDING));
            if (flow->states[i].is_reached || is_filler || !may_start)
                continue;
            any |= line->is_in_frame;
            follow(flow, i, line->is_in_frame ? body : (struct heights){ 0 });
        }
    }
    return any;
}

static void follow_entries(struct flow *flow)
{
    const struct function_line *lines = flow->code->lines.items;
    memset(flow->states, 0, flow->code->lines.count * sizeof(*flow->states));
    for (u32 i = 0; i < flow->code->lines.count; i++) {
        if (!lines[i].is_in_frame && !flow->states[i].is_reached &&
            lines[i].instruction.effect != EFFECT_PADDING)
            follow(flow, i, (struct heights){ 0 });
    }
}

static bool has_switch(const struct function_code *code)
{
    for (size_t i = 0; i < code->lines.count; i++) {
        if (code->lines.items[i].is_in_frame &&
            code->lines.items[i].instruction.flow == FLOW_COMPUTED_JUMP)
            return true;
    }
    return false;
}

// False if nothing can be said of any line.
static bool follow_all(struct flow *flow)
{
    follow_entries(flow);
    struct heights body = body_height(flow);
    bool has_rest = follow_rest(flow, body);
    struct heights confirmed = body_height(flow);
    if (same_height(&body, &confirmed))
        return true;
    // A computed jump may lead anywhere, and at any height.
    if (has_switch(flow->code))
        return false;
    if (has_rest && has_height(&body)) {
        follow_entries(flow);
        follow_rest(flow, (struct heights){ 0 });
    }
    return true;
}

struct frame_height frame_height_at(const struct function_code *code, u32 index, u8 base)
{
    struct flow flow = { .code = code,
                         .base = base,
                         .states = alloc_zeroed(code->lines.count, sizeof(struct heights)) };
    struct heights state = follow_all(&flow) ? flow.states[index] : (struct heights){ 0 };
    free(flow.states);
    vector_free(&flow.pending);
    vector_free(&flow.pending_calls);
    s32 least = state.below[REGISTER_SP];
    return (struct frame_height){ least, least + state.slack, has_height(&state) && least >= 0 };
}
