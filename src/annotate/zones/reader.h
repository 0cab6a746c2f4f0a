// Reads the zones of all recorded programs that use libstackline. It learns of a program's file
// when that is handed over (offers.h), or from the mapping by which the program announces it.
// Every call needs the collector's lock.
#pragma once

#include "target/proc/mapping_event.h"

struct collector;
struct process;
struct zone_reader;

// The collector owns it from here on.
struct zone_reader *zone_reader_start(struct collector *collector, int epoll_fd);
void zone_reader_free(struct zone_reader *reader);

// True if the mapping was such an announcement. `reader` may be NULL.
bool zone_reader_mapping(struct zone_reader *reader, const struct process *process,
                         const struct mapping_event *mapping);

// For an engine that is not told of mappings: looks for announcements now and then.
void zone_reader_search(struct zone_reader *reader);

// Call it after each drain of the source. The last one lets go of all programs.
void zone_reader_drain(struct zone_reader *reader, bool is_last);
u64 zone_reader_due_ns(const struct zone_reader *reader);

// The writer has begun another recording. `reader` may be NULL.
void zone_reader_forget_rows(struct zone_reader *reader);
