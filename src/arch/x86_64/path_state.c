#include "arch/x86_64/path_state.h"

#include "arch/step.h"

enum { OFFSET_LIMIT = 1 << 28 };

static const struct path_value unknown = { .base = NO_REGISTER };

void path_state_init(struct path_state *state)
{
    *state = (struct path_state){ .call_sp = unknown };
    for (u32 number = 0; number < REGISTER_COUNT; number++)
        state->registers[number].base = (u16)number;
}

static struct path_value plus(struct path_value value, s64 addend)
{
    s64 sum = value.offsets[value.loads] + addend;
    if (value.base == NO_REGISTER || sum < -OFFSET_LIMIT || sum > OFFSET_LIMIT)
        return unknown;
    value.offsets[value.loads] = (s32)sum;
    return value;
}

bool path_value_distance(struct path_value a, struct path_value b, s64 *out)
{
    if (a.base == NO_REGISTER || a.base != b.base || a.loads != b.loads)
        return false;
    for (u32 i = 0; i < a.loads; i++) {
        if (a.offsets[i] != b.offsets[i])
            return false;
    }
    *out = (s64)a.offsets[a.loads] - b.offsets[a.loads];
    return true;
}

static bool is_same(struct path_value a, struct path_value b)
{
    s64 distance;
    return path_value_distance(a, b, &distance) && !distance;
}

bool path_state_is_unchanged(const struct path_state *state, u8 number)
{
    return is_same(state->registers[number], (struct path_value){ .base = number });
}

// What is in memory at the start of the path.
static struct path_value first_content(struct path_value address)
{
    if (address.base >= NO_REGISTER || address.loads == PATH_LOAD_LIMIT)
        return unknown;
    address.loads++;
    return address;
}

static struct path_value load(const struct path_state *state, struct path_value address)
{
    for (u32 i = 0; i < state->store_count; i++) {
        if (is_same(state->stores[i].address, address))
            return state->stores[i].value;
    }
    bool is_below_sp = address.base == REGISTER_SP && !address.loads && address.offsets[0] < 0;
    return is_below_sp ? unknown : first_content(address);
}

static void forget_slot(struct path_state *state, struct path_value address)
{
    for (u32 i = state->store_count; i--;) {
        if (is_same(state->stores[i].address, address))
            state->stores[i] = state->stores[--state->store_count];
    }
}

static enum path_step store(struct path_state *state, struct path_value address,
                            struct path_value value)
{
    forget_slot(state, address);
    if (address.base == NO_REGISTER)
        return PATH_PLAIN;
    // The oldest ones are those of the prologue, which matter most.
    if (state->store_count == PATH_STORE_LIMIT)
        return address.base == REGISTER_SP && address.offsets[0] >= 0 ? PATH_LOST : PATH_STORED;
    state->stores[state->store_count].address = address;
    state->stores[state->store_count++].value = value;
    return PATH_STORED;
}

// Of all that code spills, only these can come to matter to a rule.
static bool is_worth_keeping(struct path_value value)
{
    struct path_value top = { .base = REGISTER_SP, .loads = 1 }; // A return address, once popped.
    return value.loads ? is_same(value, top)
                       : (value.base == REGISTER_SP ||
                          ((value.base == REGISTER_FP || value.base == REGISTER_BASE) &&
                           !value.offsets[0]));
}

static void forget_new_sp(struct path_value *value)
{
    if (value->base == BASE_NEW_SP)
        *value = unknown;
}

static void renew_sp(struct path_state *state)
{
    for (u32 number = 0; number < REGISTER_COUNT; number++)
        forget_new_sp(&state->registers[number]);
    for (u32 i = state->store_count; i--;) {
        forget_new_sp(&state->stores[i].value);
        if (state->stores[i].address.base == BASE_NEW_SP)
            state->stores[i] = state->stores[--state->store_count];
    }
    forget_new_sp(&state->call_sp);
    state->registers[REGISTER_SP] = (struct path_value){ .base = BASE_NEW_SP };
}

static void pop(struct path_state *state, u8 number)
{
    struct path_value *sp = &state->registers[REGISTER_SP];
    struct path_value value = load(state, *sp);
    forget_slot(state, *sp);
    *sp = plus(*sp, sizeof(u64));
    if (number != NO_REGISTER)
        state->registers[number] = value;
}

static void overwrite(struct path_state *state, u32 numbers)
{
    for (; numbers; numbers &= numbers - 1)
        state->registers[__builtin_ctz(numbers)] = unknown;
}

