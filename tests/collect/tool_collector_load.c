// Feeds the collector what a large busy machine would, as fast as it takes it.
// usage: tool_collector_load OUTPUT SAMPLES PROCESSES THREADS_EACH
//
// 256 CPUs tick at 999 Hz. Each process has this program's own code, and each thread wanders over
// one random call graph of addresses in it, so that frames get real names, lines and inlines.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "collect/collector_events.h"
#include "collect/collector_samples.h"
#include "target/memory/copied_memory.h"

enum { CPUS = 256, RATE_HZ = 999, TICKS_PER_NAMING = 25, NAMINGS_PER_FLUSH = 3 };
enum { LEVELS = 48, PLACES = 100, PATHS = 20000, FIRST_ID = 1 << 22 };

extern const char __executable_start[], etext[];

struct path {
    size_t depth;
    struct native_frame frames[LEVELS]; // Innermost first.
};

static u32 below(u32 bound)
{
    static u64 state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (u32)((state >> 32) * bound >> 32);
}

// Each path branches off an earlier one.
static struct path *make_paths(void)
{
    u64 end = (uintptr_t)etext, size = (end - (uintptr_t)__executable_start) / 2;
    struct path *paths = alloc_zeroed(PATHS, sizeof(*paths));
    for (u32 i = 0; i < PATHS; i++) {
        struct path *path = &paths[i];
        const struct path *trunk = &paths[below(i)];
        size_t shared = i ? trunk->depth - below(12) : 0;
        path->depth = 24 + below(LEVELS - 24);
        for (size_t level = 0; level < path->depth; level++) {
            u64 place = level * PLACES + below(PLACES);
            u64 own = end - size + size * place / ((u64)LEVELS * PLACES);
            path->frames[path->depth - 1 - level].address =
                level < shared ? trunk->frames[trunk->depth - 1 - level].address : own;
        }
    }
    return paths;
}

// Their ids are above any that the kernel gives, so nothing of another process is read.
static void start_tasks(struct collector *collector, u64 time_ns, u32 processes, u32 threads_each)
{
    u32 self = (u32)getpid();
    collector_adopt(collector, self, 0);
    for (u32 i = 0; i < processes * threads_each; i++) {
        u32 pid = FIRST_ID + i - i % threads_each;
        u32 parent = i % threads_each ? pid : self;
        collector_fork(collector, time_ns, pid, FIRST_ID + i, parent, parent);
    }
}

static void feed(struct collector *collector, u64 time_ns, u64 samples, u32 threads,
                 u32 threads_each)
{
    struct path *paths = make_paths();
    struct copied_memory nothing = copied_memory_new();
    for (u64 i = 0; i < samples; i++) {
        // A few paths are hot, and there is a long tail.
        const struct path *path = &paths[below(1 + below(1 + below(PATHS)))];
        u32 thread = (u32)(i % threads);
        struct raw_sample sample = {
            .time_ns = time_ns += NS_PER_S / RATE_HZ / CPUS,
            .pid = FIRST_ID + thread - thread % threads_each,
            .tid = FIRST_ID + thread,
            .cpu = i % CPUS,
            .comm = "worker",
            .native = path->frames,
            .native_count = path->depth,
            .native_status = NATIVE_ROOT,
            .memory = &nothing.memory,
        };
        collector_sample(collector, &sample);
        if ((i + 1) % (CPUS * TICKS_PER_NAMING))
            continue;
        collector_name(collector);
        if ((i + 1) % (CPUS * TICKS_PER_NAMING * NAMINGS_PER_FLUSH) == 0)
            error_free(collector_flush(collector, false));
    }
    copied_memory_free(&nothing);
    free(paths);
}

int main(int argc, char **argv)
{
    int fd = argc == 5 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return 2;
    u32 processes = (u32)atoi(argv[3]), threads_each = (u32)atoi(argv[4]);
    u64 start_ns = clock_now_ns();
    struct session session = { .engine = "synthetic", .rate_hz = RATE_HZ, .cpu_count = CPUS };
    struct writer *writer = writer_new(fd, argv[1], &session);
    struct collector *collector =
        collector_new(writer, &(struct collector_options){ .start_ns = start_ns });

    collector_lock(collector);
    u64 begin_ns = start_ns + NS_PER_S;
    start_tasks(collector, begin_ns, processes, threads_each);
    feed(collector, begin_ns, strtoull(argv[2], NULL, 10), processes * threads_each, threads_each);
    struct error *err = collector_flush(collector, true);
    collector_unlock(collector);
    collector_free(collector);
    writer_free(writer);
    if (err)
        fprintf(stderr, "%s\n", err->message);
    return err != NULL;
}
