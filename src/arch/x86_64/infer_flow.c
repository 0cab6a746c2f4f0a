#include "arch/inference.h"

#include "arch/x86_64/frame_state.h"
#include "arch/x86_64/infer_listing.h"
#include "base/alloc.h"
#include "base/scope.h"

enum {
    STEPS_PER_LINE = 64,
    RETRIES_MAX = 32,
    LENDERS_MAX = 4,
    LENDER_DISTANCE_MAX = 4096, // In lines.
    HELPER_LINES_MAX = 64,
    CALLEE_LINES_SEEN = 16,
    VECTOR_LINES_MIN = 8,
    FUNCTION_ALIGNMENT = 16,
};

enum progress { UNREACHED, TENTATIVE, SETTLED };

// What was found out about the line with the same index.
struct finding {
    struct frame_state state;
    u32 last_call; // The call through whose return the line was first reached, or NO_LINE.
    u8 progress;   // enum progress
    bool blamed;   // A call that is taken never to return, since the code after it made no sense.
};

struct flow {
    const struct code_listing *listing;
    struct finding *findings;
    bool trusts_prologues;
    bool expects_assembly; // The last resort: code that keeps to no compiler's habits.
    s64 steps_left;
    u32_vector computed_jumps; // The settled ones.

    // One attempt to follow a function, or a piece of one.
    bool is_guess;
    bool borne_out;
    bool contradicted;
    bool inherits_frame; // It takes down a frame that it did not make.
    u32 blamed_call;
    u32_vector reached;
    u32_vector pending;
    u32_vector pending_calls; // Their returns come last, since a call may never return.
    u32_vector blamed_calls;
};

static const struct instruction *instruction_of(const struct flow *flow, u32 index)
{
    return &flow->listing->lines.items[index].instruction;
}

// The usual cause is a call that never returns, followed by unrelated code.
static void contradict(struct flow *flow, u32 last_call)
{
    if (!flow->contradicted)
        flow->blamed_call = last_call;
    flow->contradicted = true;
}

static void leave_function(struct flow *flow, const struct frame_state *state, u32 last_call)
{
    s32 depth = frame_state_depth(state);
    if (depth < 0 || state->return_place != RETURN_ON_STACK)
        return;
    if (depth != 8 || (flow->is_guess && !(state->fp.intact && state->bx.intact)))
        contradict(flow, last_call);
    else
        flow->borne_out = true;
}

static void join(struct flow *flow, u32 index, const struct frame_state *state, u32 last_call)
{
    struct finding *finding = &flow->findings[index];
    if (!frame_state_agrees(&finding->state, state)) {
        u32 call = finding->last_call;
        bool only_follows_call = finding->progress == TENTATIVE && call != NO_LINE &&
                                 code_listing_skip_padding(flow->listing, call + 1) == index;
        contradict(flow, only_follows_call ? call : last_call);
    } else if (finding->progress == SETTLED) {
        flow->borne_out |= frame_state_rule(&finding->state).kind != RULE_NONE &&
                           frame_state_rule(state).kind != RULE_NONE;
    } else if (frame_state_merge(&finding->state, state)) {
        vector_push(&flow->pending, index);
    }
}

static void reach(struct flow *flow, u32 index, const struct frame_state *state, u32 last_call)
{
    flow->findings[index].state = *state;
    flow->findings[index].last_call = last_call;
    flow->findings[index].progress = TENTATIVE;
    vector_push(&flow->reached, index);
    vector_push(&flow->pending, index);
}

static void go_to(struct flow *flow, u32 index, const struct frame_state *state, u32 last_call)
{
    if (index >= flow->listing->lines.count)
        return;
    if (flow->listing->lines.items[index].starts_function) {
        if (flow->is_guess || last_call != NO_LINE)
            leave_function(flow, state, last_call);
    } else if (flow->findings[index].progress == UNREACHED) {
        reach(flow, index, state, last_call);
    } else {
        join(flow, index, state, last_call);
    }
}

// Whether it calls a short function nearby that calls nothing before it returns.
static bool is_call_of_helper(const struct flow *flow, u32 call)
{
    u64 line = code_listing_find(flow->listing, instruction_of(flow, call)->target);
    for (u64 end = min_u64(line + HELPER_LINES_MAX, flow->listing->lines.count); line < end;
         line++) {
        const struct instruction *instruction = instruction_of(flow, (u32)line);
        if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_BRANCH)
            return instruction->flow == FLOW_RETURN;
    }
    return false;
}

