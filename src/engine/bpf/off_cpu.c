#include "engine/bpf/off_cpu.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/wait_reason.h"
#include "engine/perf_event/ring.h"
#include "target/memory/cached_memory.h"

#define INTERRUPTER_BYTES (2 * (size_t)getpagesize())

struct raw_sample bpf_raw_sample(const struct sample_record *record)
{
    return (struct raw_sample){
        .time_ns = record->header.time_ns,
        .weight = record->cpu_ns,
        .pid = record->pid,
        .tid = record->tid ? record->tid : record->pid,
        .inner_pid = record->inner_pid,
        .inner_tid = record->inner_tid,
        .uid = record->uid,
        .cpu = record->header.cpu,
        .thread_pointer = record->thread_pointer,
        .comm = record->comm,
        .is_kernel_thread = record->flags & SAMPLE_KERNEL_THREAD,
        .kernel_count = record->kernel_count,
        .native_count = record->native_count,
        .native_status = record->native_status,
        .tables_as_of_ns = record->tables_as_of_ns,
        .tables_were_torn = record->flags & SAMPLE_TABLES_CHANGED,
        .managed.outcomes = { record->managed[0], record->managed[1], record->managed[2] },
    };
}

struct wait_details bpf_recorded_wait(const struct bpf_off_cpu *waits,
                                      const struct wait_details *details)
{
    struct wait_details wait = *details;
    wait_cut(&wait, waits->start_ns, waits->stop_ns);
    return wait;
}

// Runs an iterator over all tasks, and appends what it writes.
static bool run_iterator(struct bpf_link *link, struct buffer *out)
{
    scoped(fd_close) int fd = bpf_iter_create(bpf_link__fd(link));
    if (fd < 0)
        return false;
    // The kernel breaks off a read that has gone through many tasks without a result.
    while (!file_read_fd(fd, SIZE_MAX, out)) {
        if (errno != EAGAIN)
            return false;
    }
    return true;
}

static void unmap_interrupter(void *ring)
{
    if (ring)
        munmap(ring, INTERRUPTER_BYTES);
}

// A ring that is mapped read-only overwrites itself, and so needs no reader.
struct error *bpf_off_cpu_add_cpu(struct bpf_off_cpu *waits, u32 cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_type = PERF_SAMPLE_RAW,
        .sample_period = 1,
        .wakeup_events = 1,
    };
    scoped(fd_close) int fd = perf_event_open(&attributes, -1, cpu, 0);
    void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, INTERRUPTER_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    vector_resize(&waits->rings, max_u64(waits->rings.count, cpu + 1));
    unmap_interrupter(waits->rings.items[cpu]);
    waits->rings.items[cpu] = ring == MAP_FAILED ? NULL : ring;
    if (ring == MAP_FAILED ||
        bpf_map_update_elem(bpf_map__fd(waits->program->maps.interrupters), &cpu, &fd, BPF_ANY) < 0)
        return error_from_errno("cannot set up --idle on CPU %u", cpu);
    return NULL;
}

void bpf_off_cpu_enable(struct sampler_bpf *program)
{
    struct bpf_program *const programs[] = {
        program->progs.on_switch,          program->progs.on_waking,
        program->progs.on_resume,          program->progs.start_clocks,
        program->progs.list_waiting,       program->progs.on_packet_queued,
        program->progs.on_packet_received, program->progs.on_queue_delivered,
        program->progs.on_interrupt,       program->progs.on_interrupt_end,
        program->progs.on_switch_end,
    };
    for (size_t i = 0; i < array_count(programs); i++)
        bpf_program__set_autoload(programs[i], true);
    bpf_map__set_max_entries(program->maps.clocks, THREAD_LIMIT);
}

static void attach_if_there(struct bpf_off_cpu *waits, struct bpf_program *program,
                            const char *tracepoint)
{
    struct bpf_link *link = bpf_program__attach_raw_tracepoint(program, tracepoint);
    if (link)
        vector_push(&waits->links, link);
}

