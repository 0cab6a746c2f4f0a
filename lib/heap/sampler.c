#include "heap/sampler.h"

#include <signal.h>

#include "heap/channel.h"
#include "heap/random.h"
#include "heap/thinning.h"

#define NEVER_BYTES (UINT64_C(1) << 63)

__thread __attribute__((tls_model("initial-exec"))) struct heap_thread heap_thread;

bool heap_is_sampling(void)
{
    return heap_library.settings.interval_bytes && !load(heap_library.is_sandboxed) &&
           !load(heap_process.has_ended);
}

static uint64_t draw(void)
{
    return heap_random_exponential(&heap_thread.random, heap_library.settings.interval_bytes);
}

// A library that is late may be started again.
static bool may_sample_again(void)
{
    return heap_library.is_late ? heap_library.settings.interval_bytes : heap_is_sampling();
}

uint64_t heap_first_draw(void)
{
    static uint64_t thread_count;
    if (!load(heap_library.is_configured))
        heap_start();
    if (!load(heap_library.is_configured))
        return 0;
    if (!may_sample_again())
        return NEVER_BYTES;
    uint64_t seed = heap_library.settings.seed ?: heap_now_ns() ^ (uintptr_t)&heap_thread << 16;
    heap_thread.random += heap_random(&seed) + add(thread_count, 1);
    heap_thread.random = heap_random(&heap_thread.random);
    return draw();
}

// Otherwise all children of one parent would sample the same allocations.
void heap_sampler_forked(void)
{
    heap_thread.random ^= heap_process.pid;
    heap_thread.left_bytes = 0;
}

// A handler could leave by longjmp, or fork, while a record is half written. A fault must still
// reach its handler, as when the stack runs out.
static uint64_t hold_signals(void)
{
    uint64_t faults = 1 << (SIGSEGV - 1) | 1 << (SIGBUS - 1) | 1 << (SIGILL - 1) |
                      1 << (SIGFPE - 1) | 1 << (SIGTRAP - 1) | 1 << (SIGSYS - 1);
    uint64_t held = ~faults, before = 0;
    raw_call(rt_sigprocmask, SIG_BLOCK, &held, &before, sizeof(held));
    return before;
}

static void release_signals(uint64_t before)
{
    raw_call(rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
}

static bool is_own_process(void)
{
    uint32_t pid = (uint32_t)raw_call(getpid, 0), known = 0;
    return swap_if(heap_process.pid, &known, pid) || known == pid;
}

static void send_free(uint32_t slot)
{
    if (heap_python_is_finalizing())
        heap_report_shutdown();
    heap_channel_send((struct heap_record){ .kind = HEAP_RECORD_FREE, .where = slot });
    heap_set_release(slot);
}

static void cover_mapping(uint64_t start, uint64_t end)
{
    for (uint64_t was = load(heap_process.mapped_start); !was || start < was;) {
        if (swap_if(heap_process.mapped_start, &was, start))
            break;
    }
    for (uint64_t was = load(heap_process.mapped_end); end > was;) {
        if (swap_if(heap_process.mapped_end, &was, end))
            break;
    }
}

static void send_sample(struct heap_record record, void *block)
{
    if (record.kind == HEAP_RECORD_MAP) {
        record.where = (uintptr_t)block;
        cover_mapping(record.where, record.where + record.size);
        heap_channel_send_sample(record);
        return;
    }
    // A block that is still there was freed in a way that we do not see.
    uint32_t stale = heap_detach(block);
    if (stale)
        send_free(stale);
    record.where = heap_set_add(block);
    if (!record.where)
        add(heap_process.channel->lost_allocations, 1);
    else if (!heap_channel_send_sample(record))
        heap_set_release(heap_set_detach(block));
}

static void take_sample(enum heap_record_kind kind, void *block, size_t size)
{
    uint64_t start_ns = heap_now_ns();
    uint32_t halvings = heap_thinning_halvings(size, start_ns);
    if (halvings && heap_random(&heap_thread.random) >> (64 - halvings))
        return;
    uint64_t signals = hold_signals();
    if (is_own_process() && heap_channel_open())
        send_sample((struct heap_record){ .kind = kind, .halvings = halvings, .size = size },
                    block);
    release_signals(signals);
    heap_thinning_charge(size, start_ns, heap_now_ns());
}

void heap_sample(uint64_t left_bytes, enum heap_record_kind kind, void *block, size_t size)
{
    if (left_bytes && block && heap_is_sampling())
        take_sample(kind, block, size);
    heap_thread.left_bytes = !left_bytes ? 0 : may_sample_again() ? draw() : NEVER_BYTES;
}

void heap_report_free(uint32_t slot)
{
    if (!heap_is_sampling() || !load(heap_process.channel)) {
        heap_set_release(slot);
        return;
    }
    uint64_t signals = hold_signals();
    send_free(slot);
    release_signals(signals);
}

static void report(struct heap_record record)
{
    if (!heap_is_sampling() || !load(heap_process.channel))
        return;
    uint64_t signals = hold_signals();
    heap_channel_send(record);
    release_signals(signals);
}

void heap_report_shutdown(void)
{
    if (!__atomic_exchange_n(&heap_process.has_shut_down, true, __ATOMIC_ACQ_REL))
        report((struct heap_record){ .kind = HEAP_RECORD_SHUTDOWN });
}

void heap_report_unmap(void *start, size_t size)
{
    uint64_t address = (uintptr_t)start;
    if (address < load(heap_process.mapped_end) && address + size > load(heap_process.mapped_start))
        report((struct heap_record){ .kind = HEAP_RECORD_UNMAP, .where = address, .size = size });
}

bool heap_sampler_restart(void)
{
    if (load(heap_library.is_sandboxed))
        return false;
    uint64_t signals = hold_signals();
    bool is_open = heap_channel_replace();
    release_signals(signals);
    return is_open;
}

void heap_sampler_stop(void)
{
    // The child of a vfork restricts only itself, but this memory is its parent's too.
    if (heap_is_sampling() && !is_own_process())
        return;
    report((struct heap_record){ .kind = HEAP_RECORD_SANDBOX });
    store(heap_library.is_sandboxed, true);
}
