// Recognises BEAM by what a file holds, and reads from its code what it does not export.
#include <string.h>

#include "arch/instruction.h"
#include "base/cursor.h"
#include "base/text.h"
#include "binary/unwind/frame_height.h"
#include "runtime/api/exports.h"
#include "runtime/beam/internal.h"
#include "target/proc/libc_threads.h"

enum { FIRST_RELEASE = 25, LAST_RELEASE = 28, VERSION_LIMIT = 24, GETTER_BYTES = 64 };

// The rest of the layout is read from code. beam_prepare() and each walk check these.
static const struct {
    u16 header_functions, heap_start;
} layouts[LAST_RELEASE - FIRST_RELEASE + 1] = {
    { 96, 128 }, { 96, 128 }, { 136, 192 }, { 152, 192 }
};

static const char *const symbol_names[BEAM_SYMBOL_COUNT] = {
    [BEAM_OTP_RELEASE] = "etp_otp_release",
    [BEAM_ERTS_VERSION] = "etp_erts_version",
    [BEAM_HAS_JIT] = "etp_beamasm",
    [BEAM_ATOM_TABLE] = "erts_atom_table",
    [BEAM_ACTIVE_INDEX] = "the_active_code_index",
    [BEAM_NORMAL_EXIT] = "beam_normal_exit",
    [BEAM_SHARED_CODE] = "beam_export_trampoline",
    [BEAM_RETURN_TRACE] = "beam_return_trace",
    [BEAM_TIME_TRACE] = "beam_call_trace_return",
    [BEAM_STAGE_RANGES] = "erts_start_staging_ranges",
    [BEAM_GET_SCHEDULER] = "erts_get_scheduler_data",
    [BEAM_THREAD_TYPE] = "enif_thread_type",
    [BEAM_PROCESS_MAIN] = "process_main",
    [BEAM_DIRTY_MAIN] = "erts_dirty_process_main",
    [BEAM_CALL_DIRTY_NIF] = "erts_call_dirty_nif",
    [BEAM_CALL_DIRTY_BIF] = "erts_call_dirty_bif",
    [BEAM_DIRTY_TASK] = "erts_execute_dirty_system_task",
    [BEAM_CALL_NIF] = "beam_jit_call_nif",
    [BEAM_CALL_BIF] = "beam_jit_call_bif",
};

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct beam_file *file = context;
    const char *name = symbol->name;
    if (symbol->binding == STB_LOCAL)
        return true;
    if (text_equal(name, "beam_return_time_trace")) // Its name in OTP 25.
        name = symbol_names[BEAM_TIME_TRACE];
    if (text_starts_with(name, "_Z17beam_jit_call_nif"))
        name = symbol_names[BEAM_CALL_NIF];
    if (text_starts_with(name, "_Z17beam_jit_call_bif"))
        name = symbol_names[BEAM_CALL_BIF];
    for (size_t i = 0; i < BEAM_SYMBOL_COUNT; i++) {
        if (text_equal(name, symbol_names[i]))
            file->symbols[i] = symbol->elf_addr;
    }
    return true;
}

struct code {
    struct bytes bytes;
    u64 elf_addr;
};

static struct code function_at(struct elf_file *elf, struct unwind_table *unwind, u64 elf_addr)
{
    u64 start, end;
    struct bytes bytes = elf_file_bytes_at(elf, elf_addr);
    bool is_known = unwind_table_function(unwind, elf_addr, &start, &end);
    bytes.size = min_u64(bytes.size, is_known ? end - elf_addr : 0);
    return (struct code){ bytes, elf_addr };
}

static bool next_instruction(struct code *code, struct instruction *out)
{
    if (!code->bytes.size)
        return false;
    *out = instruction_decode(code->bytes, code->elf_addr);
    u64 size = min_u64(out->size, code->bytes.size);
    *code = (struct code){ { code->bytes.data + size, code->bytes.size - size },
                           code->elf_addr + size };
    return true;
}

// The 32 bits after the first such opcode in a short function, and where they end.
static s32 operand_of(struct code code, const char *opcode, u64 *end)
{
    size_t size = min_u64(code.bytes.size, GETTER_BYTES);
    const u8 *at = size ? memmem(code.bytes.data, size, opcode, strlen(opcode)) : NULL;
    u64 offset = at ? (u64)(at - code.bytes.data) + strlen(opcode) : 0;
    struct cursor in = cursor_at(code.bytes, offset);
    *end = at ? code.elf_addr + offset + sizeof(u32) : 0;
    return at ? (s32)cursor_u32(&in) : 0;
}

// The return address of the first direct call, or 0.
static u64 find_call(struct elf_file *elf, u64 target)
{
    struct elf_section text = elf_file_section(elf, ".text");
    for (u64 end = 5; end <= text.data.size; end++) {
        s32 distance;
        memcpy(&distance, text.data.data + end - sizeof(distance), sizeof(distance));
        if (text.elf_addr + end + (u64)(s64)distance == target && text.data.data[end - 5] == 0xe8)
            return text.elf_addr + end;
    }
    return 0;
}

// Generated code does not keep the frame pointer of the function that has called it.
static u32 fp_height(struct elf_file *elf, struct unwind_table *unwind, u64 return_address)
{
    struct frame_height height = frame_height_find(elf, unwind, return_address - 1, REGISTER_FP);
    return height.is_known && height.least == height.most ? (u32)height.least : 0;
}

