// Reads the zones of all recorded programs that use libstackline. It learns of a program's file
// when that is handed over (fd_listener.h), or from the mapping by which the program announces it.
// Every call needs the collector's lock.
#pragma once

#include "collect/collector.h"

struct zone_reader;

// It observes the collector from here on, and goes with it.
struct zone_reader *zone_reader_start(struct collector *collector, int epoll_fd);

// For an engine that is not told of mappings: looks for announcements now and then.
void zone_reader_search(struct zone_reader *reader);

// Call it after each drain of the source. The last one lets go of all programs.
void zone_reader_drain(struct zone_reader *reader, bool is_last);
u64 zone_reader_due_ns(const struct zone_reader *reader);
