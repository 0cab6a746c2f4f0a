#include "arch/aarch64/infer_flow.h"

#include "arch/aarch64/frame_state.h"
#include "arch/inference.h"
#include "base/alloc.h"

enum {
    ROUNDS_MAX = 8,
    STEPS_PER_LINE = 16,
    VENEER_LINES = 3,
    VENEER_REGISTER = 16,
    AMOUNT_LINES = 24
};

enum progress { UNREACHED, TENTATIVE, SETTLED, REFUTED };

struct line {
    struct frame_state state;
    u32 word;
    s32 amount;
    u32 target; // The line that it jumps to, or NO_LINE.
    // The lines that jump here are a list.
    u32 first_jumper, next_jumper;
    u8 flow;     // enum instruction_flow
    u8 progress; // enum progress
    bool starts_function;
    bool leaves; // It returns, or makes a tail call.
};

struct flow {
    struct line *lines;
    u32 count;
    bool is_builtin;
    s64 steps_left;

    // One attempt to settle what a line leads to.
    u32_vector reached;
    bool contradicted;
};

static u32 line_at(const struct flow *flow, const struct code_segment *code, u64 elf_addr)
{
    u64 offset = elf_addr - code->elf_addr;
    return offset / A64_BYTES < flow->count ? (u32)(offset / A64_BYTES) : NO_LINE;
}

// The linker's way to a function that is out of reach.
static bool ends_veneer(const struct flow *flow, u32 index)
{
    for (u32 back = 1; back <= VENEER_LINES && back <= index; back++) {
        u32 word = flow->lines[index - back].word;
        if (a64_is_adrp(word) && a64_rd(word) == VENEER_REGISTER)
            return true;
    }
    return false;
}

// The size of a large frame is put in a register, a few lines ahead.
static s32 amount_at(const struct flow *flow, u32 index)
{
    u32 number = flow->lines[index].word >> 16 & 31;
    for (u32 back = 1; back <= AMOUNT_LINES && back <= index; back++) {
        u32 word = flow->lines[index - back].word;
        struct instruction instruction = word_decode(word, 0);
        if ((word & 0xffe0001f) == (0xd2800000 | number)) // mov REGISTER, #AMOUNT
            return (u16)(word >> 5);
        if (instruction.flow != FLOW_NEXT || instruction.overwritten >> number & 1)
            break;
    }
    return 0;
}

static void read_lines(struct flow *flow, const struct flow_request *request)
{
    const struct code_segment *code = request->code;
    struct line *lines = flow->lines;
    for (size_t i = 0; i < request->functions->count; i++) {
        u32 start = line_at(flow, code, request->functions->items[i]);
        if (start != NO_LINE)
            lines[start].starts_function = true;
    }
    for (u32 i = 0; i < flow->count; i++) {
        u32 word = lines[i].word = word_at(code->bytes, (u64)i * A64_BYTES);
        struct instruction instruction = word_decode(word, code->elf_addr + (u64)i * A64_BYTES);
        u32 target = line_at(flow, code, instruction.target);
        bool jumps = instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH;
        lines[i].flow = instruction.flow;
        lines[i].amount = word_moves_sp_by_register(word) ? amount_at(flow, i) : 0;
        lines[i].target = jumps ? target : NO_LINE;
        lines[i].first_jumper = NO_LINE;
        lines[i].leaves =
            a64_is_ret(word) || (a64_is_br(word) && (flow->is_builtin || ends_veneer(flow, i)));
        if (a64_is_bl(word) && target != NO_LINE && !flow->is_builtin)
            lines[target].starts_function = true;
    }
    for (u32 i = 0; i < flow->count; i++) {
        if (lines[i].target == NO_LINE)
            continue;
        struct line *target = &lines[lines[i].target];
        if (target->starts_function) {
            lines[i].leaves = true;
            lines[i].target = NO_LINE;
        } else {
            lines[i].next_jumper = target->first_jumper;
            target->first_jumper = i;
        }
    }
}

static void reach(struct flow *flow, u32 index, struct frame_state state)
{
    struct line *line = &flow->lines[index];
    if (flow->is_builtin && state.link == IN_REGISTER && state.fp == IN_REGISTER &&
        !a64_stores_record(line->word))
        state = frame_state_outside();
    if (line->progress == UNREACHED) {
        line->state = state;
        line->progress = TENTATIVE;
        vector_push(&flow->reached, index);
    } else if (line->progress != REFUTED && !frame_state_agrees(&line->state, &state)) {
        flow->contradicted = true;
    }
    struct frame_state outside = frame_state_outside();
    if ((line->leaves || line->starts_function) && !frame_state_agrees(&state, &outside))
        flow->contradicted = true;
}

// A builtin without a frame may do as it likes to the stack pointer.
static bool is_free_move(const struct flow *flow, const struct frame_state *state, u32 word)
{
    return flow->is_builtin && state->link == IN_REGISTER && state->fp == IN_REGISTER &&
           word_decode(word, 0).overwritten == 1U << REGISTER_SP && a64_rd(word) == A64_SP &&
           (word >> 25 & 5) != 4;
}

static void reach_back(struct flow *flow, u32 index, struct frame_state state)
{
    u32 word = flow->lines[index].word;
    if (is_free_move(flow, &state, word) ||
        frame_state_backward(&state, word, flow->lines[index].amount))
        reach(flow, index, state);
}

static bool runs_on(const struct flow *flow, u32 index)
{
    const struct line *line = &flow->lines[index];
    return line->flow <= FLOW_BRANCH && index + 1 < flow->count && !line[1].starts_function;
}

