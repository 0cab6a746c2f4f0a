// Recognises CoreCLR by what a file holds.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/exports.h"
#include "runtime/dotnet/internal.h"

enum { FIRST_VERSION = 8, LAST_VERSION = 10, VERSION_LIMIT = 32, DESCRIPTION_LIMIT = 1 << 20 };

#define GLOBALS "g_dacTable"

// A runtime's own description, which .NET 8 lacks, takes the place of what it mentions.
static const struct {
    struct dotnet_config config;
    struct dotnet_layout layout;
} layouts[LAST_VERSION - FIRST_VERSION + 1] = {
    { { 0, 1152, 248, 2136, 24, false }, { 272, 120, 432 } },
    { { 0, 984, 248, 2456, 32, true }, { 280, 120, 432 } },
    { { 0, 704, 176, 1856, 32, true }, { 216, 128, 360 } },
};

static const struct {
    const char *type, *field;
    size_t offset;
} constants[] = {
    { "RangeSectionFragment", "RangeBegin", offsetof(struct dotnet_fragment, start) },
    { "RangeSectionFragment", "RangeSection", offsetof(struct dotnet_fragment, section) },
    { "RangeSection", "Flags", offsetof(struct dotnet_section, flags) },
    { "RangeSection", "R2RModule", offsetof(struct dotnet_section, module) },
    { "RangeSection", "HeapList", offsetof(struct dotnet_section, heap) },
    { "RealCodeHeader", "MethodDesc", offsetof(struct dotnet_code_header, method) },
    { "RealCodeHeader", "UnwindInfos", offsetof(struct dotnet_code_header, first) },
    { "MethodDesc", "ChunkIndex", offsetof(struct dotnet_method, chunk_index) },
    { "MethodDesc", "Flags", offsetof(struct dotnet_method, flags) },
    { "MethodDescChunk", "!", DOTNET_CHUNK_BYTES },
    { "MethodDescChunk", "FlagsAndTokenRange", DOTNET_CHUNK_TOKENS },
    { "MethodTable", "Module", DOTNET_TYPE_MODULE },
    { "MethodTable", "AuxiliaryData", DOTNET_TYPE_AUXILIARY },
    { "MethodTableAuxiliaryData", "LoaderModule", DOTNET_AUXILIARY_MODULE },
    { "CodeHeapListNode", "MapBase", DOTNET_HEAP_MAP },
    { "ReadyToRunInfo", "ReadyToRunHeader", DOTNET_IMAGE_HEADER },
    { "ReadyToRunInfo", "CompositeInfo", DOTNET_IMAGE_COMPOSITE },
    { "ReadyToRunInfo", "RuntimeFunctions", DOTNET_IMAGE_FUNCTIONS },
    { "HashMap", "Buckets", DOTNET_MAP_BUCKETS },
    { "PEAssembly", "PEImage", DOTNET_ASSEMBLY_FILE },
    { "PEImageLayout", "Base", DOTNET_LAYOUT_START },
    { "PEImageLayout", "Flags", DOTNET_LAYOUT_FLAGS },
};

// The text that starts so, up to `limit` bytes, or NULL.
static char *find_text(struct elf_file *elf, const char *start, size_t limit)
{
    static const char *const sections[] = { ".data", ".rodata" };
    for (size_t i = 0; i < array_count(sections); i++) {
        struct bytes data = elf_file_section(elf, sections[i]).data;
        const char *found = data.size ? memmem(data.data, data.size, start, strlen(start)) : NULL;
        if (found) {
            size_t left = (size_t)((const char *)data.data + data.size - found);
            return text_format("%.*s", (int)strnlen(found, min_u64(left, limit)), found);
        }
    }
    return NULL;
}

// The description is JSON without spaces, like "Module":{"Base":224,"Path":[200,"pointer"]}.
static long described(const char *description, const char *type, const char *field, long otherwise)
{
    scoped(memory_free) char *type_key = text_format("\"%s\":{", type);
    scoped(memory_free) char *field_key = text_format("\"%s\":", field);
    const char *start = description ? strstr(description, type_key) : NULL;
    const char *at = start ? strstr(start + strlen(type_key), field_key) : NULL;
    if (!at || memchr(start, '}', (size_t)(at - start)))
        return otherwise;
    at += strlen(field_key);
    return strtol(at + (*at == '['), NULL, 10);
}

static char *read_layout(struct dotnet_file *file, struct elf_file *elf)
{
    file->config = layouts[file->version - FIRST_VERSION].config;
    file->layout = layouts[file->version - FIRST_VERSION].layout;
    scoped(memory_free) char *text =
        find_text(elf, "{\"version\":0,\"baseline\"", DESCRIPTION_LIMIT);
    const struct {
        const char *type, *field;
        u16 *offset;
    } variables[] = {
        { "Module", "ReadyToRunInfo", &file->config.module_image },
        { "Module", "LoaderAllocator", &file->config.module_allocator },
        { "Module", "PEAssembly", &file->layout.module_assembly },
        { "DynamicMethodDesc", "MethodName", &file->config.dynamic_name },
        { "PEImage", "LoadedImageLayout", &file->layout.file_layout },
        { "ReadyToRunInfo", "EntryPointToMethodDescMap", &file->layout.image_methods },
    };
    for (size_t i = 0; i < array_count(variables); i++)
        *variables[i].offset =
            (u16)described(text, variables[i].type, variables[i].field, *variables[i].offset);
    for (size_t i = 0; i < array_count(constants); i++) {
        long offset = (long)constants[i].offset;
        if (described(text, constants[i].type, constants[i].field, offset) != offset)
            return text_format("its %s is not laid out as expected", constants[i].type);
    }
    return NULL;
}

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    if (text_equal(symbol->name, GLOBALS))
        *(u64 *)context = symbol->elf_addr;
    return !*(u64 *)context;
}

struct runtime_file *dotnet_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    u64 globals = 0;
    if (exports_mention(elf, GLOBALS))
        elf_file_each_symbol(elf, note_symbol, &globals);
    if (!globals)
        return NULL;
    struct dotnet_file *file = alloc_new(struct dotnet_file);
    file->globals = globals;

    // Like 8.0.1525.16413, for 8.0.15 as it was built in 2025.
    static const char mark[] = "@(#)Version ";
    scoped(memory_free) char *version = find_text(elf, mark, VERSION_LIMIT);
    u64 parts[3] = { 0 };
    char *at = version ? version + strlen(mark) : NULL;
    for (size_t i = 0; at && i < array_count(parts); i++, at += *at == '.')
        parts[i] = (u16)strtoul(at, &at, 10);
    file->version = (u32)parts[0];
    file->base.title = file->version ? text_format("dotnet %u.%u.%u", file->version, (u32)parts[1],
                                                   (u32)parts[2] / 100)
                                     : text_copy("dotnet");
    if (!file->version)
        file->base.problem = text_copy("its version cannot be told");
    else if (file->version < FIRST_VERSION || file->version > LAST_VERSION)
        file->base.problem = text_format("stackline knows .NET %d to %d, and not %u", FIRST_VERSION,
                                         LAST_VERSION, file->version);
    else
        file->base.problem = read_layout(file, elf);
    return &file->base;
}

// Only a runtime with its debug file has such names.
bool dotnet_is_plumbing(const struct runtime_file *file, const char *symbol)
{
    static const char *const starts[] = {
        "CallDescrWorker",
        "MethodDescCallSite::",
        "DispatchCallSimple",
        "ManagedThreadBase",
    };
    for (size_t i = 0; symbol && i < array_count(starts); i++) {
        if (text_starts_with(symbol, starts[i]))
            return true;
    }
    return false;
}
