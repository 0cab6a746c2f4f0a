#include "runtime/hotspot/hotspot.h"

#include <string.h>

#include "base/text.h"

bool hotspot_is_library(const char *path)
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

bool hotspot_keeps_frame_pointers(struct elf_file *library, u64 bias, struct memory *memory,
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
