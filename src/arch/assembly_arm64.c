// arm64, by Capstone. That takes milliseconds to load, so it is loaded only when it is needed.
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>

#include "arch/a64.h"
#include "arch/assembly.h"
#include "base/cursor.h"

#define LIBRARY_OF(major) "libcapstone.so." #major
#define LIBRARY(major) LIBRARY_OF(major)

static struct {
    pthread_once_t once;
    csh handle;
    __typeof__(cs_disasm) *disassemble; // NULL without the library.
    __typeof__(cs_free) *release;
} capstone = { .once = PTHREAD_ONCE_INIT };

static void load_capstone(void)
{
    void *library = dlopen(LIBRARY(CS_API_MAJOR), RTLD_NOW | RTLD_LOCAL);
    __typeof__(cs_open) *open = library ? dlsym(library, "cs_open") : NULL;
    if (!open || open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle) != CS_ERR_OK)
        return;
    capstone.release = dlsym(library, "cs_free");
    capstone.disassemble = dlsym(library, "cs_disasm");
}

// They are in nearly every function of some distributions, and Capstone 4 predates them.
static const char *guard_name(u32 word)
{
    static const struct {
        u32 word;
        const char *name;
    } guards[] = {
        { 0xd503233f, "paciasp" }, { 0xd503237f, "pacibsp" }, { 0xd50323bf, "autiasp" },
        { 0xd50323ff, "autibsp" }, { 0xd50320ff, "xpaclri" }, { 0xd65f0bff, "retaa" },
        { 0xd65f0fff, "retab" },   { 0xd503241f, "bti" },     { 0xd503245f, "bti c" },
        { 0xd503249f, "bti j" },   { 0xd50324df, "bti jc" },
    };
    for (size_t i = 0; i < array_count(guards); i++) {
        if (guards[i].word == word)
            return guards[i].name;
    }
    return NULL;
}

static bool spell(struct bytes code, u64 address, struct buffer *out)
{
    struct cursor in = cursor_over(code);
    u32 word = cursor_u32(&in);
    if (in.failed)
        return false;
    pthread_once(&capstone.once, load_capstone);
    cs_insn *read;
    if (guard_name(word)) {
        buffer_add_text(out, guard_name(word));
    } else if (capstone.disassemble &&
               capstone.disassemble(capstone.handle, code.data, A64_BYTES, address, 1, &read)) {
        buffer_printf(out, "%s%s%s", read->mnemonic, *read->op_str ? " " : "", read->op_str);
        capstone.release(read, 1);
    } else {
        buffer_printf(out, ".inst 0x%08x", word);
    }
    return true;
}

static struct assembly_step step(struct bytes code, u64 address)
{
    struct cursor in = cursor_over(code);
    u32 word = cursor_u32(&in);
    struct assembly_step out = { A64_BYTES, true, a64_far_target(word, address) };
    out.jumps = a64_is_b(word) || a64_branch_target(word, address, &out.target);
    return out;
}

const struct assembly_language assembly_arm64 = { step, spell };
