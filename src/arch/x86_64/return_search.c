// Paths are followed in order of the calls that they pass, since each call is an assumption.
#include "arch/return_search.h"

#include <string.h>

#include "arch/x86_64/path_state.h"
#include "base/map.h"
#include "base/scope.h"

enum {
    INSTRUCTION_LIMIT = 1 << 15, // Unrolled numeric kernels are long.
    PENDING_LIMIT = 256,
    PROLOGUE_REACH = 4096,
    RETURN_MAX_SIZE = 4, // A jump through a pointer, which the decoder counts too, is longer.
};

struct visit {
    u64 address;
    u32 previous; // Or NO_LINE.
    u32 overwritten;
    struct path_value sp;
};

struct path {
    u64 address;
    u32 previous;
    struct path_state state;
};

typedef vector(struct path) path_vector;

struct search {
    struct code_reader *reader;
    vector(struct visit) visits;
    struct map visited; // Address -> index in `visits`.
    path_vector pending, after_calls;
    bool sp_varies; // Two paths have met with different stack pointers.
    bool is_done;

    struct return_search *out; // NULL in a search for `goal`.
    u32 exit_visit, fp_visit;
    u64 goal;
    struct path_state at_goal;
};

static void search_free(struct search *search)
{
    vector_free(&search->visits);
    map_free(&search->visited);
    vector_free(&search->pending);
    vector_free(&search->after_calls);
}

static void postpone(path_vector *paths, const struct path *path, u64 address)
{
    if (paths->count == PENDING_LIMIT)
        return;
    vector_push(paths, *path);
    vector_last(paths).address = address;
}

// False if another path has been here.
static bool visit(struct search *search, struct path *path)
{
    struct path_value sp = path->state.registers[REGISTER_SP];
    bool added;
    u32 *index = map_insert(&search->visited, &path->address, &added);
    if (!added) {
        s64 distance = 0;
        path_value_distance(sp, search->visits.items[*index].sp, &distance);
        search->sp_varies |= distance != 0;
        return false;
    }
    *index = (u32)search->visits.count;
    vector_push(&search->visits, (struct visit){ path->address, path->previous, 0, sp });
    path->previous = *index;
    return true;
}

static void add_exit(struct search *search, const struct path *path,
                     const struct instruction *instruction, struct bytes code)
{
    struct return_search *out = search->out;
    bool returns = instruction->flow == FLOW_RETURN && instruction->size <= RETURN_MAX_SIZE;
    const u8 *end = code.data + instruction->size;
    u32 popped = returns && instruction->size >= 3 && end[-3] == 0xc2 ? end[-2] | end[-1] << 8 : 0;
    struct frame_exit exit;
    if (!out || !path_state_exit(&path->state, popped, &exit) ||
        (!returns && exit.rule.flags & RULE_RETURN_IN_REGISTER))
        return;
    exit.is_sure &= returns && !(search->sp_varies && exit.rule.cfa_register == REGISTER_SP);
    if (exit.is_sure) {
        out->exit_count = 0;
        search->is_done = true;
    }
    for (u32 i = 0; i < out->exit_count; i++) {
        if (!memcmp(&out->exits[i].rule, &exit.rule, sizeof(exit.rule)))
            return;
    }
    if (!out->exit_count)
        search->exit_visit = path->previous;
    if (out->exit_count < FRAME_EXIT_LIMIT)
        out->exits[out->exit_count++] = exit;
}

static bool uses_locals(const struct path_state *state, const struct instruction *instruction)
{
    return (instruction->effect == EFFECT_LOAD || instruction->effect == EFFECT_STORE) &&
           instruction->base == REGISTER_FP && instruction->offset < 0 &&
           path_state_is_unchanged(state, REGISTER_FP);
}

// False at the end of the path.
static bool advance(struct search *search, struct path *path)
{
    if (!search->out && path->address == search->goal) {
        search->at_goal = path->state;
        search->is_done = true;
    }
    if (search->is_done || !visit(search, path))
        return false;
    struct bytes code = search->reader->bytes_at(search->reader, path->address);
    struct instruction instruction = instruction_decode(code, path->address);
    // Zeros decode as an addition, but are memory that has not been written yet.
    if (instruction.flow == FLOW_TRAP || (instruction.size == 2 && !code.data[0] && !code.data[1]))
        return false;
    // So JITs jump to what may be far away.
    if (instruction.flow == FLOW_COMPUTED_JUMP && path->state.constants[instruction.base]) {
        instruction.flow = FLOW_JUMP;
        instruction.target = path->state.constants[instruction.base];
    }
    if (instruction.flow == FLOW_RETURN || instruction.flow == FLOW_COMPUTED_JUMP) {
        add_exit(search, path, &instruction, code);
        return false;
    }
    if (search->fp_visit == NO_LINE && uses_locals(&path->state, &instruction))
        search->fp_visit = path->previous;
    enum path_step step = path_state_step(&path->state, &instruction);
    vector_last(&search->visits).overwritten =
        (step == PATH_STORED ? 1U << REGISTER_SP : 0) |
        (instruction.flow == FLOW_CALL ? SCRATCH_REGISTERS : instruction.overwritten);

    path->address =
        instruction.flow == FLOW_JUMP ? instruction.target : path->address + instruction.size;
    if (instruction.flow == FLOW_BRANCH)
        postpone(&search->pending, path, instruction.target);
    // A call of the next instruction is a way to learn its address, and does not return.
    if (instruction.flow == FLOW_CALL && instruction.target != path->address)
        postpone(&search->after_calls, path, path->address);
    return step != PATH_LOST && instruction.flow != FLOW_CALL;
}

