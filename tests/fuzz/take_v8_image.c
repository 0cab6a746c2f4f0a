// take_v8_image FILE START TID: writes the image of a blocked thread of a V8 that is in FILE,
// mapped from START on.
#include <fcntl.h>
#include <stdio.h>

#include "base/scope.h"
#include "memory_image.h"
#include "runtime/probe.h"
#include "target/proc/blocked_thread.h"
#include "v8_image.h"

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc == 4 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
    struct elf_file *elf;
    if (elf_file_open(fd, &elf))
        return 2;
    u32 tid = (u32)strtoul(argv[3], NULL, 10);
    struct unwind_table *unwind = unwind_table_new(elf);
    struct runtime_file *probed = runtime_files_probe(elf, unwind);
    const struct v8_file *file = (const struct v8_file *)probed;
    struct blocked_thread blocked;
    if (!probed || probed->id != RUNTIME_V8 || !blocked_thread_read(tid, &blocked))
        return 2;

    struct v8_image_header header = {
        .config = file->config,
        .type_scope_info = file->names.type_scope_info,
        .type_bytes = file->names.type_bytes,
        .type_trusted_bytes = file->names.type_trusted_bytes,
        .first_nonstring_type = file->names.first_nonstring_type,
        .scope_starts_with_positions = file->names.scope_starts_with_positions,
        .has_breakable_positions = file->names.has_breakable_positions,
        .bytecode_count = (u8)file->bytecode_count,
        .opcode_count = (u8)file->translation_opcodes.count,
        .registers = blocked_thread_walk(&blocked).registers,
    };
    header.config.builtins += strtoull(argv[2], NULL, 16);
    memcpy(header.bytecode_sizes, file->bytecode_sizes, sizeof(header.bytecode_sizes));
    memcpy(header.opcode_operands, file->translation_opcodes.operands,
           sizeof(header.opcode_operands));
    struct noting_memory memory = noting_memory_of(tid);
    size_t named = v8_image_explore(&header, &memory.memory);
    fwrite(&header, sizeof(header), 1, stdout);
    noting_memory_print(&memory);
    runtime_files_free(probed);
    unwind_table_free(unwind);
    elf_file_close(elf);
    return named ? 0 : 1;
}