static enum path_step apply(struct path_state *state, const struct instruction *instruction)
{
    struct path_value *registers = state->registers;
    u8 operand = instruction->operand;
    struct path_value value = operand == NO_REGISTER ? unknown : registers[operand];
    struct path_value address =
        plus(registers[instruction->base % REGISTER_COUNT], instruction->offset);
    switch (instruction->effect) {
    case EFFECT_PUSH:
        registers[REGISTER_SP] = plus(registers[REGISTER_SP], -(s64)sizeof(u64));
        return store(state, registers[REGISTER_SP], value);
    case EFFECT_POP:
        pop(state, operand);
        break;
    case EFFECT_COPY:
        registers[operand] = address;
        break;
    case EFFECT_LOAD:
        registers[operand] = load(state, address);
        break;
    case EFFECT_STORE:
        if (is_worth_keeping(value))
            return store(state, address, value);
        forget_slot(state, address);
        break;
    case EFFECT_LEAVE:
        registers[REGISTER_SP] = registers[REGISTER_FP];
        pop(state, REGISTER_FP);
        break;
    default:
        overwrite(state, instruction->overwritten);
        break;
    }
    return PATH_PLAIN;
}

static void track_constants(u64 *constants, const struct instruction *instruction)
{
    u64 value = instruction->effect == EFFECT_CONSTANT ? instruction->target : 0;
    if (instruction->effect == EFFECT_COPY && constants[instruction->base])
        value = constants[instruction->base] + (u64)(s64)instruction->offset;
    u32 lost = instruction->flow == FLOW_CALL ? SCRATCH_REGISTERS : instruction->overwritten;
    for (; lost; lost &= lost - 1)
        constants[__builtin_ctz(lost)] = 0;
    if (value)
        constants[instruction->operand] = value;
}

enum path_step path_state_step(struct path_state *state, const struct instruction *instruction)
{
    track_constants(state->constants, instruction);
    if (instruction->flow == FLOW_CALL) {
        state->call_sp = state->registers[REGISTER_SP];
        overwrite(state, SCRATCH_REGISTERS);
        return PATH_PLAIN;
    }
    enum path_step step = apply(state, instruction);
    if (state->registers[REGISTER_SP].base == NO_REGISTER)
        renew_sp(state);
    return step;
}

// False unless the value is the content of a slot.
static bool slot_of(struct path_value value, struct path_value *slot)
{
    if (!value.loads || value.offsets[value.loads])
        return false;
    *slot = value;
    slot->loads--;
    return true;
}

static bool find_slot_offset(struct path_value value, struct path_value cfa, s16 *out)
{
    struct path_value slot;
    s64 offset;
    if (!slot_of(value, &slot) || !path_value_distance(slot, cfa, &offset) || offset != (s16)offset)
        return false;
    *out = (s16)offset;
    return true;
}

static bool set_cfa(struct unwind_rule *rule, struct path_value cfa)
{
    if (cfa.base >= NO_REGISTER || cfa.loads > 1 || cfa.offsets[1] != (s16)cfa.offsets[1])
        return false;
    rule->kind = cfa.loads ? RULE_DEREF : RULE_OFFSET;
    rule->cfa_register = (u8)cfa.base;
    rule->cfa_offset = cfa.offsets[0];
    rule->cfa_addend = (s16)cfa.offsets[1];
    return true;
}

bool path_state_exit(const struct path_state *state, u32 popped, struct frame_exit *out)
{
    const struct path_value *registers = state->registers;
    struct path_value target = load(state, registers[REGISTER_SP]), slot;
    struct path_value cfa = plus(registers[REGISTER_SP], CALL_PUSH_SIZE + (s64)popped);
    struct unwind_rule *rule = &out->rule;
    *out = (struct frame_exit){ .is_sure = true };
    if (slot_of(target, &slot)) {
        // A function that does not return runs on into the next, whose frame begins right there.
        out->is_sure = !is_same(slot, state->call_sp);
        out->moves_sp = !find_slot_offset(target, cfa, &rule->return_offset);
        if (out->moves_sp) {
            cfa = plus(slot, CALL_PUSH_SIZE);
            rule->return_offset = -CALL_PUSH_SIZE;
        }
    } else if (target.base < NO_REGISTER && !target.loads && !target.offsets[0]) {
        rule->flags = RULE_RETURN_IN_REGISTER;
        rule->return_offset = (s16)target.base;
        out->moves_sp = cfa.base == BASE_NEW_SP;
        if (out->moves_sp)
            cfa = (struct path_value){ .base = REGISTER_SP };
    } else {
        return false;
    }
    if (!path_state_is_unchanged(state, REGISTER_FP))
        rule->flags |= find_slot_offset(registers[REGISTER_FP], cfa, &rule->fp_offset)
                           ? RULE_FP_SAVED
                           : RULE_FP_LOST;
    if (!path_state_is_unchanged(state, REGISTER_BASE))
        rule->flags |= find_slot_offset(registers[REGISTER_BASE], cfa, &rule->base_offset)
                           ? RULE_BASE_SAVED
                           : RULE_BASE_LOST;
    // A subroutine that shares its caller's frame, and keeps its return address there.
    if (is_same(cfa, (struct path_value){ .base = REGISTER_SP }) && rule->return_offset >= 0)
        rule->flags |= RULE_OTHER_STACK;
    return set_cfa(rule, cfa);
}
