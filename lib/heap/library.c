// The library's start.
#include "heap/library.h"

#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "heap/environment.h"
#include "heap/objects.h"
#include "heap/process.h"
#include "heap/sampler.h"

struct heap_library heap_library;
struct heap_process heap_process;

static int (*vdso_clock)(clockid_t clock, struct timespec *now);

// glibc has the first, and musl the second.
__attribute__((weak)) int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
__attribute__((weak)) int pthread_atfork(void (*)(void), void (*)(void), void (*)(void));

// AddressSanitizer ends a program in which it is not the first library. An exec that we see leaves
// us out of such a program; this is for the others.
HOOK(const char *, __asan_default_options, (void))
{
    return "verify_asan_link_order=0";
}

uint64_t heap_now_ns(void)
{
    struct timespec now = { 0 };
    if (vdso_clock)
        vdso_clock(CLOCK_MONOTONIC, &now);
    else
        raw_call(clock_gettime, CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void *heap_map_wiped(size_t size)
{
    long address = raw_call(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (address < 0)
        return NULL;
    raw_call(madvise, address, size, MADV_WIPEONFORK);
    return (void *)address;
}

bool heap_parse_settings(const char *text, struct heap_settings *out)
{
    uint64_t numbers[sizeof(*out) / sizeof(uint64_t)] = { 0 };
    for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++, text++) {
        for (; (*text >= '0' && *text <= '9') || (*text >= 'a' && *text <= 'f'); text++)
            numbers[i] =
                numbers[i] << 4 | (uint64_t)(*text <= '9' ? *text - '0' : *text - 'a' + 10);
        if (*text != ':')
            return false;
    }
    memcpy(out, numbers, sizeof(*out));
    return true;
}

bool heap_claim_process(void)
{
    heap_process.pid = (uint32_t)raw_call(getpid, 0);
    return raw_call(madvise, &heap_process, sizeof(heap_process), MADV_WIPEONFORK) == 0;
}

static void configure(void)
{
    const char *text = heap_environment_settings(environ);
    struct heap_settings settings;
    if (heap_library.is_late || !text || strlen(text) >= sizeof(heap_library.settings_text) ||
        !heap_parse_settings(text, &settings) || !heap_claim_process())
        return;
    memcpy(heap_library.settings_text, text, strlen(text));
    heap_library.settings = settings;
    heap_hook_allocators();
}

void heap_start(void)
{
    if (!load(heap_library.is_resolved)) {
        struct heap_object own = { 0 };
        heap_object_holding((uint64_t)heap_start, &own);
        heap_library.path = own.path;
        heap_library.code_start = own.start;
        heap_library.code_end = own.end;
        heap_library.is_late = heap_library.is_late || !heap_find_next("dl_iterate_phdr", NULL);
        vdso_clock = heap_find_first(HEAP_VDSO_CLOCK, NULL);
        heap_resolve_malloc();
        heap_resolve_mmap();
        heap_resolve_exec();
        heap_resolve_sandbox();
        heap_resolve_python();
        store(heap_library.is_resolved, true);
    }
    // The C library sets `environ` only in its own constructor.
    static bool is_claimed;
    if (environ && !__atomic_exchange_n(&is_claimed, true, __ATOMIC_ACQ_REL)) {
        configure();
        store(heap_library.is_configured, true);
    }
}

static void begin_child(void)
{
    if (heap_library.is_sandboxed)
        return;
    heap_process.pid = (uint32_t)raw_call(getpid, 0);
    heap_sampler_forked();
}

void heap_follow_forks(void)
{
    if (__register_atfork)
        __register_atfork(NULL, NULL, begin_child, NULL);
    else if (pthread_atfork)
        pthread_atfork(NULL, NULL, begin_child);
}

__attribute__((constructor)) static void construct(void)
{
    heap_start();
    if (!heap_library.is_late)
        environ = heap_environment_without_additions(environ, heap_library.path);
    if (heap_library.settings.interval_bytes)
        heap_follow_forks();
}
