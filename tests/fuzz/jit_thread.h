// What the images of BEAM and of .NET share: one thread, and all that a sample reads of it.
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "memory_image.h"
#include "runtime/jit_steps.h"
#include "runtime/probe.h"
#include "target/proc/blocked_thread.h"
#include "target/proc/libc_threads.h"

struct jit_thread {
    u64 bias;
    u64 thread_pointer;
    struct registers registers;
};

static inline bool jit_thread_name(struct runtime *runtime, struct memory *memory,
                                   const struct jit_step *step)
{
    struct managed_symbol symbol = { 0 };
    return step->code.id && runtime->ops->symbolize(runtime, memory, &step->code, &symbol) &&
           strlen(symbol.name) + strlen(symbol.file) + strlen(symbol.short_file) && symbol.line;
}

// Takes each step, also as if its frame had been interrupted. Returns how many frames have a line.
static inline size_t jit_thread_explore(const struct jit_thread *thread, struct runtime_file *file,
                                        struct memory *memory)
{
    enum { STACK_LIMIT = 4 << 10, FRAME_LIMIT_HERE = 64 };

    struct runtime *runtime = runtime_attach(file, &(struct elf_file){ 0 }, thread->bias, NULL);
    bool is_ready = file->ops->prepare(runtime, memory) && !runtime->problem;
    struct runtime_configs configs = { .count = is_ready, .items = { runtime->config } };
    struct jit_walk walk = { &configs, memory, .thread_pointer = thread->thread_pointer };
    scoped(vector_release) guessed_steps guesses = { 0 };
    jit_walk_guess(&walk, &thread->registers, thread->registers.general[REGISTER_SP] + STACK_LIMIT,
                   &guesses);

    size_t named = 0;
    for (size_t i = 0; i < min_u64(guesses.count, FRAME_LIMIT_HERE); i++) {
        const struct guessed_step *guess = &guesses.items[i];
        named += jit_thread_name(runtime, memory, &guess->step);
        struct native_walk native = { thread->registers, ALL_REGISTERS, 1, { 0 } };
        native.registers.pc = guess->pc;
        native.registers.general[REGISTER_SP] = guess->sp;
        native.registers.general[REGISTER_FP] = guess->fp;
        struct jit_step step;
        if (jit_walk_step(&walk, &native, true, &step))
            jit_thread_name(runtime, memory, &step);
    }
    file->ops->forget_unused_code(runtime);
    file->ops->detach(runtime);
    return named;
}

// For `take_NAME_image FILE START TID`: a blocked thread of a runtime that is in FILE, mapped from
// START on. `write` explores it and writes the header.
static inline int jit_thread_take(int argc, char **argv,
                                  size_t (*write)(const struct jit_thread *,
                                                  const struct runtime_file *, struct memory *))
{
    scoped(fd_close) int fd = argc == 4 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    u32 tid = argc == 4 ? (u32)strtoul(argv[3], NULL, 10) : 0;
    struct blocked_thread blocked;
    struct elf_file *elf;
    if (!blocked_thread_read(tid, &blocked) || elf_file_open(fd, &elf))
        return 2;
    struct noting_memory memory = noting_memory_of(tid);
    struct unwind_table *unwind = unwind_table_new(elf);
    struct runtime_file *file = runtime_files_probe(elf, unwind);
    struct jit_thread thread = { strtoull(argv[2], NULL, 16),
                                 pthread_find_id(&memory.live.memory, tid),
                                 blocked_thread_walk(&blocked).registers };
    size_t named = write(&thread, file, &memory.memory);
    noting_memory_print(&memory);
    runtime_files_free(file);
    unwind_table_free(unwind);
    elf_file_close(elf);
    return named ? 0 : 1;
}