static void explore(struct search *search, u64 start)
{
    struct path path = { .address = start, .previous = NO_LINE };
    path_state_init(&path.state);
    search->visited = map_of(u64, u32);
    search->exit_visit = search->fp_visit = NO_LINE;
    for (;;) {
        while (advance(search, &path) && search->visits.count < INSTRUCTION_LIMIT)
            continue;
        if (!search->pending.count) {
            path_vector empty = search->pending;
            search->pending = search->after_calls;
            search->after_calls = empty;
        }
        if (search->is_done || !search->pending.count || search->visits.count >= INSTRUCTION_LIMIT)
            return;
        path = search->pending.items[--search->pending.count];
    }
}

// The registers that the rule takes as it finds them.
static u32 registers_used(const struct unwind_rule *rule)
{
    u32 used = 1U << REGISTER_SP | 1U << rule->cfa_register;
    if (!(rule->flags & (RULE_FP_SAVED | RULE_FP_LOST)))
        used |= 1U << REGISTER_FP;
    if (!(rule->flags & (RULE_BASE_SAVED | RULE_BASE_LOST)))
        used |= 1U << REGISTER_BASE;
    if (rule->flags & RULE_RETURN_IN_REGISTER)
        used |= 1U << rule->return_offset;
    return used;
}

static void trace_path(const struct search *search, u32 last, struct return_search *out)
{
    const struct visit *visits = search->visits.items;
    size_t count = 0;
    for (u32 index = last; index != NO_LINE; index = visits[index].previous)
        count++;
    vector_resize(&out->path, count);
    for (u32 index = last; index != NO_LINE; index = visits[index].previous)
        out->path.items[--count] = index;

    u32 used = out->exit_count ? registers_used(&out->exits[0].rule) : 1U << REGISTER_FP;
    for (size_t i = 0; i < out->path.count; i++) {
        const struct visit *each = &visits[out->path.items[i]];
        out->path.items[i] = each->address;
        if (!(each->overwritten & used) && i + 1 < out->path.count)
            continue;
        if (!out->decisive.count && out->exits[0].is_sure)
            out->same_count = i + 1;
        vector_push(&out->decisive, each->address);
    }
}

void return_search_run(struct code_reader *reader, u64 pc, struct return_search *out)
{
    *out = (struct return_search){ .path = out->path, .decisive = out->decisive, .same_count = 1 };
    out->path.count = out->decisive.count = 0;
    scoped(search_free) struct search search = { .reader = reader, .out = out };
    explore(&search, pc);

    // With its frame still in use, the code's jumps are no tail calls.
    out->uses_fp = search.fp_visit != NO_LINE && !out->exits[0].is_sure;
    u32 count = out->exit_count;
    out->exit_count = 0;
    for (u32 i = 0; i < count; i++) {
        if (!out->uses_fp || out->exits[i].rule.flags & RULE_FP_SAVED)
            out->exits[out->exit_count++] = out->exits[i];
    }
    u32 last = out->exit_count ? search.exit_visit : search.fp_visit;
    trace_path(&search, last == NO_LINE ? 0 : last, out);
}

// "push %rbp", and then "mov %rsp, %rbp" in either of its encodings.
static bool is_prologue(struct bytes code)
{
    return code.size >= 4 &&
           (!memcmp(code.data, "\x55\x48\x89\xe5", 4) || !memcmp(code.data, "\x55\x48\x8b\xec", 4));
}

bool prologue_search_run(struct code_reader *reader, u64 pc, u64 *start, u32 *height)
{
    for (*start = pc - 1; !is_prologue(reader->bytes_at(reader, *start)); --*start) {
        if (pc - *start == PROLOGUE_REACH)
            return false;
    }
    scoped(search_free) struct search search = { .reader = reader, .goal = pc };
    explore(&search, *start);
    const struct path_value *registers = search.at_goal.registers;
    struct path_value record = { .base = REGISTER_SP, .offsets = { -(s32)sizeof(u64) } };
    s64 moved, distance;
    if (!search.is_done || search.sp_varies ||
        !path_value_distance(registers[REGISTER_FP], record, &moved) || moved ||
        !path_value_distance(record, registers[REGISTER_SP], &distance) || distance < 0)
        return false;
    *height = (u32)distance;
    return true;
}
