// Completes the config from the code that BEAM generates as it starts.
#include <string.h>

#include "arch/instruction.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/beam/internal.h"
#include "runtime/beam/walk/state.h"
#include "target/memory/walk_port.h"

enum {
    LOOP_SIZE_LIMIT = 2048,
    PREPARE_TRIES = 8, // A look may fall into the loading or purging of a module.
    MODULE_LIMIT = 1 << BEAM_INDEX_BITS,
    REGISTER_PROCESS = 13, // r13
};

struct shared_code {
    u64 start;
    struct buffer bytes;
};

static void read_shared_code(struct memory *memory, u64 inside, struct shared_code *out)
{
    u8 block[MEMORY_BLOCK_BYTES];
    u64 start = inside - inside % sizeof(block);
    while (inside - start < BEAM_SHARED_CODE_REACH && memory_read(memory, start - 1, block, 1))
        start -= sizeof(block);
    out->start = start;
    for (; start < inside + BEAM_SHARED_CODE_REACH &&
           memory_read(memory, start, block, sizeof(block));
         start += sizeof(block))
        buffer_add(&out->bytes, block, sizeof(block));
}

static struct instruction instruction_at(const struct shared_code *code, u64 offset)
{
    offset = min_u64(offset, code->bytes.count);
    return instruction_decode(
        (struct bytes){ code->bytes.items + offset, code->bytes.count - offset },
        code->start + offset);
}

static bool is_field(const struct instruction *one, enum instruction_effect effect)
{
    return one->effect == effect && one->base == REGISTER_PROCESS && one->offset > 0 &&
           one->offset < BEAM_STRUCT_BYTES && one->offset % 8 == 0;
}

// The loop makes room on the stack, and rounds it. As it suspends a process, it stores the function
// from rdi. As it resumes one, it loads the stack pointer, and then into rax where to go on.
static bool read_loop(const struct shared_code *code, struct beam_config *config)
{
    static const u8 rounding[] = { 0x48, 0x83, 0xe4, 0xc0, 0x48, 0x89, 0x27 };
    enum { ROOM_BYTES = 7, MFA_BEFORE_CODE = -24 };

    const u8 *found = code->bytes.count > ROOM_BYTES
                          ? memmem(code->bytes.items + ROOM_BYTES, code->bytes.count - ROOM_BYTES,
                                   rounding, sizeof(rounding))
                          : NULL;
    if (!found)
        return false;
    u64 start = (u64)(found - code->bytes.items) - ROOM_BYTES;
    struct instruction one = instruction_at(code, start), before;
    if (one.effect != EFFECT_COPY || one.operand != REGISTER_SP || one.offset >= 0)
        return false;
    config->loop_start = code->start + start;
    config->loop_frame_size = 0 - (u32)one.offset;

    struct beam_process_layout *layout = &config->process;
    for (u64 at = one.size; at < LOOP_SIZE_LIMIT && !layout->instruction; at += one.size) {
        before = one;
        one = instruction_at(code, start + at);
        if (is_field(&one, EFFECT_STORE) && before.effect == EFFECT_COPY &&
            before.offset == MFA_BEFORE_CODE)
            layout->current_function = (u16)one.offset;
        if (is_field(&one, EFFECT_LOAD) && one.operand == REGISTER_SP)
            layout->stack_top = (u16)one.offset;
        if (is_field(&one, EFFECT_LOAD) && one.operand == REGISTER_RESULT && layout->stack_top)
            layout->instruction = (u16)one.offset;
        config->loop_size = at;
    }
    return layout->current_function && layout->instruction && layout->stack_top < INT8_MAX;
}

// The return address of the one call of a C function, which goes through a table if it is far.
static u64 find_call(const struct shared_code *code, struct memory *memory, u64 function)
{
    for (u64 end = 6; end <= code->bytes.count; end++) {
        const u8 *after = code->bytes.items + end;
        s32 distance;
        memcpy(&distance, after - sizeof(distance), sizeof(distance));
        u64 target = code->start + end + (u64)(s64)distance;
        if ((after[-5] == 0xe8 && target == function) ||
            (after[-6] == 0xff && after[-5] == 0x15 && beam_word(memory, target) == function))
            return code->start + end;
    }
    return 0;
}

