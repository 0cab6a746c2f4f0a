// The collector's start, upkeep and end.
#include "base/alloc.h"
#include "binary/elf/sigbus_guard.h"
#include "collect/internal.h"
#include "collect/stack/symbolizer_jit.h"

// A task runs on for a while after its exit is announced, to free its memory.
#define AFTERLIFE_NS (2 * NS_PER_S)
// A build runs the same compiler again and again. But a file that we hold keeps its mount busy.
#define MODULE_KEEP_NS (10 * NS_PER_S)
#define THREAD_NAMES_INTERVAL_NS (50 * NS_PER_MS)
#define CENSUS_INTERVAL_NS (5 * NS_PER_S)

struct collector *collector_new(struct writer *writer, const struct collector_options *options)
{
    sigbus_guard_install();
    struct collector *collector = alloc_new(struct collector);
    pthread_mutex_init(&collector->lock, NULL);
    collector->writer = writer;
    collector->gil_only = options->gil_only;
    collector->has_waits = options->has_waits;
    collector->replay = options->replay;
    collector->now_ns = options->start_ns;
    collector->next_census_ns = options->start_ns + CENSUS_INTERVAL_NS;
    modules_init(&collector->modules, options->symbol_folders, options->symbol_folder_count);
    process_table_init(&collector->processes, writer, options->start_ns);
    collector->processes.services = options->services;
    collector->wanted = options->wanted;
    if (options->has_intervals)
        process_table_span_intervals(&collector->processes);
    collector->modules.replay = collector->processes.replay = options->replay;
    symbolizer_init(&collector->symbolizer, writer, &collector->lock);
    collector->symbolizer.code.is_on = options->keeps_code;
    // The end of an interval may not let go of the lock.
    collector->symbolizer.code.shares_rest = !options->has_intervals;
    collector->builder.symbolizer = &collector->symbolizer;
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    ledger_free(collector->ledger);
    collector_notify(collector, close);
    vector_free(&collector->observers);
    stack_builder_free(&collector->builder);
    task_sampler_free(&collector->task_sampler);
    symbolizer_free(&collector->symbolizer);
    process_table_free(&collector->processes);
    modules_free(&collector->modules);
    rule_cache_free(&collector->rules);
    native_stack_free(&collector->native);
    managed_stack_free(&collector->managed);
    vector_free(&collector->due_pids);
    pthread_mutex_destroy(&collector->lock);
    free(collector);
}

void collector_lock(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
}

void collector_unlock(struct collector *collector)
{
    pthread_mutex_unlock(&collector->lock);
}

void collector_lost(struct collector *collector, struct losses more)
{
    ledger_note_lost_ticks(collector->ledger, more.samples);
    collector->losses.samples += more.samples;
    collector->losses.events += more.events;
    collector->losses.zones += more.zones;
}

void collector_begin(struct collector *collector, u64 time_ns)
{
    collector->processes.begin_ns = time_ns;
}

void collector_note(struct collector *collector, const char *text)
{
    writer_note(collector->writer, text);
}

struct process *collector_process(struct collector *collector, u32 pid, u64 time_ns)
{
    return process_table_find(&collector->processes, pid, time_ns);
}

struct modules *collector_modules(struct collector *collector)
{
    return &collector->modules;
}

void collector_advance(struct collector *collector, u64 time_ns)
{
    collector->now_ns = max_u64(collector->now_ns, time_ns);
    ledger_advance(collector->ledger, time_ns);
    if (collector->has_waits && time_ns >= collector->next_thread_names_ns) {
        collector->next_thread_names_ns = time_ns + THREAD_NAMES_INTERVAL_NS;
        collector_name_waiting_threads(collector);
    }
    if (time_ns >= collector->next_census_ns && !collector->replay) {
        collector->next_census_ns = time_ns + CENSUS_INTERVAL_NS;
        collector_take_census(collector);
    }
    if (collector->has_waits && !collector->replay && !collector->gil_only)
        collector->losses.samples += task_sampler_run(
            &collector->task_sampler, &collector->processes, &collector->symbolizer);
}

u64 collector_advance_due_ns(const struct collector *collector)
{
    return collector->task_sampler.due_ns ? collector->task_sampler.due_ns : UINT64_MAX;
}

void collector_name(struct collector *collector)
{
    symbolizer_run(&collector->symbolizer);
}

void collector_sweep(struct collector *collector, u64 named_until_ns, bool finished)
{
    u64 ended_by_ns = excess_u64(named_until_ns, AFTERLIFE_NS);
    symbolizer_jit_settle(&collector->processes, ended_by_ns, finished);
    collector_notify(collector, on_sweep, ended_by_ns, finished);
    process_table_sweep(&collector->processes, ended_by_ns);
    code_keeper_share_rest(&collector->symbolizer.code, collector->writer, &collector->lock,
                           &collector->modules, finished);
    modules_sweep(&collector->modules, excess_u64(named_until_ns, MODULE_KEEP_NS));
}

struct error *collector_flush(struct collector *collector, bool finished)
{
    // Samples that are queued during the run are later than this, and so is the end of whatever
    // they refer to.
    u64 named_until_ns = collector->now_ns;
    symbolizer_run(&collector->symbolizer);
    collector_sweep(collector, named_until_ns, finished);
    return writer_flush(collector->writer,
                        process_table_time(&collector->processes, named_until_ns),
                        losses_since(collector->losses, collector->earlier_losses), finished);
}

struct collector_progress collector_progress(const struct collector *collector)
{
    return (struct collector_progress){ collector->samples, writer_bytes_written(collector->writer),
                                        collector->losses, collector->native.stacks_with_gaps };
}