// Compilers keep the stack aligned alike at all the calls of a function: to 16 bytes, unless they
// know that the callee does not care.
static void check_call(struct flow *flow, const struct finding *call)
{
    s32 depth = frame_state_depth(&call->state);
    if (depth < 0 || flow->expects_assembly)
        return;
    if (flow->is_guess && depth <= 8)
        contradict(flow, call->last_call);
    if (call->last_call == NO_LINE || frame_state_has_frame_pointer(&call->state))
        return;
    s32 earlier_depth = frame_state_depth(&flow->findings[call->last_call].state);
    if (earlier_depth % 16 == 0 && depth % 16 != 0 && !is_call_of_helper(flow, call->last_call))
        contradict(flow, call->last_call);
}

static void check_step(struct flow *flow, const struct instruction *instruction,
                       const struct finding *before, const struct frame_state *after)
{
    bool sets_sp_from_fp =
        instruction->effect == EFFECT_LEAVE ||
        (instruction->effect == EFFECT_COPY && instruction->operand == REGISTER_SP &&
         instruction->base == REGISTER_FP);
    if (sets_sp_from_fp && before->state.fp.intact) {
        flow->inherits_frame = true;
        contradict(flow, NO_LINE);
    }
    bool opens_second_frame = frame_state_has_frame_pointer(&before->state) &&
                              instruction->effect == EFFECT_PUSH &&
                              instruction->operand == REGISTER_FP;
    if (opens_second_frame && before->last_call != NO_LINE)
        contradict(flow, before->last_call);

    // Only hand-written code does these, so they need a start that is beyond doubt.
    bool loses_fp =
        !after->fp.intact && !after->fp.slot && after->realigned.stage != REALIGNED_FRAME;
    bool loses_return = after->return_place != RETURN_ON_STACK ||
                        (after->known >> REGISTER_SP & 1 && frame_state_depth(after) < 8);
    if (flow->is_guess && (loses_fp || loses_return))
        contradict(flow, before->last_call);
}

static void follow_line(struct flow *flow, u32 index)
{
    const struct instruction *instruction = instruction_of(flow, index);
    const struct finding *finding = &flow->findings[index];
    struct frame_state state = finding->state;
    frame_state_step(&state, instruction);
    check_step(flow, instruction, finding, &state);
    if (instruction->flow == FLOW_CALL) {
        check_call(flow, finding);
        vector_push(&flow->pending_calls, index);
        return;
    }
    if (instruction->flow == FLOW_RETURN)
        leave_function(flow, &state, finding->last_call);
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
        go_to(flow, code_listing_find(flow->listing, instruction->target), &state,
              finding->last_call);
    if (instruction_goes_on(instruction))
        go_to(flow, index + 1, &state, finding->last_call);
}

static void follow_return(struct flow *flow, u32 call)
{
    u32 next = code_listing_skip_padding(flow->listing, call + 1);
    if (flow->findings[call].blamed || next == NO_LINE ||
        flow->listing->lines.items[call].never_returns)
        return;
    struct frame_state state = flow->findings[call].state;
    frame_state_step(&state, instruction_of(flow, call));
    // The call may never return, so running straight into known code proves nothing. The helpers
    // of assembly do return.
    if (flow->findings[next].progress != SETTLED || (flow->expects_assembly && next == call + 1))
        go_to(flow, call + 1, &state, call);
}

// Only a function's start makes a frame and then calls with an aligned stack, or enters a switch.
static bool looks_like_prologue(const struct flow *flow)
{
    if (!flow->trusts_prologues ||
        frame_state_depth(&flow->findings[flow->reached.items[0]].state) != 8)
        return false;
    bool has_frame = false;
    for (size_t i = 0; i < flow->reached.count; i++) {
        s32 depth = frame_state_depth(&flow->findings[flow->reached.items[i]].state);
        enum instruction_flow kind = instruction_of(flow, flow->reached.items[i])->flow;
        has_frame |= depth > 8;
        if (kind == FLOW_CALL)
            return depth % 16 == 0;
        if (kind == FLOW_COMPUTED_JUMP && has_frame)
            return true;
    }
    return false;
}

