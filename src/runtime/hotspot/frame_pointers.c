#include "runtime/hotspot/hotspot.h"

#include <string.h>

#include "base/text.h"

static bool is_library(const char *path)
{
    return text_equal(text_base_name(path), "libjvm.so");
}

static bool find_flag(void *elf_addr, const struct elf_symbol *symbol)
{
    if (symbol->type != STT_OBJECT || !text_equal(symbol->name, "PreserveFramePointer"))
        return true;
    *(u64 *)elf_addr = symbol->elf_addr;
    return false;
}

// Without -XX:+PreserveFramePointer, compiled methods use that register for data or leave it alone.
// The JVM's own variable decides; where that cannot be read, the command line does.
static bool keeps_frame_pointers(struct elf_file *library, u64 bias, struct memory *memory,
                                 const char *command)
{
    u64 elf_addr = 0;
    u8 flag;
    if (library && memory)
        elf_file_each_symbol(library, find_flag, &elf_addr);
    if (elf_addr && memory_read(memory, bias + elf_addr, &flag, sizeof(flag)))
        return flag;
    return strstr(command, "-XX:+PreserveFramePointer") &&
           !strstr(command, "-XX:-PreserveFramePointer");
}

const struct jit_compiler hotspot_compiler = {
    .is_library = is_library,
    .keeps_frame_pointers = keeps_frame_pointers,
    .frame_pointer_advice =
        "Java stacks end at their innermost method: run java with -XX:+PreserveFramePointer",
    .perf_map_advice =
        "Java methods have no names: run java with -XX:+UnlockDiagnosticVMOptions "
        "-XX:+DumpPerfMapAtExit, or run \"jcmd PID Compiler.perfmap\" while recording",
};
