#include "annotate/zones/reader.h"

#include <sys/stat.h>

#include "annotate/zones/address.h"
#include "annotate/zones/records.h"
#include "annotate/zones/shared_file.h"
#include "annotate/zones/threads.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd_listener.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_observers.h"
#include "stackline/ticks.h"
#include "target/proc/procfs.h"

// A thread that does nothing but zones fills the default pool in about 100 ms.
#define BUSY_INTERVAL_NS (2 * NS_PER_MS)
#define ACTIVE_INTERVAL_NS (20 * NS_PER_MS)
#define QUIET_INTERVAL_NS (100 * NS_PER_MS)
enum { BUSY_WORDS_PER_MS = 4000 };

#define SEARCH_INTERVAL_NS (200 * NS_PER_MS)
#define PATIENCE_NS (2 * NS_PER_S)
// A record has only the low bits of its time, so it must be read before they come round.
#define STALE_NS (300 * NS_PER_S)
// The counter's rate is measured over one to two of these, and so follows the clock's corrections.
#define CALIBRATION_NS (2 * NS_PER_S)

enum { MAX_PROGRAMS = 8192, MAX_COPIES = 16, MAX_OFFERS_PER_DRAIN = 4096 };

// One copy of the library in one process.
struct program {
    struct zone_file file;
    u32 pid;
    bool has_process;
    u64 process_start_ns;
    u64 found_ns, read_ns;
    s64 clock_offset_ns; // Of its time namespace.
    bool is_further_copy;
};

struct zone_reader {
    struct collector *collector;
    struct fd_listener offers;
    char address[ZONE_ADDRESS_SIZE]; // All zeros if programs are found by their mappings alone.
    vector(struct program) programs;
    struct zone_instant older, old;
    u64 drained_ns, active_ns, due_ns, next_search_ns;
    u32 searches;
};

static void close_programs(struct zone_reader *reader)
{
    fd_listener_close(&reader->offers);
    for (size_t i = 0; i < reader->programs.count; i++)
        zone_file_close(&reader->programs.items[i].file);
    vector_free(&reader->programs);
}

static void close_reader(void *reader)
{
    close_programs(reader);
    free(reader);
}

static void note(struct zone_reader *reader, u32 pid, const char *what, const char *why)
{
    scoped(memory_free) char *text = text_format("zones of process %u %s: %s", pid, what, why);
    collector_note(reader->collector, text);
}

// `process` is NULL for an offer, which anyone can make.
static void add_program(struct zone_reader *reader, u32 pid, const struct process *process, int fd)
{
    struct stat status;
    size_t copies = 0;
    if (fstat(fd, &status) < 0)
        return;
    for (size_t i = 0; i < reader->programs.count; i++) {
        if (reader->programs.items[i].file.inode == status.st_ino)
            return;
        copies += reader->programs.items[i].pid == pid;
    }
    struct program program = { .pid = pid, .found_ns = clock_now_ns() };
    const char *problem = copies >= MAX_COPIES || reader->programs.count >= MAX_PROGRAMS
                              ? "there are too many files of zones"
                              : zone_file_open(&program.file, fd);
    if (problem) {
        if (process || collector_process(reader->collector, pid, UINT64_MAX))
            note(reader, pid, "are missing", problem);
        return;
    }
    program.has_process = process != NULL;
    program.process_start_ns = process ? process->start_ns : 0;
    if (!program.file.uses_tsc)
        clock_offset_of(pid, &program.clock_offset_ns);
    vector_push(&reader->programs, program);
}

static void take_offers(struct zone_reader *reader)
{
    struct fd_offer offer;
    for (int i = 0;
         i < MAX_OFFERS_PER_DRAIN && fd_listener_next(&reader->offers, clock_now_ns(), &offer);
         i++) {
        if (offer.fd >= 0)
            add_program(reader, offer.pid, NULL, offer.fd);
        fd_close(&offer.fd);
    }
}

