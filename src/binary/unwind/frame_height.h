// The height of a frame in a file's code. arch/frame_height.h explains it.
#pragma once

#include "arch/frame_height.h"
#include "binary/unwind/unwind.h"

// `base` is a register's number. The work is linear in the size of the function.
struct frame_height frame_height_find(struct elf_file *file, struct unwind_table *table,
                                      u64 elf_addr, u8 base);
