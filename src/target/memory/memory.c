#include "target/memory/memory.h"

#include <sys/uio.h>

static bool live_read(struct memory *memory, u64 address, void *out, size_t size)
{
    struct iovec local = { out, size };
    struct iovec remote = { (void *)address, size };
    pid_t tid = (pid_t)((struct live_memory *)memory)->tid;
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

struct live_memory live_memory_of(u32 tid)
{
    return (struct live_memory){ .memory.read = live_read, .tid = tid };
}

static bool layered_read(struct memory *memory, u64 address, void *out, size_t size)
{
    const struct layered_memory *layers = (const struct layered_memory *)memory;
    return memory_read(layers->first, address, out, size) ||
           memory_read(layers->second, address, out, size);
}

struct layered_memory layered_memory_of(struct memory *first, struct memory *second)
{
    return (struct layered_memory){ { layered_read }, first, second };
}
