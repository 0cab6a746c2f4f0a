// glibc's threads and locks. Their layouts have held since 2.25.
#pragma once

#include "binary/elf/elf_file.h"
#include "target/memory/memory.h"
#include "target/proc/lock_wait.h"
#include "target/proc/system_call.h"

// Whether that is the path of the C library, or of the part that older ones keep threads in.
bool pthread_is_library(const char *path);

// The pthread id of a live thread, found without stopping it, or 0.
u64 pthread_find_id(struct memory *memory, u32 tid);

// The same from the thread's register: see arch/tls.h. 0 if the register is 0.
u64 pthread_id_at(struct memory *memory, u64 thread_register);

// Whether the file was linked against musl.
bool pthread_is_musl(struct elf_file *file);

// Recognises a wait for a mutex, for a rwlock's writer, or for a thread's end. Any futex can have
// the shape of a lock, so the thread's stack must still confirm the first two.
bool pthread_find_wait(struct memory *memory, const struct futex_wait *futex,
                       struct lock_wait *out);

// The tid at the `owner` of an OWNER_TID, or 0.
u32 pthread_read_owner(struct memory *memory, u64 address);