// A callback that only passes the call on through another pointer, as in musl's qsort.
static bool looks_like_forwarder(const struct flow *flow)
{
    if (!flow->trusts_prologues ||
        !flow->listing->lines.items[flow->reached.items[0]].is_pointed_to)
        return false;
    for (size_t i = 0; i < flow->reached.count; i++) {
        if (frame_state_depth(&flow->findings[flow->reached.items[i]].state) != 8)
            return false;
    }
    return instruction_of(flow, vector_last(&flow->reached))->flow == FLOW_COMPUTED_JUMP;
}

// SIMD kernels call their helpers with the stack as it is, and chain their passes by computed
// jumps. One may be a mere stub around its helpers.
static bool looks_like_assembly(const struct flow *flow)
{
    size_t vector_count = 0, count = flow->reached.count;
    bool jumps_on = false;
    for (size_t i = 0; i < flow->reached.count; i++) {
        const struct instruction *instruction = instruction_of(flow, flow->reached.items[i]);
        vector_count += instruction->is_vector;
        jumps_on |= instruction->flow == FLOW_COMPUTED_JUMP;
        if (instruction->flow != FLOW_CALL)
            continue;
        if (!instruction->target)
            return false;
        u64 callee = code_listing_find(flow->listing, instruction->target);
        u64 end = min_u64(callee + CALLEE_LINES_SEEN, flow->listing->lines.count);
        for (; callee < end; callee++, count++)
            vector_count += instruction_of(flow, (u32)callee)->is_vector;
    }
    // A computed jump proves nothing about the frame, so the start must be a function's.
    u32 first = flow->reached.items[0];
    bool starts_function = frame_state_depth(&flow->findings[first].state) == CALL_PUSH_SIZE &&
                           instruction_of(flow, first)->elf_addr % FUNCTION_ALIGNMENT == 0 &&
                           !flow->listing->lines.items[first].is_label;
    return vector_count >= VECTOR_LINES_MIN && 2 * vector_count >= count &&
           (flow->borne_out || (jumps_on && starts_function));
}

static bool is_sound(const struct flow *flow)
{
    if (flow->contradicted || !flow->is_guess)
        return !flow->contradicted;
    if (flow->expects_assembly)
        return looks_like_assembly(flow);
    return flow->borne_out || looks_like_prologue(flow) || looks_like_forwarder(flow);
}

static void attempt(struct flow *flow, u32 first, const struct frame_state *state)
{
    flow->borne_out = flow->contradicted = flow->inherits_frame = false;
    flow->reached.count = flow->pending.count = flow->pending_calls.count = 0;
    reach(flow, first, state, NO_LINE);
    for (size_t calls_done = 0; !flow->contradicted;) {
        if (--flow->steps_left < 0)
            contradict(flow, NO_LINE);
        else if (flow->pending.count)
            follow_line(flow, flow->pending.items[--flow->pending.count]);
        else if (calls_done < flow->pending_calls.count)
            follow_return(flow, flow->pending_calls.items[calls_done++]);
        else
            break;
    }
}

static void conclude(struct flow *flow, enum progress progress)
{
    for (size_t i = 0; i < flow->reached.count; i++) {
        u32 index = flow->reached.items[i];
        flow->findings[index].progress = progress;
        if (progress == SETTLED && instruction_of(flow, index)->flow == FLOW_COMPUTED_JUMP)
            vector_push(&flow->computed_jumps, index);
    }
}

// Settles all that `first` leads to, or nothing.
static bool follow(struct flow *flow, u32 first, struct frame_state state, bool is_guess)
{
    flow->is_guess = is_guess;
    flow->blamed_calls.count = 0;
    for (int retries = 0;; retries++) {
        attempt(flow, first, &state);
        if (!flow->contradicted || flow->blamed_call == NO_LINE || retries == RETRIES_MAX)
            break;
        conclude(flow, UNREACHED);
        flow->findings[flow->blamed_call].blamed = true;
        vector_push(&flow->blamed_calls, flow->blamed_call);
    }
    bool sound = is_sound(flow);
    conclude(flow, sound ? SETTLED : UNREACHED);
    for (size_t i = 0; i < flow->blamed_calls.count; i++)
        flow->findings[flow->blamed_calls.items[i]].blamed = false;
    return sound;
}

