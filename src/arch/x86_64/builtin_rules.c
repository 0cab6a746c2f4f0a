#include "arch/builtin_rules.h"

#include <Zydis/Zydis.h>

#include "arch/step.h"

enum { PASS_LIMIT = 12, DEPTH_LIMIT = 4096, TABLE_JUMP_LENGTH = 4 };
enum { ENCODED_SP = 4, ENCODED_FP = 5 };

// What an instruction does, as far as that matters to the return address.
enum action {
    DO_NOTHING,
    DO_CALL,
    DO_TRAP,
    DO_JUMP, // To `operand`, like the next.
    DO_BRANCH,
    DO_LEAVE,      // A return, or a jump to another function.
    DO_TABLE_JUMP, // That of a switch.
    DO_PUSH,       // Of `reg`. If that is NO_REGISTER, of what a DO_LOAD would get.
    DO_POP,
    DO_ADD_TO_SP, // `operand`
    DO_SET_SP,
    DO_STORE, // Of `reg`, at sp + `operand`.
    DO_LOAD,  // Of `reg`, from sp + `operand`, or from elsewhere if that is negative.
    DO_MOVE,  // From the register `operand` to `reg`.
    DO_LINK_FRAME,
    DO_UNLINK_FRAME,
    DO_TAKE_ADDRESS, // Of something in the code.
};

// Where the return address is before an instruction.
enum place { PLACE_OPEN, PLACE_IN_FRAME, PLACE_ON_STACK, PLACE_IN_REGISTER, PLACE_UNKNOWN };

struct state {
    u16 place;
    u16 where; // The distance from sp, or the register as it is encoded.
};

struct step {
    u32 offset;
    s32 operand; // A jump's becomes the index of its target, or -1.
    struct state state;
    u8 action;
    u8 reg;
};

typedef vector(struct step) steps;

static void set(struct step *step, enum action action, u32 reg, s64 operand)
{
    step->action = action;
    step->reg = (u8)reg;
    step->operand = (s32)operand;
}

static bool is_stack_slot(const ZydisDecodedInstruction *in)
{
    return in->raw.modrm.mod != 3 && in->raw.modrm.rm == ENCODED_SP && !in->raw.rex.B &&
           in->raw.sib.base == ENCODED_SP && in->raw.sib.index == ENCODED_SP && !in->raw.rex.X;
}

// For mov and lea of whole registers.
static void classify_move(const ZydisDecodedInstruction *in, struct step *step)
{
    u32 reg = in->raw.modrm.reg | in->raw.rex.R << 3, rm = in->raw.modrm.rm | in->raw.rex.B << 3;
    bool is_store = in->opcode == 0x89, is_lea = in->opcode == 0x8d;
    if (in->raw.modrm.mod == 3) {
        u32 to = is_store ? rm : reg, from = is_store ? reg : rm;
        if (to == ENCODED_FP)
            step->action = from == ENCODED_SP ? DO_LINK_FRAME : DO_UNLINK_FRAME;
        else if (to == ENCODED_SP)
            step->action = from == ENCODED_FP ? DO_UNLINK_FRAME : DO_SET_SP;
        else
            set(step, DO_MOVE, to, from);
        return;
    }
    bool is_slot = is_stack_slot(in);
    s64 offset = in->raw.disp.value;
    if (is_store)
        set(step, is_slot ? DO_STORE : DO_NOTHING, reg, offset);
    else if (reg == ENCODED_FP)
        step->action = DO_UNLINK_FRAME;
    else if (reg == ENCODED_SP)
        set(step, is_lea && is_slot ? DO_ADD_TO_SP : DO_SET_SP, 0, offset);
    else if (is_lea && !in->raw.modrm.mod && in->raw.modrm.rm == 5)
        step->action = DO_TAKE_ADDRESS;
    else
        set(step, DO_LOAD, reg, is_slot && !is_lea ? offset : -1);
}

static void classify_arithmetic(const ZydisDecodedInstruction *in, struct step *step)
{
    bool rm_is_sp = in->raw.modrm.mod == 3 && in->raw.modrm.rm == ENCODED_SP && !in->raw.rex.B;
    bool reg_is_sp = in->raw.modrm.reg == ENCODED_SP && !in->raw.rex.R;
    bool has_constant = in->opcode >= 0x80;
    if (!(has_constant || !(in->opcode & 2) ? rm_is_sp : reg_is_sp))
        return;
    s64 constant = in->raw.imm[0].value.s;
    if (has_constant && in->mnemonic != ZYDIS_MNEMONIC_AND)
        set(step, DO_ADD_TO_SP, 0, in->mnemonic == ZYDIS_MNEMONIC_ADD ? constant : -constant);
    else
        step->action = DO_SET_SP;
}

