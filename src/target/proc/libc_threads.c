#include "target/proc/libc_threads.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/tls.h"
#include "base/text.h"

struct mutex {
    u32 lock, count, owner, users, kind, spins;
    u64 previous, next; // In the owner's list of robust mutexes.
};

enum {
    MUTEX_TYPE = 3,
    MUTEX_RECURSIVE = 1,
    MUTEX_ROBUST = 16,
    MUTEX_INHERITS = 32,
    MUTEX_KINDS = 0x3f3,
    MUTEX_CONTENDED = 2,
    MUTEX_BELOW_CEILING = (1 << 19) - 1,
};

struct rwlock {
    u32 readers, writers, phase_futex, writers_futex, padding[2], writer, shared;
};

enum { RWLOCK_WRITE_LOCKED = 3, RWLOCK_FUTEX_TAKEN = 3 };

bool pthread_is_library(const char *path)
{
    const char *name = text_base_name(path);
    return text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2.") ||
           text_starts_with(name, "libpthread");
}

static bool is_descriptor(struct memory *memory, u64 address)
{
    u64 words[PTHREAD_HEAD_WORDS];
    return memory_read(memory, address, words, sizeof(words)) &&
           pthread_head_matches(words, address);
}

// Each thread gives the kernel the address of a list that is in its descriptor.
u64 pthread_find_id(struct memory *memory, u32 tid)
{
    u64 list = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &list, &size) < 0)
        return 0;
    return is_descriptor(memory, list - PTHREAD_ROBUST_OFFSET) ? list - PTHREAD_ROBUST_OFFSET : 0;
}

u64 pthread_id_at(struct memory *memory, u64 thread_register)
{
    if (!PTHREAD_BELOW_MAX || !thread_register)
        return thread_register;
    // Only the words from the smallest descriptor on are sure to be mapped, and no others count.
    enum { SPARE_WORDS = (PTHREAD_BELOW_MAX - PTHREAD_BELOW_MIN) / sizeof(u64) };
    u64 words[SPARE_WORDS + PTHREAD_HEAD_WORDS] = { 0 };
    if (memory_read(memory, thread_register - PTHREAD_BELOW_MIN, words + SPARE_WORDS,
                    PTHREAD_HEAD_WORDS * sizeof(u64))) {
        for (u64 i = 0; i <= SPARE_WORDS; i++) {
            u64 id = thread_register - PTHREAD_BELOW_MAX + i * sizeof(u64);
            if (pthread_head_matches(words + i, id))
                return id;
        }
    }
    return thread_register - PTHREAD_BELOW_MUSL;
}

// Only glibc has versions on its symbols.
bool pthread_is_musl(struct elf_file *file)
{
    struct bytes names = elf_file_section(file, ".dynstr").data;
    return names.size && !memmem(names.data, names.size, "GLIBC_2", strlen("GLIBC_2"));
}

u32 pthread_read_owner(struct memory *memory, u64 address)
{
    u32 word;
    return memory_read(memory, address, &word, sizeof(word)) ? word & FUTEX_TID_MASK : 0;
}

// The address of the owner's tid, or 0.
static u64 mutex_owner(struct memory *memory, const struct futex_wait *futex)
{
    struct mutex mutex;
    if (!memory_read(memory, futex->address, &mutex, sizeof(mutex)) || mutex.kind & ~MUTEX_KINDS)
        return 0;
    if (futex->inherits_priority)
        return mutex.kind & MUTEX_INHERITS ? futex->address : 0;
    if (mutex.kind & MUTEX_ROBUST)
        return futex->value & FUTEX_WAITERS ? futex->address : 0;
    bool fits = (futex->value & MUTEX_BELOW_CEILING) == MUTEX_CONTENDED && mutex.users &&
                (mutex.count <= 1 || (mutex.kind & MUTEX_TYPE) == MUTEX_RECURSIVE) &&
                !mutex.previous && !mutex.next;
    return fits ? futex->address + offsetof(struct mutex, owner) : 0;
}

static bool is_written_rwlock(struct memory *memory, u64 address)
{
    struct rwlock lock;
    return address % 8 == 0 && memory_read(memory, address, &lock, sizeof(lock)) &&
           (lock.readers & RWLOCK_WRITE_LOCKED) == RWLOCK_WRITE_LOCKED && lock.phase_futex & 1 &&
           lock.writers_futex & 1 && !lock.padding[0] && !lock.padding[1] && lock.shared <= 1;
}

// Readers wait on one of its futexes, and writers on the other. 0 if it is neither.
static u64 rwlock_of(struct memory *memory, const struct futex_wait *futex)
{
    u64 address = (futex->address - offsetof(struct rwlock, phase_futex)) & ~7ULL;
    return futex->value == RWLOCK_FUTEX_TAKEN && is_written_rwlock(memory, address) ? address : 0;
}

bool pthread_find_wait(struct memory *memory, const struct futex_wait *futex, struct lock_wait *out)
{
    struct lock_wait wait = { .has_timeout = futex->has_timeout, .owner_form = OWNER_TID };
    if (is_descriptor(memory, futex->address - PTHREAD_TID_OFFSET)) {
        wait.kind = LOCK_JOIN;
        wait.owner = futex->address;
    } else if ((wait.owner = mutex_owner(memory, futex))) {
        wait.kind = LOCK_MUTEX;
        wait.address = futex->address;
    } else if ((wait.address = rwlock_of(memory, futex))) {
        wait.kind = LOCK_RWLOCK;
        wait.owner = wait.address + offsetof(struct rwlock, writer);
    } else {
        return false;
    }
    *out = wait;
    return true;
}
