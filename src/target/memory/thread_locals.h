// Finds a thread-local variable of a process, for thread_local_address() to find in each thread.
#pragma once

#include "binary/elf/elf_file.h"
#include "target/memory/memory.h"
#include "target/memory/walk_port.h"
#include "walk/thread_local.h"

// `symbol` is an STT_TLS of the file, which `memory` has loaded at `bias`. For a library the answer
// is what the loader has written into its GOT, so this is false until it has done that.
bool thread_local_find(struct elf_file *file, u64 bias, struct memory *memory,
                       const struct elf_symbol *symbol, struct thread_local_variable *out);

// Whether the file was linked with musl, whose threads are laid out otherwise than glibc's.
bool thread_locals_are_musl(struct elf_file *file);