static void classify(const ZydisDecodedInstruction *in, struct step *step)
{
    s64 target = (s64)step->offset + in->length + in->raw.imm[0].value.s;
    bool is_plain = in->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    u32 reg = (in->opcode & 0xf0) == 0x50 ? (in->opcode & 7U) | in->raw.rex.B << 3 : NO_REGISTER;
    switch (in->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        step->action = DO_CALL;
        break;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
        step->action = DO_TRAP;
        break;
    case ZYDIS_MNEMONIC_RET:
        step->action = DO_LEAVE;
        break;
    case ZYDIS_MNEMONIC_JMP:
        set(step, in->raw.imm[0].is_relative ? DO_JUMP : DO_LEAVE, 0, target);
        break;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        set(step, DO_PUSH, reg, in->opcode == 0xff && is_stack_slot(in) ? in->raw.disp.value : -1);
        break;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        set(step, reg == ENCODED_FP ? DO_UNLINK_FRAME : DO_POP, reg, 0);
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        step->action = DO_UNLINK_FRAME;
        break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_AND:
        if (in->raw.rex.W)
            classify_arithmetic(in, step);
        break;
    default:
        if (is_plain && in->raw.rex.W &&
            (in->opcode == 0x89 || in->opcode == 0x8b || in->opcode == 0x8d))
            classify_move(in, step);
        else if (in->raw.imm[0].is_relative)
            set(step, DO_BRANCH, 0, target);
    }
}

static bool follows_table_address(const steps *list)
{
    for (size_t back = 1; back <= TABLE_JUMP_LENGTH && back <= list->count; back++) {
        u8 action = list->items[list->count - back].action;
        if (action != DO_NOTHING && action != DO_LOAD)
            return action == DO_TAKE_ADDRESS;
    }
    return false;
}

static void decode(struct bytes code, steps *out)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, true);
    for (u32 offset = 0; offset < code.size;) {
        ZydisDecodedInstruction in;
        struct step step = { .offset = offset, .action = DO_NOTHING };
        if (code.data[offset] != 0xcc &&
            ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data + offset,
                                                       code.size - offset, &in))) {
            classify(&in, &step);
            offset += in.length;
        } else {
            step.action = DO_TRAP;
            offset++;
        }
        if (step.action == DO_LEAVE && in.opcode == 0xff && follows_table_address(out))
            step.action = DO_TABLE_JUMP;
        if (step.action != DO_TRAP || !out->count || vector_last(out).action != DO_TRAP)
            vector_push(out, step);
    }
    vector_push(out, (struct step){ .offset = (u32)code.size, .action = DO_TRAP });
}

static int compare_offset(const void *offset, const void *step)
{
    return compare_u64(*(const u32 *)offset, ((const struct step *)step)->offset);
}

static void link_jumps(steps *list)
{
    for (struct step *step = list->items; step < list->items + list->count; step++) {
        if (step->action != DO_JUMP && step->action != DO_BRANCH)
            continue;
        const struct step *target =
            bsearch(&step->operand, list->items, list->count, sizeof(*step), compare_offset);
        step->operand = target ? (s32)(target - list->items) : -1;
    }
}

static struct state on_stack(s64 distance)
{
    return distance < 0 || distance > DEPTH_LIMIT ? (struct state){ PLACE_UNKNOWN, 0 }
                                                  : (struct state){ PLACE_ON_STACK, (u16)distance };
}

static struct state in_register(u32 reg)
{
    return (struct state){ PLACE_IN_REGISTER, (u16)reg };
}

static bool is_same(struct state a, struct state b)
{
    return a.place == b.place && a.where == b.where;
}

static bool is_known(struct state state)
{
    return state.place != PLACE_OPEN && state.place != PLACE_UNKNOWN;
}

// A branch moves nothing, so either path may tell. One that takes a frame down is proof of a frame.
static struct state join(struct state a, struct state b)
{
    if (a.place == PLACE_ON_STACK && b.place == PLACE_ON_STACK && a.where != b.where)
        return on_stack(-1);
    if (a.place == PLACE_OPEN || b.place == PLACE_IN_FRAME)
        return b;
    return is_known(a) || !is_known(b) ? a : b;
}

static struct state before_on_stack(const struct step *step, struct state after)
{
    switch (step->action) {
    case DO_PUSH:
        if (after.where)
            return on_stack(after.where - 8);
        return step->reg == NO_REGISTER ? on_stack(step->operand) : in_register(step->reg);
    case DO_POP:
        return on_stack(after.where + 8);
    case DO_ADD_TO_SP:
        return on_stack((s64)after.where + step->operand);
    case DO_SET_SP:
        return on_stack(-1);
    case DO_STORE:
        return step->operand == after.where ? in_register(step->reg) : after;
    default:
        return after;
    }
}

