// The collector turns the events of any source into a recording. It follows processes, threads and
// mappings through time, completes and names stacks, and counts what is lost.
//
// This header is for whoever owns one. Each other audience has its own:
//
//     collector_events.h     a source: processes, threads and mappings
//     collector_samples.h    a source: samples
//     collector_cpu_time.h   a source: CPU time that has no sample
//     collector_tables.h     a source that walks stacks with tables of its own
//     collector_snapshots.h  a dump, which hands each thread in as one sample
//     collector_intervals.h  an owner that cuts the recording into intervals
//     collector_rss.h        an owner and a source: each process's resident memory
//     collector_observers.h  what adds rows of its own, such as zones
//
// Every call in any of them needs the lock, but for collector_new and collector_free.
#pragma once

#include <regex.h>

#include "collect/process/process_table.h"

struct collector;

struct collector_options {
    u64 start_ns; // Of the recording.
    bool gil_only;
    bool has_waits;
    bool keeps_code;    // See code_keeper.h.
    bool has_intervals; // See collector_intervals.h. Only what has samples gets a row then.
    enum service_sources services;
    const regex_t *wanted; // Of the names or command lines to record, or NULL. It must outlive it.
    const char *const *symbol_folders;
    size_t symbol_folder_count;
    const struct replay *replay; // NULL for a live source. It must outlive the collector.
};

// The writer stays the caller's.
struct collector *collector_new(struct writer *writer, const struct collector_options *options);
void collector_free(struct collector *collector);

void collector_lock(struct collector *collector);
void collector_unlock(struct collector *collector);

void collector_lost(struct collector *collector, struct losses more);
void collector_note(struct collector *collector, const char *text);

// What had that pid at that time, or NULL. Valid while the lock is held.
struct process *collector_process(struct collector *collector, u32 pid, u64 time_ns);

// When collector_advance should next be called, to sample the runtimes' tasks. UINT64_MAX if there
// is no such need.
u64 collector_advance_due_ns(const struct collector *collector);

// Names the samples so far. Both let go of the lock for a while; only one thread may call them.
void collector_name(struct collector *collector);
must_use struct error *collector_flush(struct collector *collector, bool finished);

struct collector_progress {
    u64 samples;
    u64 bytes;
    struct losses losses;
    u64 stacks_with_gaps; // Where frame pointers skipped a caller.
};

struct collector_progress collector_progress(const struct collector *collector);
