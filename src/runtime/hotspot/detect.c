// Recognises HotSpot by what a file holds.
#include <string.h>

#include "base/text.h"
#include "runtime/api/exports.h"
#include "runtime/hotspot/internal.h"

enum { FIRST_VERSION = 8, LAST_VERSION = 25, VERSION_LIMIT = 24 };

static const char *const static_names[HOTSPOT_STATIC_COUNT] = {
    [HOTSPOT_RETURN_BARRIER] = "_ZN12StubRoutines19_cont_returnBarrierE",
    [HOTSPOT_ENTRY_RETURN] = "_ZN17ContinuationEntry10_return_pcE",
    [HOTSPOT_YIELD_METHOD] = "_ZN13SharedRuntime18_cont_doYield_stubE",
    [HOTSPOT_PREEMPT_STUB] = "_ZN12StubRoutines18_cont_preempt_stubE",
    [HOTSPOT_TAIL_CHUNK] = "_ZN28jdk_internal_vm_Continuation12_tail_offsetE",
    [HOTSPOT_CHUNK_PARENT] = "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE",
    [HOTSPOT_CHUNK_SP] = "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE",
    [HOTSPOT_CHUNK_BOTTOM] = "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE",
    [HOTSPOT_CHUNK_STACK] = "_ZN23InstanceStackChunkKlass16_offset_of_stackE",
    [HOTSPOT_HAS_NARROW_OOPS] = "UseCompressedOops",
    [HOTSPOT_USES_Z] = "UseZGC",
    [HOTSPOT_USES_SHENANDOAH] = "UseShenandoahGC",
};

static bool note_symbol(void *context, const struct elf_symbol *symbol)
{
    struct hotspot_file *file = context;
    for (size_t i = 0; i < VM_SYMBOL_COUNT && symbol->name[0] == 'g'; i++) {
        if (text_equal(symbol->name, vm_symbol_names[i]))
            file->symbols[i] = symbol->elf_addr;
    }
    if (symbol->type != STT_OBJECT)
        return true;
    for (size_t i = 0; i < HOTSPOT_STATIC_COUNT; i++) {
        if (text_equal(symbol->name, static_names[i] ?: "?"))
            file->statics[i] = symbol->elf_addr;
    }
    if (text_equal(symbol->name, "_ZN12StubCodeDesc5_listE"))
        file->stub_list = symbol->elf_addr;
    return true;
}

// From a text like "OpenJDK 64-Bit Server VM (21.0.2+13) for linux-amd64 JRE (21.0.2+13), built
// on".
static void read_version(struct elf_file *elf, char out[VERSION_LIMIT])
{
    static const char mark[] = "), built on ";
    struct bytes constants = elf_file_section(elf, ".rodata").data;
    const u8 *end =
        constants.size ? memmem(constants.data, constants.size, mark, strlen(mark)) : NULL;
    const u8 *start = end ? memrchr(constants.data, '(', (size_t)(end - constants.data)) : NULL;
    memset(out, 0, VERSION_LIMIT);
    if (start)
        memcpy(out, start + 1, min_u64((u64)(end - start), VERSION_LIMIT - 1));
    out[strspn(out, "0123456789._")] = 0;
}

static char *find_problem(const struct hotspot_file *file)
{
    if (!file->version)
        return text_copy("its version cannot be told");
    if (file->version < FIRST_VERSION || file->version > LAST_VERSION)
        return text_format("stackline knows the JVMs of Java %d to %d, and not that of %u",
                           FIRST_VERSION, LAST_VERSION, file->version);
    for (size_t i = 0; i < VM_SYMBOL_COUNT; i++) {
        if (!file->symbols[i])
            return text_format("it does not export %s", vm_symbol_names[i]);
    }
    return NULL;
}

struct runtime_file *hotspot_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    // The debugger's own library has the names too, but only as constants.
    const char *name = vm_symbol_names[VM_STRUCTS];
    if (!exports_mention(elf, name))
        return NULL;
    struct hotspot_file *file = alloc_new(struct hotspot_file);
    file->elf = elf;
    elf_file_each_symbol(elf, note_symbol, file);
    if (!file->symbols[VM_STRUCTS]) {
        free(file);
        return NULL;
    }

    char version[VERSION_LIMIT];
    read_version(elf, version);
    file->version = (u32)strtoul(version + (text_starts_with(version, "1.") ? 2 : 0), NULL, 10);
    file->base.title = text_format("java%s%s", *version ? " " : "", version);
    file->base.problem = find_problem(file);
    return &file->base;
}

bool hotspot_is_plumbing(const struct runtime_file *file, const char *symbol)
{
    static const char *const starts[] = {
        "JavaCalls::",         "os::os_exception_wrapper",
        "jni_invoke_",         "jni_Call",
        "thread_entry",        "JavaThread::thread_main_inner",
        "JavaThread::run",     "Thread::call_run",
        "thread_native_entry", "java_start",
        "Reflection::invoke",  "JVM_InvokeMethod",
    };
    for (size_t i = 0; symbol && i < array_count(starts); i++) {
        if (text_starts_with(symbol, starts[i]))
            return true;
    }
    return false;
}