static struct state before_in_register(const struct step *step, struct state after)
{
    if (step->reg != after.where)
        return after;
    switch (step->action) {
    case DO_POP:
        return on_stack(0);
    case DO_LOAD:
        return on_stack(step->operand);
    case DO_MOVE:
        return in_register((u32)step->operand);
    default:
        return after;
    }
}

static struct state state_before(const steps *list, const struct step *step)
{
    struct state next = step[1].state, target = { PLACE_OPEN, 0 };
    switch (step->action) {
    case DO_TRAP:
    case DO_TABLE_JUMP:
        return target;
    case DO_LEAVE:
        return on_stack(0);
    case DO_LINK_FRAME:
        return on_stack(8);
    case DO_UNLINK_FRAME:
        return (struct state){ PLACE_IN_FRAME, 0 };
    case DO_JUMP:
    case DO_BRANCH:
        target = step->operand < 0 ? target : list->items[step->operand].state;
        return step->action == DO_JUMP ? target : join(next, target);
    default:
        if (next.place == PLACE_ON_STACK)
            return before_on_stack(step, next);
        return next.place == PLACE_IN_REGISTER ? before_in_register(step, next) : next;
    }
}

static void flow_backwards(steps *list)
{
    bool has_changed = true;
    for (u32 pass = 0; pass < PASS_LIMIT && has_changed; pass++) {
        has_changed = false;
        for (size_t i = list->count - 1; i--;) {
            struct step *step = &list->items[i];
            struct state state = state_before(list, step);
            has_changed |= !is_same(state, step->state);
            step->state = state;
        }
    }
}

// Whether the instruction leaves the return address where it is, and the next one follows it.
static bool passes_state_on(const struct step *step)
{
    if (step->state.place == PLACE_IN_FRAME)
        return step->action != DO_UNLINK_FRAME && step->action != DO_JUMP &&
               step->action != DO_TABLE_JUMP && step->action != DO_TRAP && step->action != DO_LEAVE;
    return step->action == DO_NOTHING || step->action == DO_BRANCH ||
           step->action == DO_TAKE_ADDRESS ||
           (step->state.place == PLACE_ON_STACK &&
            (step->action == DO_LOAD || step->action == DO_MOVE));
}

// A builtin may return with a frame that it has built for its caller.
static void pass_on(const struct step *from, struct step *to)
{
    if (!is_known(to->state) ||
        (from->state.place == PLACE_IN_FRAME && to->action != DO_LINK_FRAME))
        to->state = from->state;
}

// Code that never returns, or goes on through a table, takes after the code that leads to it.
static void flow_forwards(steps *list)
{
    for (struct step *step = list->items; step + 1 < list->items + list->count; step++) {
        // Only a write barrier is called without a frame, and that returns.
        // The deoptimiser makes frames that return to the start of a builtin, and so into padding.
        if ((step->action == DO_CALL && !is_known(step->state)) || step->action == DO_TRAP)
            step->state = (struct state){ PLACE_IN_FRAME, 0 };
        if (step->action == DO_LINK_FRAME)
            step[1].state = (struct state){ PLACE_IN_FRAME, 0 };
        if (passes_state_on(step))
            pass_on(step, &step[1]);
        if ((step->action == DO_JUMP || step->action == DO_BRANCH) && step->operand >= 0)
            pass_on(step, &list->items[step->operand]);
    }
}

static struct unwind_rule rule_of(struct state state)
{
#define NUMBER(dwarf, name, perf, signal, encoding) [encoding] = (dwarf),
    static const u8 numbers[REGISTER_COUNT] = { EACH_REGISTER(NUMBER) };
#undef NUMBER
    switch (state.place) {
    case PLACE_IN_FRAME:
        return (struct unwind_rule){ .kind = RULE_FRAME_POINTER, .flags = RULE_JIT_FRAME };
    case PLACE_ON_STACK:
        return rule_at_offset(REGISTER_SP, state.where + CALL_PUSH_SIZE);
    case PLACE_IN_REGISTER:
        return (struct unwind_rule){
            .kind = RULE_OFFSET,
            .cfa_register = REGISTER_SP,
            .flags = RULE_RETURN_IN_REGISTER,
            .return_offset = numbers[state.where % REGISTER_COUNT],
        };
    default:
        return unwind_rule_of_kind(RULE_NONE);
    }
}

void builtin_rules_rows(const struct code_segment *code, unwind_rows *out)
{
    steps list = { 0 };
    decode((struct bytes){ code->bytes.data, min_u64(code->bytes.size, INT32_MAX) }, &list);
    link_jumps(&list);
    flow_backwards(&list);
    flow_forwards(&list);
    vector_last(&list).state = (struct state){ PLACE_UNKNOWN, 0 };
    for (size_t i = 0; i < list.count; i++) {
        const struct step *step = &list.items[i];
        if (!i || !is_same(step->state, step[-1].state))
            unwind_rows_add(out, code->elf_addr + step->offset, rule_of(step->state));
    }
    vector_free(&list);
}
