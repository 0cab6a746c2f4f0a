// Keeps the file up to date while the symbolizer thread is held up, as by the first look-up in a
// large file's debug data. A thread of its own then writes the samples that wait as provisional
// ones (recording/provisional.h), with the names that need no waiting: those that are known
// already, and else the bare ones in a file's own symbol table.
#pragma once

#include "collect/collector.h"
#include "collect/source.h"

struct provisional_writer_options {
    struct collector *collector;
    struct source *source;
    bool live; // The file's time must not run ahead of its final samples.
    // After each of its flushes, without the collector's lock. May be NULL.
    void (*on_flush)(void *context);
    void *context;
};

struct provisional_writer;

// On success the caller owns *out, and must close it before the source and without the lock.
must_use struct error *provisional_writer_start(const struct provisional_writer_options *options,
                                                struct provisional_writer **out);
void provisional_writer_close(struct provisional_writer *provisional_writer);

// Says that the next flush should begin at that time. Needs the lock.
void provisional_writer_expect_flush(struct provisional_writer *provisional_writer, u64 time_ns);

// The real flush, as collector_flush, with the waits that have not ended.
must_use struct error *provisional_writer_watch_flush(struct provisional_writer *provisional_writer,
                                                      bool repeats_waits);
