// The layout of V8's objects. The file's own constants give most of it. They leave gaps, which
// differ from release to release, and those are filled in by version.
#include "base/text.h"
#include "runtime/v8/internal.h"
#include "runtime/v8/metadata.h"

#define VERSION(major, minor) ((major)*100 + (minor))

enum { FIRST_VERSION = VERSION(10, 1), LAST_VERSION = VERSION(14, 6) };

struct reader {
    const struct v8_metadata *metadata;
    const char *missing;
};

static u16 optional(const struct reader *in, const char *name, u16 otherwise)
{
    s32 value = v8_metadata_constant(in->metadata, name);
    return value < 0 ? otherwise : (u16)value;
}

static u16 needed(struct reader *in, const char *name)
{
    if (v8_metadata_constant(in->metadata, name) < 0 && !in->missing)
        in->missing = name;
    return optional(in, name, 0);
}

static void describe_functions(struct reader *in, u32 version, struct v8_layout *out)
{
    out->type_shared = needed(in, "type_SharedFunctionInfo");
    out->type_script = needed(in, "type_Script");
    out->type_bytecode = needed(in, "type_BytecodeArray");
    out->type_interpreter_data = needed(in, "type_InterpreterData");
    out->function_shared = (u8)needed(in, "class_JSFunction__shared");
    out->shared_name = (u8)needed(in, "class_SharedFunctionInfo__name_or_scope_info");
    out->shared_script = out->shared_name + 16;
    out->shared_literal_id = (u8)(needed(in, "class_SharedFunctionInfo__flags") + 4);
    out->bytecode_header = (u8)needed(in, "class_BytecodeArray__data");
    out->bytecode_positions = version >= VERSION(12, 4) ? 24 : 32;
}

static void describe_code(struct reader *in, u32 version, struct v8_layout *out)
{
    out->type_code = needed(in, "type_Code");
    out->type_stream = optional(in, "type_InstructionStream", out->type_code);
    out->stream_header = (u8)needed(in, out->type_stream == out->type_code
                                            ? "class_Code__instruction_start"
                                            : "class_InstructionStream__instruction_start");
    out->code_data = version >= VERSION(11, 4) ? 8 : 16;
    out->code_flags = (u8)optional(in, "class_Code__flags", 48);
    out->code_size = (u8)optional(in, "class_Code__instruction_size", 56);
    out->kind_baseline = (u8)needed(in, "CodeKindBaseline");
    out->kind_regexp = version >= VERSION(14, 0) ? out->kind_baseline - 7 : 3;
    out->deopt_literals = (u8)optional(in, "DeoptimizationDataLiteralArrayIndex", 2);
    out->deopt_id = (u8)optional(in, "DeoptimizationDataOptimizationIdIndex", 5);
    out->has_shared_wrapper = optional(in, "type_SharedFunctionInfoWrapper", 0) != 0;
    // A build without WebAssembly has no such frames, and no frame has this type.
    out->frame_wasm = (u8)optional(in, "frametype_WasmFrame", UINT8_MAX);
    out->frame_wasm_to_js = (u8)optional(in, "frametype_WasmToJsFrame", UINT8_MAX);
}

char *v8_describe(struct v8_file *file, const struct v8_metadata *metadata)
{
    u32 version = VERSION(min_u64(metadata->major, 99), min_u64(metadata->minor, 99));
    if (!version)
        return text_copy("its version cannot be told");
    if (version < FIRST_VERSION || version > LAST_VERSION)
        return text_format(
            "stackline knows V8 10.1 to 14.6, which Node 18 to 26 have, and not %u.%u",
            metadata->major, metadata->minor);
    struct reader in = { metadata, NULL };
    if (!metadata->constants.count)
        return text_copy("it was built without post-mortem support");
    if (optional(&in, "TaggedSize", 8) != 8 || optional(&in, "SmiShiftSize", 31) != 31)
        return text_copy("it was built with pointer compression");

    describe_functions(&in, version, &file->config.layout);
    describe_code(&in, version, &file->config.layout);
    file->names = (struct v8_name_layout){
        .type_scope_info = needed(&in, "type_ScopeInfo"),
        .type_bytes = needed(&in, "type_ByteArray"),
        .type_trusted_bytes = optional(&in, "type_TrustedByteArray", needed(&in, "type_ByteArray")),
        .first_nonstring_type = needed(&in, "FirstNonstringType"),
        .scope_starts_with_positions = version >= VERSION(12, 8),
        .has_breakable_positions = version >= VERSION(14, 0),
    };
    return in.missing ? text_format("it does not export v8dbg_%s", in.missing) : NULL;
}