// A kernel that lacks one of these tracepoints lacks that kind of interrupt.
static void watch_interrupts(struct bpf_off_cpu *waits)
{
    static const char *const kinds[] = { "irq_handler", "hrtimer_expire", "irq_work", "ipi" };
    for (size_t i = 0; i < 2 * array_count(kinds); i++) {
        bool is_end = i % 2;
        scoped(memory_free) char *name =
            text_format("%s_%s", kinds[i / 2], is_end ? "exit" : "entry");
        attach_if_there(waits,
                        is_end ? waits->program->progs.on_interrupt_end
                               : waits->program->progs.on_interrupt,
                        name);
    }
}

struct error *bpf_off_cpu_open(struct bpf_off_cpu *waits, struct sampler_bpf *program,
                               const u32_vector *cpus)
{
    *waits =
        (struct bpf_off_cpu){ .program = program, .start_ns = UINT64_MAX, .stop_ns = UINT64_MAX };
    watch_interrupts(waits);
    attach_if_there(waits, program->progs.on_switch_end, "sched_exit_tp");
    struct error *err = NULL;
    for (size_t i = 0; !err && i < cpus->count; i++)
        err = bpf_off_cpu_add_cpu(waits, cpus->items[i]);
    return err;
}

struct error *bpf_off_cpu_start(struct bpf_off_cpu *waits, u64 time_ns)
{
    waits->start_ns = time_ns;
    return run_iterator(waits->program->links.start_clocks, &waits->listing)
               ? NULL
               : error_from_errno("cannot find the threads that are waiting");
}

static void list_between(struct bpf_off_cpu *waits, u64 from_ns, u64 until_ns)
{
    waits->program->exchange->listed_from_ns = from_ns;
    waits->program->exchange->listed_until_ns = until_ns;
    waits->listing.count = 0;
    run_iterator(waits->program->links.list_waiting, &waits->listing);
}

void bpf_off_cpu_list(struct bpf_off_cpu *waits)
{
    waits->lists_long_waits = false;
    list_between(waits, 0, UINT64_MAX);
}

void bpf_off_cpu_list_long(struct bpf_off_cpu *waits, bool again)
{
    u64 from_ns = again ? 0 : waits->noted_until_ns;
    waits->noted_until_ns = clock_now_ns() - LONG_WAIT_NS;
    waits->lists_long_waits = true;
    list_between(waits, from_ns, waits->noted_until_ns);
}

struct listed_wait {
    int clocks_fd;
    const struct waiting_record *record;
};

// If the thread has run, the kernel has sent the whole wait.
static bool has_stayed(void *context)
{
    const struct listed_wait *listed = context;
    struct thread_clock clock;
    return bpf_map_lookup_elem(listed->clocks_fd, &listed->record->kernel_tid, &clock) == 0 &&
           clock.since_ns == listed->record->wait.start_ns && clock.phase != PHASE_ON_CPU;
}

void bpf_off_cpu_deliver(struct bpf_off_cpu *waits, struct collector *collector)
{
    const struct waiting_record *records = (const void *)waits->listing.items;
    for (size_t i = 0; i < waits->listing.count / sizeof(*records); i++) {
        struct listed_wait listed = { bpf_map__fd(waits->program->maps.clocks), &records[i] };
        struct live_memory live = live_memory_of(records[i].sample.tid);
        scoped(cached_memory_clear) struct cached_memory memory = cached_memory_of(&live.memory);
        struct wait_details wait = bpf_recorded_wait(waits, &records[i].wait);
        struct raw_sample sample = bpf_raw_sample(&records[i].sample);
        sample.wait_is_open = waits->lists_long_waits;
        sample.wait = &wait;
        sample.kernel = records[i].kernel;
        sample.resume = &records[i].walk;
        sample.memory = &memory.memory;
        collector_sample_blocked(collector, &sample, has_stayed, &listed);
    }
}

void bpf_off_cpu_close(struct bpf_off_cpu *waits)
{
    for (size_t i = 0; i < waits->rings.count; i++)
        unmap_interrupter(waits->rings.items[i]);
    vector_free(&waits->rings);
    for (size_t i = 0; i < waits->links.count; i++)
        bpf_link__destroy(waits->links.items[i]);
    vector_free(&waits->links);
    buffer_free(&waits->listing);
}