static void find_dirty_calls(struct beam_file *file, struct elf_file *elf,
                             struct unwind_table *unwind)
{
    struct beam_config *config = &file->config;
    const u64 *symbols = file->symbols;
    struct code code = function_at(elf, unwind, symbols[BEAM_DIRTY_MAIN]);
    config->dirty_start = code.elf_addr;
    unwind_table_set_jit_caller(unwind, code.elf_addr, code.elf_addr + code.bytes.size);
    u32 next[2] = { 0, 1 };
    for (struct instruction call; next_instruction(&code, &call);) {
        bool is_task = call.target == symbols[BEAM_DIRTY_TASK];
        if (call.flow != FLOW_CALL || next[is_task] >= BEAM_DIRTY_CALL_LIMIT ||
            !(is_task || call.target == symbols[BEAM_CALL_DIRTY_NIF] ||
              call.target == symbols[BEAM_CALL_DIRTY_BIF]))
            continue;
        config->dirty_returns[next[is_task]] = (u32)(code.elf_addr - config->dirty_start);
        next[is_task] += 2;
    }
    config->dirty_height = fp_height(elf, unwind, config->dirty_start + config->dirty_returns[0]);
}

// False if anything is not as expected.
static bool read_code(struct beam_file *file, struct elf_file *elf, struct unwind_table *unwind)
{
    struct beam_config *config = &file->config;
    struct code code = function_at(elf, unwind, file->symbols[BEAM_STAGE_RANGES]);
    size_t count = 0;
    for (struct instruction one; count < BEAM_RANGES_CANDIDATES && next_instruction(&code, &one);) {
        if (one.flow == FLOW_NEXT && one.target)
            file->ranges[count++] = one.target;
    }

    // "mov key(%rip), %edi"
    u64 end;
    s32 distance =
        operand_of(function_at(elf, unwind, file->symbols[BEAM_GET_SCHEDULER]), "\x8b\x3d", &end);
    file->scheduler_key = end + (u64)(s64)distance;
    // "mov type(%rax), %eax", which is the field after the current process.
    s32 type =
        operand_of(function_at(elf, unwind, file->symbols[BEAM_THREAD_TYPE]), "\x8b\x80", &end);
    config->current_process = (u16)(type - (s32)sizeof(u64));

    config->scheduler_return = find_call(elf, file->symbols[BEAM_PROCESS_MAIN]);
    if (!count || !file->scheduler_key ||
        config->current_process >= BEAM_SCHEDULER_BYTES - BEAM_NIF_AFTER_PROCESS ||
        !config->scheduler_return)
        return false;
    config->scheduler_height = fp_height(elf, unwind, config->scheduler_return);
    find_dirty_calls(file, elf, unwind);
    return true;
}

static char *describe(struct beam_file *file, struct elf_file *elf, struct unwind_table *unwind)
{
    if (file->release < FIRST_RELEASE || file->release > LAST_RELEASE)
        return text_format("stackline knows the BEAM of OTP %d to %d, and not that of %u",
                           FIRST_RELEASE, LAST_RELEASE, file->release);
    struct cursor has_jit = cursor_over(elf_file_bytes_at(elf, file->symbols[BEAM_HAS_JIT]));
    if (!file->symbols[BEAM_HAS_JIT] || !cursor_u32(&has_jit))
        return text_copy("this BEAM was built without its JIT");
    for (size_t i = 0; i < BEAM_SYMBOL_COUNT; i++) {
        if (!file->symbols[i])
            return text_format("it does not export %s", symbol_names[i]);
    }
    struct beam_config *config = &file->config;
    config->active_index = file->symbols[BEAM_ACTIVE_INDEX];
    config->is_musl = pthread_is_musl(elf);
    config->header_functions = layouts[file->release - FIRST_RELEASE].header_functions;
    config->process.heap_start = layouts[file->release - FIRST_RELEASE].heap_start;
    config->process.heap_end = config->process.heap_start + sizeof(u64);
    return read_code(file, elf, unwind) ? NULL
                                        : text_copy("its scheduler's code is not as expected");
}

static void read_version(struct elf_file *elf, u64 elf_addr, char out[VERSION_LIMIT])
{
    struct bytes text = elf_addr ? elf_file_bytes_at(elf, elf_addr) : (struct bytes){ 0 };
    memset(out, 0, VERSION_LIMIT);
    if (text.size)
        memcpy(out, text.data, min_u64(text.size, VERSION_LIMIT - 1));
    out[strspn(out, "0123456789.")] = 0;
}

struct runtime_file *beam_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    const char *name = symbol_names[BEAM_OTP_RELEASE];
    if (!exports_mention(elf, name))
        return NULL;
    struct beam_file *file = alloc_new(struct beam_file);
    elf_file_each_symbol(elf, note_symbol, file);
    if (!file->symbols[BEAM_OTP_RELEASE]) {
        free(file);
        return NULL;
    }

    char release[VERSION_LIMIT], erts[VERSION_LIMIT];
    read_version(elf, file->symbols[BEAM_OTP_RELEASE], release);
    read_version(elf, file->symbols[BEAM_ERTS_VERSION], erts);
    file->release = (u32)strtoul(release, NULL, 10);
    file->base.title = text_format("beam %s (erts %s)", release, erts);
    file->base.problem = describe(file, elf, unwind);
    return &file->base;
}

bool beam_is_plumbing(const struct runtime_file *file, const char *symbol)
{
    static const char *const starts[] = {
        "thr_wrapper",      "beam_jit_call_nif",       "beam_jit_call_bif",
        "erts_call_dirty_", "erts_dirty_process_main", "execute_nif",
    };
    for (size_t i = 0; symbol && i < array_count(starts); i++) {
        if (text_starts_with(symbol, starts[i]))
            return true;
    }
    return false;
}