static void spread(struct flow *flow, u32 index)
{
    const struct line *line = &flow->lines[index];
    if (index && runs_on(flow, index - 1))
        reach_back(flow, index - 1, line->state);
    for (u32 from = line->first_jumper; from != NO_LINE; from = flow->lines[from].next_jumper)
        reach(flow, from, line->state);
    if (line->target != NO_LINE)
        reach(flow, line->target, line->state);
    struct frame_state after = line->state;
    if (runs_on(flow, index) && (is_free_move(flow, &after, line->word) ||
                                 frame_state_forward(&after, line->word, line->amount)))
        reach(flow, index + 1, after);
    else if (runs_on(flow, index) &&
             (a64_pushes_record(line->word) || a64_stores_record(line->word)))
        flow->contradicted = true;
}

// Leaves all that the line leads to without a call as TENTATIVE. False if it is not to be tried.
static bool explore(struct flow *flow, u32 index, struct frame_state state)
{
    if (flow->lines[index].progress != UNREACHED || flow->steps_left < 0)
        return false;
    flow->reached.count = 0;
    flow->contradicted = false;
    reach(flow, index, state);
    for (size_t i = 0; i < flow->reached.count; i++)
        spread(flow, flow->reached.items[i]);
    flow->steps_left -= (s64)flow->reached.count;
    return true;
}

// Whether the code from here can be read as the start of a function, which saves its link register
// or makes a tail call.
static bool could_start_function(struct flow *flow, u32 index)
{
    if (!explore(flow, index, frame_state_outside()))
        return false;
    bool has_sign = false;
    for (size_t i = 0; i < flow->reached.count; i++) {
        struct line *line = &flow->lines[flow->reached.items[i]];
        line->progress = UNREACHED;
        flow->contradicted |= line->flow == FLOW_CALL && line->state.link == IN_REGISTER;
        has_sign |= line->state.link != IN_REGISTER ||
                    (line->flow == FLOW_JUMP && line->target == NO_LINE) ||
                    (a64_is_br(line->word) && a64_rn(line->word) == VENEER_REGISTER);
    }
    return has_sign && !flow->contradicted;
}

// Settles all that the line leads to without a call, or else leaves it as `on_failure`.
static bool settle(struct flow *flow, u32 index, struct frame_state state, enum progress on_failure)
{
    if (!explore(flow, index, state))
        return false;
    for (size_t i = 0; i < flow->reached.count; i++)
        flow->lines[flow->reached.items[i]].progress = flow->contradicted ? on_failure : SETTLED;
    return !flow->contradicted;
}

// A call leaves the frame as it is. True if that has settled more.
static bool cross_call(struct flow *flow, u32 call, bool forward)
{
    const struct line *known = &flow->lines[call + !forward];
    return flow->lines[call].flow == FLOW_CALL && !flow->lines[call + 1].starts_function &&
           !a64_is_landing_pad(flow->lines[call + 1].word) && known->progress == SETTLED &&
           known->state.link != IN_REGISTER &&
           (!forward || flow->is_builtin || !could_start_function(flow, call + 1)) &&
           settle(flow, call + forward, known->state, UNREACHED);
}

static void settle_all(struct flow *flow)
{
    // A builtin may take down its caller's frame on one path only. Both views of it are true.
    enum progress on_failure = flow->is_builtin ? SETTLED : REFUTED;
    for (u32 i = 0; i < flow->count; i++) {
        if (flow->lines[i].leaves)
            settle(flow, i, frame_state_outside(), on_failure);
    }
    for (u32 i = 0; i < flow->count; i++) {
        const struct line *line = &flow->lines[i];
        if (line->starts_function || (flow->is_builtin && a64_pushes_record(line->word)))
            settle(flow, i, frame_state_outside(), on_failure);
    }
    bool has_grown = flow->count > 1;
    for (u32 round = 0; has_grown && round < ROUNDS_MAX; round++) {
        has_grown = false;
        for (u32 i = 0; i + 1 < flow->count; i++)
            has_grown |= cross_call(flow, i, true);
        for (u32 i = flow->count - 1; i--;)
            has_grown |= cross_call(flow, i, false);
    }
}

void infer_flow_rows(const struct flow_request *request, unwind_rows *out)
{
    const struct code_segment *code = request->code;
    u32 count = (u32)min_u64(code->bytes.size / A64_BYTES, NO_LINE - 1);
    struct flow flow = {
        .lines = alloc_zeroed(count + 1, sizeof(struct line)),
        .count = count,
        .is_builtin = request->is_builtin,
        .steps_left = (s64)count * STEPS_PER_LINE,
    };
    read_lines(&flow, request);
    settle_all(&flow);
    for (u32 i = 0; i < count; i++) {
        u64 elf_addr = code->elf_addr + (u64)i * A64_BYTES;
        if (elf_addr + A64_BYTES <= request->wanted.start || elf_addr >= request->wanted.end)
            continue;
        struct unwind_rule rule = flow.lines[i].progress == SETTLED
                                      ? frame_state_rule(&flow.lines[i].state)
                                      : unwind_rule_of_kind(RULE_NONE);
        unwind_rows_add(out, max_u64(elf_addr, request->wanted.start), rule);
    }
    free(flow.lines);
    vector_free(&flow.reached);
}

// A frame pointer does not tell where its frame ends, and so is no way out of unknown code.
void inference_rows(const struct code_segment *context, const u64_vector *functions,
                    struct code_range wanted, struct unwind_rule otherwise, unwind_rows *out)
{
    u64 first = context->elf_addr + -context->elf_addr % A64_BYTES;
    struct code_segment aligned = { first, code_bytes_at(context, first) };
    infer_flow_rows(
        &(struct flow_request){ .code = &aligned, .functions = functions, .wanted = wanted }, out);
}
