#include "collect/provisional_writer.h"

#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/symbol_table.h"
#include "collect/internal.h"

#define PATIENCE_NS (80 * NS_PER_MS)
#define ROUND_NS (100 * NS_PER_MS)

struct stand_in {
    struct stand_in_options options;
    pthread_t thread;
    int timer_fd;

    // Under the collector's lock.
    u64 late_ns; // From when on a flush is overdue.
    u64 flushed_until_ns;
    bool is_stopping;

    // The thread's own.
    struct map tables; // A module, which it holds -> struct symbol_table.
    struct map frames; // A module and an elf_addr -> frame. For one round.
    struct buffer name;
};

static void wake_at(struct stand_in *stand_in, u64 time_ns)
{
    struct itimerspec when = { .it_value = { (time_t)(time_ns / NS_PER_S),
                                             (long)(time_ns % NS_PER_S) } };
    timerfd_settime(stand_in->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

// Reads the symbols of one file that a waiting sample needs, and lets go of the lock to sort them.
static bool load_a_table(struct stand_in *stand_in, const struct pending_queue *queue)
{
    for (size_t i = 0; i < queue->frames.count; i++) {
        const struct pending_frame *frame = &queue->frames.items[i];
        if (frame->kind != PENDING_FILE || map_find(&stand_in->tables, &frame->module))
            continue;
        struct module *module = module_share(frame->module);
        struct symbol_table *table = map_insert(&stand_in->tables, &module, NULL);
        if (module->elf)
            symbol_table_add(table, module->elf);
        collector_unlock(stand_in->options.collector);
        symbol_table_seal(table);
        collector_lock(stand_in->options.collector);
        return true;
    }
    return false;
}

static void free_tables(struct stand_in *stand_in)
{
    for (struct map_entry entry = { 0 }; map_next(&stand_in->tables, &entry);) {
        symbol_table_free(entry.value);
        module_release(*(struct module *const *)entry.key, stand_in->options.collector->now_ns);
    }
    map_free(&stand_in->tables);
}

static frame_id bare_frame(struct stand_in *stand_in, const struct pending_frame *place)
{
    u64 key[] = { (uintptr_t)place->module, place->address };
    frame_id *frame = map_insert(&stand_in->frames, key, NULL);
    if (*frame)
        return *frame;
    const struct symbol_table *table = map_find(&stand_in->tables, &place->module);
    const char *symbol = table ? symbol_table_find(table, place->address) : NULL;
    stand_in->name.count = 0;
    demangle(symbol ? symbol : "", &stand_in->name);
    return *frame = naming_bare_frame(&stand_in->options.collector->naming, place->module,
                                      place->address, symbol ? buffer_text(&stand_in->name) : NULL);
}

// The first `written` samples of the queue are in the file for good.
static void write_queue(struct stand_in *stand_in, struct pending_queue *queue, size_t written)
{
    struct naming *naming = &stand_in->options.collector->naming;
    const struct pending_frame *frames = queue->frames.items;
    for (size_t i = 0; i < queue->samples.count; frames += queue->samples.items[i++].frame_count) {
        struct pending_sample *pending = &queue->samples.items[i];
        if (i < written || pending->has_stand_in)
            continue;
        stack_id stack = pending->repeats_stack ? pending[-1].sample.stack : 0;
        for (size_t at = pending->frame_count; at--;) {
            if (!naming_add_at_once(naming, pending, &frames[at], &stack))
                stack = writer_stack(naming->writer, stack, bare_frame(stand_in, &frames[at]));
        }
        pending->sample.stack = stack;
        pending->has_stand_in = true;
        struct sample sample = pending->sample;
        sample.is_provisional = true;
        writer_sample(naming->writer, &sample);
    }
}

static void note_open_waits(const struct stand_in *stand_in, bool again)
{
    struct source *source = stand_in->options.source;
    if (stand_in->options.collector->has_waits && source->note_open_waits)
        source->note_open_waits(source, again);
}

static bool is_held_up(const struct stand_in *stand_in)
{
    return stand_in->options.collector->naming.batch.samples.count && !stand_in->is_stopping &&
           clock_now_ns() >= stand_in->late_ns;
}

// False if there was no need. A failure to write is left for the next real flush to find.
static bool flush(struct stand_in *stand_in)
{
    struct collector *collector = stand_in->options.collector;
    struct naming *naming = &collector->naming;
    if (is_held_up(stand_in))
        note_open_waits(stand_in, false);
    while (is_held_up(stand_in) &&
           (load_a_table(stand_in, &naming->batch) || load_a_table(stand_in, &naming->queue)))
        continue;
    if (!is_held_up(stand_in))
        return false;

    write_queue(stand_in, &naming->batch, naming->written);
    write_queue(stand_in, &naming->queue, 0);
    map_free(&stand_in->frames);
    process_table_sweep(&collector->processes, 0);
    u64 until_ns = stand_in->options.live ? stand_in->flushed_until_ns : collector->now_ns;
    error_free(writer_flush(collector->writer, process_table_time(&collector->processes, until_ns),
                            losses_since(collector->losses, collector->earlier_losses), false));
    return true;
}

static void *run(void *context)
{
    struct stand_in *stand_in = context;
    for (bool stops = false; !stops;) {
        u64 expiries;
        if (read(stand_in->timer_fd, &expiries, sizeof(expiries)) < 0)
            continue;
        collector_lock(stand_in->options.collector);
        bool has_flushed = flush(stand_in);
        if (!has_flushed)
            free_tables(stand_in);
        stops = stand_in->is_stopping;
        wake_at(stand_in, max_u64(stand_in->late_ns, clock_now_ns() + ROUND_NS));
        collector_unlock(stand_in->options.collector);
        if (has_flushed && stand_in->options.on_flush)
            stand_in->options.on_flush(stand_in->options.context);
    }
    return NULL;
}

struct error *stand_in_start(const struct stand_in_options *options, struct stand_in **out)
{
    scoped(fd_close) int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timer_fd < 0)
        return error_from_errno("cannot make a timer");
    struct stand_in *stand_in = memory_new(struct stand_in);
    *stand_in = (struct stand_in){
        .options = *options,
        .timer_fd = timer_fd,
        .tables = map_of(struct module *, struct symbol_table),
        .frames = map_of(u64[2], frame_id),
    };
    if (pthread_create(&stand_in->thread, NULL, run, stand_in) != 0) {
        free(stand_in);
        return error_new("cannot start a thread");
    }
    take_fd(&timer_fd);
    *out = stand_in;
    return NULL;
}

void stand_in_close(struct stand_in *stand_in)
{
    if (!stand_in)
        return;
    collector_lock(stand_in->options.collector);
    stand_in->is_stopping = true;
    wake_at(stand_in, 1);
    collector_unlock(stand_in->options.collector);
    pthread_join(stand_in->thread, NULL);
    close(stand_in->timer_fd);
    buffer_free(&stand_in->name);
    free(stand_in);
}

struct error *stand_in_watch_flush(struct stand_in *stand_in, bool repeats_waits)
{
    note_open_waits(stand_in, repeats_waits);
    u64 until_ns = stand_in->options.collector->now_ns;
    struct error *err = collector_flush(stand_in->options.collector, false);
    stand_in->flushed_until_ns = until_ns;
    return err;
}

// While the thread holds tables it comes by anyway, to free them.
void stand_in_expect_flush(struct stand_in *stand_in, u64 time_ns)
{
    stand_in->late_ns = time_ns + PATIENCE_NS;
    if (!stand_in->tables.count)
        wake_at(stand_in, stand_in->late_ns);
}