// The settled computed jumps nearest to the line, nearest first: one may be its switch.
static size_t find_lenders(struct flow *flow, u32 index, u32 lenders[LENDERS_MAX])
{
    u32 distances[LENDERS_MAX];
    size_t count = 0;
    flow->steps_left -= (s64)flow->computed_jumps.count / 16;
    for (size_t i = 0; i < flow->computed_jumps.count; i++) {
        u32 jump = flow->computed_jumps.items[i];
        u32 distance = jump < index ? index - jump : jump - index;
        if (distance > LENDER_DISTANCE_MAX ||
            (count == LENDERS_MAX && distance >= distances[count - 1]))
            continue;
        size_t place = count < LENDERS_MAX ? count++ : count - 1;
        for (; place && distances[place - 1] > distance; place--) {
            distances[place] = distances[place - 1];
            lenders[place] = lenders[place - 1];
        }
        distances[place] = distance;
        lenders[place] = jump;
    }
    return count;
}

static void guess(struct flow *flow, u32 index)
{
    if (follow(flow, index, frame_state_at_entry(), true))
        return;
    // Some functions, like error, return from some calls and not from others.
    if (index && flow->listing->lines.items[index - 1].never_returns &&
        flow->findings[index - 1].progress == SETTLED) {
        struct frame_state state = flow->findings[index - 1].state;
        frame_state_step(&state, instruction_of(flow, index - 1));
        if (follow(flow, index, state, true))
            return;
    }
    u32 lenders[LENDERS_MAX];
    size_t count = find_lenders(flow, index, lenders);
    for (size_t i = 0; i < count; i++) {
        if (follow(flow, index, flow->findings[lenders[i]].state, true))
            return;
    }
}

static void follow_all(struct flow *flow)
{
    const struct code_listing *listing = flow->listing;
    for (u32 i = 0; i < listing->lines.count; i++) {
        if (listing->lines.items[i].starts_function &&
            !follow(flow, i, frame_state_at_entry(), false) && flow->inherits_frame)
            follow(flow, i, frame_state_in_frame(), false);
    }
    // A piece may be borne out only by one that comes after it.
    size_t vector_count = 0;
    for (u32 i = 0; flow->trusts_prologues && i < listing->lines.count; i++)
        vector_count += instruction_of(flow, i)->is_vector;
    for (int pass = 0; pass < (vector_count < VECTOR_LINES_MIN ? 2 : 5); pass++) {
        flow->expects_assembly = pass == 2 || pass == 3;
        for (u32 i = 0; i < listing->lines.count && flow->steps_left > 0; i++) {
            const struct instruction *instruction = instruction_of(flow, i);
            if (flow->findings[i].progress == UNREACHED && instruction->flow != FLOW_TRAP &&
                instruction->effect != EFFECT_PADDING && code_listing_may_start(listing, i))
                guess(flow, i);
        }
    }
}

static struct unwind_rule rule_of(const struct flow *flow, u32 index)
{
    if (flow->findings[index].progress != SETTLED)
        return unwind_rule_of_kind(RULE_NONE);
    // A call's rule is used while the callee runs, and so must do without the scratch registers.
    struct frame_state state = flow->findings[index].state;
    if (instruction_of(flow, index)->flow == FLOW_CALL)
        frame_state_step(&state, instruction_of(flow, index));
    return frame_state_rule(&state);
}

void inference_rows(const struct code_segment *context, const u64_vector *functions,
                    struct code_range wanted, struct unwind_rule otherwise, unwind_rows *out)
{
    scoped(code_listing_free) struct code_listing listing =
        code_listing_new(context->bytes, context->elf_addr, functions);
    struct flow flow = {
        .listing = &listing,
        .findings = alloc_zeroed(listing.lines.count + 1, sizeof(struct finding)),
        .trusts_prologues = otherwise.kind == RULE_NONE, // The weakest evidence, and a last resort.
        .steps_left = (s64)listing.lines.count * STEPS_PER_LINE,
    };
    follow_all(&flow);
    for (u32 i = 0; i < listing.lines.count; i++) {
        const struct instruction *instruction = instruction_of(&flow, i);
        if (instruction->elf_addr + instruction->size <= wanted.start ||
            instruction->elf_addr >= wanted.end)
            continue;
        struct unwind_rule rule = rule_of(&flow, i);
        unwind_rows_add(out, max_u64(instruction->elf_addr, wanted.start),
                        rule.kind ? rule : otherwise);
    }
    free(flow.findings);
    vector_free(&flow.computed_jumps);
    vector_free(&flow.reached);
    vector_free(&flow.pending);
    vector_free(&flow.pending_calls);
    vector_free(&flow.blamed_calls);
}
