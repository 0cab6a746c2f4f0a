// Recognises V8 by what a file holds, which may have been stripped.
#include <string.h>

#include "base/cursor.h"
#include "base/text.h"
#include "runtime/v8/internal.h"
#include "runtime/v8/metadata.h"
#include "runtime/v8/walk/frame_code.h"

enum { PROBE_STRIDE = 256 << 10, BYTECODE_LEAST_COUNT = 128, FIRST_MAJOR_WITH_MAGLEV = 12 };
enum { DEOPTIMIZER_BYTES = 4096 };

// The builtins are the only long stretch of code without unwind data.
static bool find_builtins(struct elf_file *elf, struct unwind_table *unwind, struct v8_config *out)
{
    struct elf_section text = elf_file_section(elf, ".text");
    u64 end = text.elf_addr + text.data.size, next;
    u64 at = text.elf_addr;
    while (at < end && unwind_table_next_function(unwind, at, at + 2ULL * PROBE_STRIDE, &next))
        at += PROBE_STRIDE;
    if (at >= end)
        return false;
    if (unwind_table_next_function(unwind, at, end, &next))
        end = next;
    u64 start = at - min_u64(at - text.elf_addr, PROBE_STRIDE);
    for (start += -start % V8_CODE_ALIGNMENT; start + sizeof(out->builtins_mark) < end;
         start += V8_CODE_ALIGNMENT) {
        memcpy(out->builtins_mark, text.data.data + (start - text.elf_addr),
               sizeof(out->builtins_mark));
        if (v8_is_first_builtin(out->builtins_mark[0]) &&
            !unwind_table_next_function(unwind, start, end, &next)) {
            out->builtins = start;
            out->builtins_size = end - start;
            out->text_before = (u32)(start - text.elf_addr);
            out->text_size = (u32)text.data.size;
            return true;
        }
    }
    return false;
}

// What follows the first of those bytes in `code`, or nothing.
static struct bytes code_after(struct bytes code, const char *text)
{
    const u8 *found = code.size ? memmem(code.data, code.size, text, strlen(text)) : NULL;
    size_t skipped = found ? (size_t)(found - code.data) + strlen(text) : code.size;
    return (struct bytes){ code.data + skipped, code.size - skipped };
}

// The first builtins are its entries. Each loads the copy, pops the frame into it, and calls it.
static void find_deoptimizer(struct elf_file *elf, struct v8_config *config)
{
    struct v8_deoptimizer *out = &config->deoptimizer;
    struct bytes all = elf_file_bytes_at(elf, config->builtins);
    all.size = min_u64(all.size, DEOPTIMIZER_BYTES);
    struct bytes rest = code_after(all, "\x48\x8b\x58"); // mov INPUT(%rax), %rbx
    out->input = rest.size ? *rest.data : 0;
    for (size_t i = 0; i < array_count(out->returns); i++) {
        // add %rsp, %rcx; lea CONTENT(%rbx), %rdx
        struct cursor in = cursor_over(rest = code_after(rest, "\x48\x01\xe1\x48\x8d\x93"));
        rest = code_after(rest, "\xff\xd0"); // call *%rax
        if (!rest.size)
            return;
        out->content = cursor_u32(&in);
        out->returns[i] = (u16)(rest.data - all.data);
    }
}

// The first bytecodes are four prefixes, and then a breakpoint for each number of operands.
static struct bytes search_bytecode_sizes(struct elf_file *elf)
{
    static const u8 single[] = { 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6 };
    static const u8 wide[] = { 1, 1, 1, 1, 1, 3, 5, 7, 9 };
    struct bytes constants = elf_file_section(elf, ".rodata").data;
    const u8 *first =
        constants.size ? memmem(constants.data, constants.size, single, sizeof(single)) : NULL;
    if (!first || constants.data + constants.size - first < V8_OPERAND_SCALES * 256)
        return (struct bytes){ 0 };
    const u8 *second = memmem(first, 256 + sizeof(wide), wide, sizeof(wide));
    return (struct bytes){ first, second ? V8_OPERAND_SCALES * (size_t)(second - first) : 0 };
}

static void take_bytecode_sizes(struct v8_file *file, struct bytes sizes)
{
    size_t count = sizes.size / V8_OPERAND_SCALES;
    if (count < BYTECODE_LEAST_COUNT || count > sizeof(file->bytecode_sizes[0]))
        return;
    file->bytecode_count = (u32)count;
    for (size_t scale = 0; scale < V8_OPERAND_SCALES; scale++)
        memcpy(file->bytecode_sizes[scale], sizes.data + scale * count, count);
}

struct runtime_file *v8_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    struct v8_metadata metadata;
    if (!v8_metadata_read(elf, &metadata))
        return NULL;
    struct v8_file *file = alloc_new(struct v8_file);
    struct v8_config *config = &file->config;
    file->base.title =
        metadata.major ? text_format("V8 %u.%u", metadata.major, metadata.minor) : text_copy("V8");
    file->base.problem = v8_describe(file, &metadata);
    // Their rules hold for a version that is not walked too.
    if (find_builtins(elf, unwind, config)) {
        unwind_table_set_builtins(unwind, config->builtins,
                                  config->builtins + config->builtins_size);
        file->base.remapped_elf_addr = config->builtins;
        if (!PROCESSOR_IS_ARM64)
            find_deoptimizer(elf, config);
    } else if (!file->base.problem) {
        file->base.problem = text_copy("its builtins cannot be found");
    }
    take_bytecode_sizes(file, metadata.bytecode_sizes.size ? metadata.bytecode_sizes
                                                           : search_bytecode_sizes(elf));
    if (metadata.major >= FIRST_MAJOR_WITH_MAGLEV)
        translation_opcodes_find(elf_file_section(elf, ".rodata").data, &file->translation_opcodes);
    v8_metadata_free(&metadata);
    return &file->base;
}

static bool is_plumbing_builtin(const char *name)
{
    static const char *const starts[] = {
        "JSEntry",
        "JSConstruct",
        "JSRunMicrotasksEntry",
        "JSBuiltinsConstructStub",
        "Call",
        "Construct",
        "Interpreter",
        "Baseline",
        "CEntry",
        "AdaptorWith",
        "FunctionPrototypeCall",
        "FunctionPrototypeApply",
        "ReflectApply",
        "JSToWasmWrapper",
        "GenericJSToWasmWrapper",
        "WasmToJsWrapper",
    };
    for (size_t i = 0; i < array_count(starts); i++) {
        if (text_starts_with(name, starts[i]))
            return !text_starts_with(name, "CallSite");
    }
    return text_ends_with(name, "Handler"); // Of a bytecode.
}

bool v8_is_plumbing(const struct runtime_file *file, const char *symbol)
{
    static const char *const starts[] = {
        "v8::internal::Execution::",
        "v8::internal::(anonymous namespace)::Invoke",
        "v8::internal::(anonymous namespace)::HandleApiCallHelper",
        "v8::internal::Builtin_HandleApiCall",
        "v8::Function::Call",
    };
    if (symbol && text_starts_with(symbol, "Builtins_"))
        return is_plumbing_builtin(symbol + strlen("Builtins_"));
    for (size_t i = 0; symbol && i < array_count(starts); i++) {
        if (text_starts_with(symbol, starts[i]))
            return true;
    }
    return false;
}
