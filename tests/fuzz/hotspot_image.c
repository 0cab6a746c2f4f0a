#include "hotspot_image.h"

#include "base/scope.h"
#include "runtime/jit_steps.h"
#include "runtime/probe.h"
#include "step_name.h"

enum { STACK_LIMIT = 16 << 10 };

size_t hotspot_image_explore(const struct hotspot_image_header *header, struct memory *memory)
{
    struct hotspot_file file = {
        .base = { .id = RUNTIME_HOTSPOT, .ops = &hotspot_runtime },
        .elf = &(struct elf_file){ 0 },
        .version = header->version,
    };
    struct runtime *runtime = runtime_attach(&file.base, file.elf, 0, NULL);
    struct hotspot *vm = hotspot_of(runtime);
    vm->config = header->config;
    vm->scopes = header->scopes;
    vm->classes = header->classes;
    vm->threads = header->threads;
    vm->objects.has_narrow_oops = vm->objects.has_narrow_classes = header->has_narrow_pointers;
    memcpy(runtime->config.own, &vm->config, sizeof(vm->config));

    struct runtime_configs configs = { .count = 1, .items = { runtime->config } };
    struct jit_walk walk = { .configs = &configs, .memory = memory };
    scoped(vector_release) guessed_steps guesses = { 0 };
    u64 sp = header->registers.general[REGISTER_SP];
    jit_walk_guess(&walk, &header->registers, sp + min_u64(header->stack_end - sp, STACK_LIMIT),
                   &guesses);

    size_t named = 0;
    for (size_t i = 0; i < guesses.count; i++) {
        const struct guessed_step *guess = &guesses.items[i];
        named += step_is_named(runtime, memory, &guess->step);
        struct native_walk native = { header->registers, ALL_REGISTERS, 1, { 0 } };
        native.registers.pc = guess->pc + 1;
        native.registers.general[REGISTER_SP] = guess->sp;
        native.registers.general[REGISTER_FP] = guess->fp;
        struct jit_step step;
        if (jit_walk_step(&walk, &native, true, &step))
            step_is_named(runtime, memory, &step);
    }
    hotspot_runtime.thread_name(runtime, memory, header->thread_pointer);
    hotspot_runtime.detach(runtime);
    return named;
}
