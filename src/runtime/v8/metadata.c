#include "runtime/v8/metadata.h"

#include <string.h>

#include "base/cursor.h"
#include "base/text.h"
#include "runtime/api/exports.h"

#define PREFIX "v8dbg_"
#define VERSION_SYMBOL "_ZN2v82V810GetVersionEv"

struct search {
    struct elf_file *elf;
    struct v8_metadata *out;
    bool is_defined;
};

// A constant that is 0 has no bytes in the file.
static u32 read_constant(const struct elf_file *elf, u64 elf_addr)
{
    struct cursor in = cursor_over(elf_file_bytes_at(elf, elf_addr));
    return cursor_u32(&in);
}

static u64 hash_name(const char *name)
{
    const char *end = strstr(name, "__");
    if (end && text_starts_with(name, "class_"))
        end = strstr(end + 2, "__");
    return hash_bytes(name, end ? (size_t)(end - name) : strlen(name));
}

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct search *search = context;
    struct v8_metadata *out = search->out;
    const char *name = symbol->name;
    if (symbol->type == STT_FUNC) {
        search->is_defined = search->is_defined || text_equal(name, VERSION_SYMBOL);
    } else if (text_starts_with(name, PREFIX)) {
        u64 hash = hash_name(name + strlen(PREFIX));
        *(u32 *)map_insert(&out->constants, &hash, NULL) =
            read_constant(search->elf, symbol->elf_addr);
    } else if (text_equal(name, "_ZN2v88internal7Version6major_E")) {
        out->major = read_constant(search->elf, symbol->elf_addr);
    } else if (text_equal(name, "_ZN2v88internal7Version6minor_E")) {
        out->minor = read_constant(search->elf, symbol->elf_addr);
    } else if (text_equal(name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")) {
        struct cursor in = cursor_over(elf_file_bytes_at(search->elf, symbol->elf_addr));
        out->bytecode_sizes = cursor_bytes(&in, symbol->size);
    }
    return true;
}

bool v8_metadata_read(struct elf_file *elf, struct v8_metadata *out)
{
    if (!exports_mention(elf, VERSION_SYMBOL))
        return false;
    *out = (struct v8_metadata){ .constants = map_of(u64, s32) };
    struct search search = { elf, out, false };
    elf_file_each_symbol(elf, note_symbol, &search);
    if (!search.is_defined)
        v8_metadata_free(out);
    return search.is_defined;
}

void v8_metadata_free(struct v8_metadata *metadata)
{
    map_free(&metadata->constants);
}

s32 v8_metadata_constant(const struct v8_metadata *metadata, const char *name)
{
    u64 hash = hash_name(name);
    const s32 *value = map_find(&metadata->constants, &hash);
    return value ? *value : -1;
}