// A module's code follows the table of its functions.
static bool is_module(struct memory *memory, const struct beam_config *config, u64 range)
{
    u64 start = beam_word(memory, range), end = beam_word(memory, range + sizeof(u64));
    u64 table = start + config->header_functions;
    u64 code = table + (beam_word(memory, start) + 1) * sizeof(u64);
    u64 md5 = beam_word(memory, table - BEAM_HEADER_MD5_BEFORE_FUNCTIONS);
    u64 last = beam_word(memory, code - sizeof(u64));
    return beam_word(memory, table) - code < MEMORY_BLOCK_BYTES && last > code && last <= end &&
           md5 >= last;
}

static u64 find_ranges(struct beam *vm, struct memory *memory)
{
    const struct beam_config *config = beam_config_of(vm);
    u64 index = (u32)beam_word(memory, config->active_index);
    for (size_t i = 0; i < BEAM_RANGES_CANDIDATES && index < BEAM_CODE_INDEXES; i++) {
        u64 address = vm->file->ranges[i] + vm->bias;
        struct beam_ranges ranges;
        if (memory_read(memory, address + index * sizeof(ranges), &ranges, sizeof(ranges)) &&
            ranges.count - 1 < ranges.allocated && ranges.allocated < MODULE_LIMIT &&
            is_module(memory, config, ranges.modules))
            return address;
    }
    return 0;
}

static u64 variable(const struct beam *vm, struct memory *memory, enum beam_symbol symbol)
{
    return beam_word(memory, vm->file->symbols[symbol] + vm->bias);
}

static const char *read_generated(struct beam *vm, struct memory *memory)
{
    struct beam_config *config = beam_config_of(vm);
    scoped(buffer_free) struct buffer name = { 0 };
    if (!beam_add_atom(vm, memory, 1 << BEAM_ATOM_TAG_BITS | BEAM_ATOM_TAG, &name) ||
        !text_equal(buffer_text(&name), "true"))
        return "its table of atoms is not as expected";

    struct shared_code code = { 0 };
    read_shared_code(memory, variable(vm, memory, BEAM_SHARED_CODE), &code);
    bool has_loop = read_loop(&code, config);
    config->native_returns[0] =
        find_call(&code, memory, vm->file->symbols[BEAM_CALL_NIF] + vm->bias);
    config->native_returns[1] =
        find_call(&code, memory, vm->file->symbols[BEAM_CALL_BIF] + vm->bias);
    buffer_free(&code.bytes);
    return has_loop && config->native_returns[0] ? NULL : "its generated code is not as expected";
}

bool beam_prepare(struct runtime *runtime, struct memory *memory)
{
    struct beam *vm = beam_of(runtime);
    struct beam_config *config = beam_config_of(vm);
    config->normal_exit = variable(vm, memory, BEAM_NORMAL_EXIT);
    config->ranges = config->normal_exit ? find_ranges(vm, memory) : 0;
    if (!config->ranges) {
        // The index moves on only after the first modules have been loaded.
        if (!(u32)beam_word(memory, config->active_index) || ++vm->failures < PREPARE_TRIES)
            return false;
        runtime->problem = text_copy("its table of modules is not as expected");
        return true;
    }
    config->scheduler_key = (u32)beam_word(memory, vm->file->scheduler_key + vm->bias);
    config->trace_returns[0] = variable(vm, memory, BEAM_RETURN_TRACE);
    config->trace_returns[1] = variable(vm, memory, BEAM_TIME_TRACE);
    const char *problem = read_generated(vm, memory);
    if (problem && !variable(vm, memory, BEAM_NORMAL_EXIT)) // The process has ended.
        return false;
    runtime->problem = problem ? text_copy(problem) : NULL;
    return true;
}