static bool on_mapping(void *reader, struct process *process, const struct mapping_event *mapping,
                       bool was_announced)
{
    if (!zone_file_is_beacon(mapping))
        return false;
    scoped(fd_close) int fd = zone_file_locate(mapping);
    if (fd >= 0)
        add_program(reader, process->pid, process, fd);
    return true;
}

struct search {
    struct zone_reader *reader;
    struct process *process;
};

static void check_mapping(void *context, struct mapping_event *mapping)
{
    const struct search *search = context;
    mapping->pid = mapping->tid = search->process->pid;
    on_mapping(search->reader, search->process, mapping, false);
}

void zone_reader_search(struct zone_reader *reader)
{
    u64 now_ns = clock_now_ns();
    if (now_ns < reader->next_search_ns)
        return;
    bool is_thorough = ++reader->searches % 5 == 0;
    for (struct map_entry entry = { 0 };
         map_next(&collector_processes(reader->collector)->by_pid, &entry);) {
        struct search search = { reader, *(struct process **)entry.value };
        bool is_young = now_ns < search.process->start_ns + PATIENCE_NS;
        if (!search.process->end_ns && !process_is_left_out(search.process) &&
            (is_young || is_thorough))
            procfs_each_code_mapping(search.process->pid, check_mapping, &search);
    }
    reader->next_search_ns = now_ns + max_u64(SEARCH_INTERVAL_NS, 100 * (clock_now_ns() - now_ns));
}

// Its time is on CLOCK_MONOTONIC.
static struct zone_timing timing_now(struct zone_reader *reader, const struct program *program)
{
    struct zone_instant now = zone_read_both();
    if (!program->file.uses_tsc)
        return (struct zone_timing){ now.ns + (u64)program->clock_offset_ns, now.ns, 1ULL << 32 };
    if (now.ns - reader->old.ns >= CALIBRATION_NS) {
        reader->older = reader->old;
        reader->old = now;
    }
    unsigned __int128 elapsed = (unsigned __int128)(now.ns - reader->older.ns) << 32;
    return (struct zone_timing){ now.tsc, now.ns,
                                 (u64)(elapsed / max_u64(now.tsc - reader->older.tsc, 1)) };
}

// NULL if it is not known yet, not recorded or forgotten.
static struct process *process_of(struct zone_reader *reader, struct program *program, bool is_last)
{
    struct collector *collector = reader->collector;
    if (program->has_process) {
        struct process *process =
            collector_process(collector, program->pid, program->process_start_ns);
        return process && process->start_ns == program->process_start_ns ? process : NULL;
    }
    struct zone_timing now = timing_now(reader, program);
    u64 made_ns = zone_time_before(now, now.ticks - min_u64(now.ticks, program->file.made_ticks));
    if (!is_last && collector_now_ns(collector) < min_u64(made_ns, program->found_ns))
        return NULL;
    struct process *process = collector_process(collector, program->pid, made_ns);
    if (process && process->is_ours) // An engine that polls sees an exec late.
        process = collector_process(collector, program->pid, UINT64_MAX);
    if (!process || process_is_left_out(process))
        return NULL;
    program->has_process = true;
    program->process_start_ns = process->start_ns;
    return process;
}

static bool take_program(struct zone_reader *reader, struct program *program, u64 now_ns)
{
    bool is_patient = now_ns < program->found_ns + PATIENCE_NS;
    if (!zone_file_take(&program->file, reader->address, is_patient)) {
        note(reader, program->pid, "may be missing", "another recorder was reading them");
        return false;
    }
    for (size_t i = 0; i < reader->programs.count; i++) {
        const struct program *other = &reader->programs.items[i];
        program->is_further_copy |= other != program && other->file.pool &&
                                    !other->is_further_copy && other->pid == program->pid &&
                                    other->process_start_ns == program->process_start_ns;
    }
    if (program->is_further_copy)
        note(reader, program->pid, "are partly on threads of their own",
             "it holds several copies of libstackline; link the shared one");
    return true;
}

