#include "v8_image.h"

#include <string.h>

#include "base/scope.h"
#include "runtime/jit_steps.h"
#include "runtime/probe.h"
#include "step_name.h"

enum { STACK_BYTES = 16 << 10, OPERAND_MASK = 7 };

static void fill_file(struct v8_file *file, const struct v8_image_header *header)
{
    file->config = header->config;
    file->names = (struct v8_name_layout){
        header->type_scope_info,
        header->type_bytes,
        header->type_trusted_bytes,
        header->first_nonstring_type,
        header->scope_starts_with_positions,
        header->has_breakable_positions,
    };
    file->bytecode_count = header->bytecode_count;
    memcpy(file->bytecode_sizes, header->bytecode_sizes, sizeof(file->bytecode_sizes));
    file->translation_opcodes.count = header->opcode_count % sizeof(header->opcode_operands);
    for (size_t i = 0; i < sizeof(header->opcode_operands); i++)
        file->translation_opcodes.operands[i] = header->opcode_operands[i] & OPERAND_MASK;
}

size_t v8_image_explore(const struct v8_image_header *header, struct memory *memory)
{
    struct v8_file file = { .base = { .id = RUNTIME_V8, .ops = &v8_runtime } };
    fill_file(&file, header);
    struct runtime *runtime = runtime_attach(&file.base, &(struct elf_file){ 0 }, 0, NULL);
    struct runtime_configs configs = { .count = 1, .items = { runtime->config } };
    struct jit_walk walk = { .configs = &configs, .memory = memory };
    scoped(vector_release) guessed_steps guesses = { 0 };
    jit_walk_guess(&walk, &header->registers, header->registers.general[REGISTER_SP] + STACK_BYTES,
                   &guesses);

    size_t named = 0;
    for (size_t i = 0; i < guesses.count; i++) {
        const struct guessed_step *guess = &guesses.items[i];
        named += step_is_named(runtime, memory, &guess->step);
        struct native_walk native = { .registers = header->registers,
                                      .known = ALL_REGISTERS,
                                      .interrupted = 1 };
        native.registers.pc = guess->pc;
        native.registers.general[REGISTER_SP] = guess->sp;
        native.registers.general[REGISTER_FP] = guess->fp;
        struct jit_step step;
        if (jit_walk_step(&walk, &native, true, &step))
            step_is_named(runtime, memory, &step);
    }
    v8_runtime.detach(runtime);
    return named;
}
