// Takes the allocations that libstackline-heap.so samples, beside any engine. heap/layout.h has the
// protocol.
#pragma once

#include "collect/source.h"
#include "heap/layout.h"

struct heap_reader;

// `source` is the engine's, from which the collector learns of processes and their code. A drain is
// due when `epoll_fd` is ready. The collector owns *out.
must_use struct error *heap_reader_start(struct collector *collector, struct source *source,
                                         const struct heap_settings *settings, int epoll_fd,
                                         struct heap_reader **out);

// After each drain of the source, with the collector's lock. It takes NULL.
void heap_reader_drain(struct heap_reader *reader, bool is_last);