// Returns how many words it had.
static u64 read_program(struct zone_reader *reader, struct program *program,
                        struct process *process, bool is_last)
{
    struct process_table *table = collector_processes(reader->collector);
    u64 now_ns = clock_now_ns();
    if (program->file.pool && now_ns - program->read_ns > STALE_NS) {
        zone_pool_cut(program->file.pool, table->writer,
                      process_table_time(table, program->read_ns));
        zone_file_release(&program->file);
        note(reader, program->pid, "are missing", "the recorder stood still for minutes");
    }
    if (!program->file.pool && !take_program(reader, program, now_ns))
        return 0;
    program->read_ns = now_ns;

    struct zone_threads threads = {
        .table = table,
        .process = process,
        .is_in_namespace = program->file.inner_pid != program->pid,
        .inner_pid = program->file.inner_pid,
        .complete_ns = is_last || process->end_ns
                           ? UINT64_MAX
                           : process_table_time(table, collector_now_ns(reader->collector)),
        .needs_own_rows = program->is_further_copy,
    };
    zone_pool_scan(program->file.pool);
    struct zone_sink sink = { table->writer, timing_now(reader, program), zone_threads_find,
                              &threads };
    sink.now.time_ns = process_table_time(table, sink.now.time_ns);
    struct zone_yield yield = zone_pool_read(program->file.pool, &sink);
    collector_lost(reader->collector, (struct losses){ .zones = yield.lost });
    if (yield.is_damaged)
        note(reader, program->pid, "are incomplete", "it overwrote the memory that holds them");
    return yield.words;
}

void zone_reader_drain(struct zone_reader *reader, bool is_last)
{
    take_offers(reader);
    u64 now_ns = clock_now_ns(), words = 0;
    for (size_t i = 0; i < reader->programs.count;) {
        struct program *program = &reader->programs.items[i];
        struct process *process = process_of(reader, program, is_last);
        if (process)
            words += read_program(reader, program, process, is_last);
        if (process ? !process->end_ns
                    : !program->has_process && now_ns < program->found_ns + PATIENCE_NS) {
            reader->active_ns = max_u64(reader->active_ns, program->found_ns);
            i++;
            continue;
        }
        zone_file_close(&program->file);
        *program = reader->programs.items[--reader->programs.count];
    }
    if (is_last)
        close_programs(reader);

    if (words || reader->offers.callers.count)
        reader->active_ns = now_ns;
    u64 interval_ns =
        now_ns < reader->active_ns + NS_PER_S ? ACTIVE_INTERVAL_NS : QUIET_INTERVAL_NS;
    if (words * NS_PER_MS > BUSY_WORDS_PER_MS * (now_ns - reader->drained_ns))
        interval_ns = BUSY_INTERVAL_NS;
    reader->drained_ns = now_ns;
    reader->due_ns = now_ns + interval_ns;
}

u64 zone_reader_due_ns(const struct zone_reader *reader)
{
    return reader->programs.count || reader->offers.callers.count ? reader->due_ns : UINT64_MAX;
}

static void forget_rows(void *context)
{
    struct zone_reader *reader = context;
    for (size_t i = 0; i < reader->programs.count; i++) {
        if (reader->programs.items[i].file.pool)
            zone_pool_forget_rows(reader->programs.items[i].file.pool);
    }
}

struct zone_reader *zone_reader_start(struct collector *collector, int epoll_fd)
{
    struct zone_reader *reader = alloc_new(struct zone_reader);
    reader->collector = collector;
    reader->older = reader->old = zone_read_both();
    zone_address_of((u32)getpid(), reader->address);
    if (!fd_listener_open(&reader->offers, reader->address, epoll_fd))
        memset(reader->address, 0, sizeof(reader->address));
    struct collector_observer observer = {
        .context = reader,
        .on_mapping = on_mapping,
        .on_interval = forget_rows,
        .close = close_reader,
    };
    collector_add_observer(collector, observer);
    return reader;
}
