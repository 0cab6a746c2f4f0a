// Turns snapshots into a dump. Each becomes a recording with one sample for each thread, so that a
// dump's stacks are merged and named exactly as a profile's are.
#pragma once

#include "dump/snapshot.h"
#include "dump/source_lines.h"

struct dumper {
    struct dump *dump;
    const struct dump_options *options;
    int recording_fd;
    struct writer *writer;
    struct collector *collector; // Locked.
};

// Close it after a failure too.
must_use struct error *dumper_open(struct dumper *dumper, const struct dump_options *options,
                                   struct dump *out);
void dumper_close(struct dumper *dumper);

// A snapshot with no process and no captures.
struct snapshot dumper_snapshot(struct dumper *dumper, struct memory *memory);

// Appends the snapshot's process to the dump.
must_use struct error *dumper_add(struct dumper *dumper, struct snapshot *snapshot,
                                  const struct source_access *access);

// A repeat is dropped.
printf_like(2) void dumper_warn(struct dumper *dumper, const char *format, ...);
