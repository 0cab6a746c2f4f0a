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

struct provisional_writer {
    struct provisional_writer_options options;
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

static void wake_at(struct provisional_writer *self, u64 time_ns)
{
    struct itimerspec when = { .it_value = clock_deadline(time_ns) };
    timerfd_settime(self->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

// Reads the symbols of one file that a waiting sample needs, and lets go of the lock to sort them.
static bool load_a_table(struct provisional_writer *self, const struct pending_queue *queue)
{
    for (size_t i = 0; i < queue->frames.count; i++) {
        const struct pending_frame *frame = &queue->frames.items[i];
        if (frame->kind != PENDING_FILE || map_find(&self->tables, &frame->module))
            continue;
        struct module *module = module_share(frame->module);
        struct symbol_table *table = map_insert(&self->tables, &module, NULL);
        if (module->elf)
            symbol_table_add(table, module->elf);
        collector_unlock(self->options.collector);
        symbol_table_seal(table);
        collector_lock(self->options.collector);
        return true;
    }
    return false;
}

static void free_tables(struct provisional_writer *self)
{
    for (struct map_entry entry = { 0 }; map_next(&self->tables, &entry);) {
        symbol_table_free(entry.value);
        module_release(*(struct module *const *)entry.key, self->options.collector->now_ns);
    }
    map_free(&self->tables);
}

static frame_id bare_frame(struct provisional_writer *self, const struct pending_frame *pending)
{
    u64 key[] = { (uintptr_t)pending->module, pending->address };
    frame_id *frame = map_insert(&self->frames, key, NULL);
    if (*frame)
        return *frame;
    const struct symbol_table *table = map_find(&self->tables, &pending->module);
    const char *symbol = table ? symbol_table_find(table, pending->address) : NULL;
    self->name.count = 0;
    demangle(symbol ? symbol : "", &self->name);
    return *frame =
               symbolizer_bare_frame(&self->options.collector->symbolizer, pending->module,
                                     pending->address, symbol ? buffer_text(&self->name) : NULL);
}

// The first `written` samples of the queue are in the file for good.
static void write_queue(struct provisional_writer *self, struct pending_queue *queue,
                        size_t written)
{
    struct symbolizer *symbolizer = &self->options.collector->symbolizer;
    const struct pending_frame *frames = queue->frames.items;
    for (size_t i = 0; i < queue->samples.count; frames += queue->samples.items[i++].frame_count) {
        struct pending_sample *pending = &queue->samples.items[i];
        if (i < written || pending->has_provisional)
            continue;
        stack_id stack = pending->repeats_stack ? pending[-1].sample.stack : 0;
        for (size_t at = pending->frame_count; at--;) {
            if (!symbolizer_add_at_once(symbolizer, pending, &frames[at], &stack))
                stack = writer_stack(symbolizer->writer, stack, bare_frame(self, &frames[at]));
        }
        pending->sample.stack = stack;
        pending->has_provisional = true;
        struct sample sample = pending->sample;
        sample.is_provisional = true;
        writer_sample(symbolizer->writer, &sample);
    }
}

static void note_open_waits(const struct provisional_writer *self, bool again)
{
    struct source *source = self->options.source;
    if (self->options.collector->has_waits && source->note_open_waits)
        source->note_open_waits(source, again);
}

static bool is_held_up(const struct provisional_writer *self)
{
    return self->options.collector->symbolizer.batch.samples.count && !self->is_stopping &&
           clock_now_ns() >= self->late_ns;
}

// False if there was no need. A failure to write is left for the next real flush to find.
static bool flush(struct provisional_writer *self)
{
    struct collector *collector = self->options.collector;
    struct symbolizer *symbolizer = &collector->symbolizer;
    if (is_held_up(self))
        note_open_waits(self, false);
    while (is_held_up(self) &&
           (load_a_table(self, &symbolizer->batch) || load_a_table(self, &symbolizer->queue)))
        continue;
    if (!is_held_up(self))
        return false;

    write_queue(self, &symbolizer->batch, symbolizer->written);
    write_queue(self, &symbolizer->queue, 0);
    map_free(&self->frames);
    process_table_sweep(&collector->processes, 0);
    u64 until_ns = self->options.live ? self->flushed_until_ns : collector->now_ns;
    error_free(writer_flush(collector->writer, process_table_time(&collector->processes, until_ns),
                            losses_since(collector->losses, collector->earlier_losses), false));
    return true;
}

static void *run(void *context)
{
    struct provisional_writer *self = context;
    for (bool stops = false; !stops;) {
        u64 expiries;
        if (read(self->timer_fd, &expiries, sizeof(expiries)) < 0)
            continue;
        collector_lock(self->options.collector);
        bool has_flushed = flush(self);
        if (!has_flushed)
            free_tables(self);
        stops = self->is_stopping;
        wake_at(self, max_u64(self->late_ns, clock_now_ns() + ROUND_NS));
        collector_unlock(self->options.collector);
        if (has_flushed && self->options.on_flush)
            self->options.on_flush(self->options.context);
    }
    return NULL;
}

struct error *provisional_writer_start(const struct provisional_writer_options *options,
                                       struct provisional_writer **out)
{
    scoped(fd_close) int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timer_fd < 0)
        return error_from_errno("cannot make a timer");
    struct provisional_writer *self = alloc_new(struct provisional_writer);
    *self = (struct provisional_writer){
        .options = *options,
        .timer_fd = timer_fd,
        .tables = map_of(struct module *, struct symbol_table),
        .frames = map_of(u64[2], frame_id),
    };
    if (pthread_create(&self->thread, NULL, run, self) != 0) {
        free(self);
        return error_new("cannot start a thread");
    }
    take_fd(&timer_fd);
    *out = self;
    return NULL;
}

void provisional_writer_close(struct provisional_writer *self)
{
    if (!self)
        return;
    collector_lock(self->options.collector);
    self->is_stopping = true;
    wake_at(self, 1);
    collector_unlock(self->options.collector);
    pthread_join(self->thread, NULL);
    close(self->timer_fd);
    buffer_free(&self->name);
    free(self);
}

struct error *provisional_writer_watch_flush(struct provisional_writer *self, bool repeats_waits)
{
    note_open_waits(self, repeats_waits);
    u64 until_ns = self->options.collector->now_ns;
    struct error *err = collector_flush(self->options.collector, false);
    self->flushed_until_ns = until_ns;
    return err;
}

// While the thread holds tables it comes by anyway, to free them.
void provisional_writer_expect_flush(struct provisional_writer *self, u64 time_ns)
{
    self->late_ns = time_ns + PATIENCE_NS;
    if (!self->tables.count)
        wake_at(self, self->late_ns);
}
