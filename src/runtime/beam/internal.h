// What the files of this folder share.
#pragma once

#include "base/buffer.h"
#include "runtime/api/code_cache.h"
#include "runtime/beam/beam.h"
#include "runtime/beam/walk/types.h"

enum beam_symbol {
    BEAM_OTP_RELEASE,
    BEAM_ERTS_VERSION,
    BEAM_HAS_JIT,
    BEAM_ATOM_TABLE,
    BEAM_ACTIVE_INDEX,
    BEAM_NORMAL_EXIT,
    BEAM_SHARED_CODE, // A pointer to some of it.
    BEAM_RETURN_TRACE,
    BEAM_TIME_TRACE,
    BEAM_STAGE_RANGES,
    BEAM_GET_SCHEDULER,
    BEAM_THREAD_TYPE,
    BEAM_PROCESS_MAIN,
    BEAM_DIRTY_MAIN,
    BEAM_CALL_DIRTY_NIF,
    BEAM_CALL_DIRTY_BIF,
    BEAM_DIRTY_TASK,
    BEAM_CALL_NIF,
    BEAM_CALL_BIF,
    BEAM_SYMBOL_COUNT,
};

enum { BEAM_RANGES_CANDIDATES = 8 };

struct beam_file {
    struct runtime_file base;
    u32 release; // Of OTP.
    u64 symbols[BEAM_SYMBOL_COUNT];
    u64 scheduler_key;
    u64 ranges[BEAM_RANGES_CANDIDATES]; // The table of modules has no name, and is one of these.
    struct beam_config config;          // As far as the file tells it.
};

struct beam {
    struct runtime base;
    const struct beam_file *file;
    u64 bias;
    u32 failures; // Of beam_prepare().
    struct code_cache functions, files;
    struct buffer name;
};

static inline struct beam *beam_of(struct runtime *runtime)
{
    return (struct beam *)runtime;
}

static inline struct beam_config *beam_config_of(struct beam *vm)
{
    return (struct beam_config *)vm->base.config.own;
}

// 0 if it cannot be read.
static inline u64 beam_word(struct memory *memory, u64 address)
{
    u64 word;
    return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

// detect.c
struct runtime_file *beam_probe(struct elf_file *elf, struct unwind_table *unwind);
bool beam_is_plumbing(const struct runtime_file *file, const char *symbol);

// prepare.c
bool beam_prepare(struct runtime *runtime, struct memory *memory);

// terms.c. These append UTF-8.
bool beam_add_atom(const struct beam *vm, struct memory *memory, u64 atom, struct buffer *out);
bool beam_add_string(struct memory *memory, u64 list, struct buffer *out);

// symbolize.c
bool beam_symbolize(struct runtime *runtime, struct memory *memory,
                    const struct managed_frame *frame, struct managed_symbol *out);
