// Writes what a program says about itself into a recording. It is part of a writer, which hands it
// out (writer_zones), makes its events (writer_zone_event) and flushes it, and it needs the same
// lock. It holds a few megabytes at most, and nothing for a thread from one flush to the next.
//
// Times count from the start of the recording, and are stored to ZONE_TIME_UNIT_NS. Each thread's
// calls must come in order of time; a time that goes back is taken as the one before. Threads may
// take turns in any way, and runs of one thread are the fastest. Texts are copied, and cut to
// ZONE_TEXT_MAX_SIZE. Zones that were lost are counted in `struct losses`.
#pragma once

#include "recording/chunk.h"
#include "recording/zone_record.h"

struct zone_writer;

// Blocks nest: an end, a text or a suspension is that of the thread's innermost open block, and
// readers ignore it if there is none. A block that never ends is shown as open.
void zone_writer_begin(struct zone_writer *zones, thread_id thread, u64 time_ns,
                       zone_event_id event);
void zone_writer_end(struct zone_writer *zones, thread_id thread, u64 time_ns);

// A further text of the same block becomes another line.
void zone_writer_text(struct zone_writer *zones, thread_id thread, u64 time_ns, struct bytes text);

// For a switch of fibers or tasks: suspend each open block of the one, innermost first, and resume
// each of the other, outermost first. A block may resume on another thread. `key` tells it from the
// other blocks of the process that are suspended at the time; its address will do. A key that is
// not suspended, such as 0, resumes a block whose beginning is not in the recording.
void zone_writer_suspend(struct zone_writer *zones, thread_id thread, u64 time_ns, u64 key);
void zone_writer_resume(struct zone_writer *zones, thread_id thread, u64 time_ns,
                        zone_event_id event, u64 key);

// Says that the thread's records after `time_ns` are missing, up to its next one. Its open blocks
// are shown only up to that time and its labels are dropped: resume and set those that still hold.
void zone_writer_gap(struct zone_writer *zones, thread_id thread, u64 time_ns);

void zone_writer_mark(struct zone_writer *zones, thread_id thread, u64 time_ns, zone_event_id event,
                      struct bytes text);

// A counter belongs to the process, and keeps its value until the next.
void zone_writer_counter(struct zone_writer *zones, thread_id thread, u64 time_ns,
                         zone_event_id event, double value);

// A span nests in nothing, and any thread of the process may end it, also in an earlier call. `key`
// tells it from the other spans of the process that are open at the time.
void zone_writer_span_begin(struct zone_writer *zones, thread_id thread, u64 time_ns,
                            zone_event_id event, u64 key, struct bytes text);
void zone_writer_span_end(struct zone_writer *zones, thread_id thread, u64 time_ns, u64 key);

// The thread's samples have this label from now on. An empty value removes it, and name 0 removes
// all. Labels stay with the thread when blocks are suspended.
void zone_writer_label(struct zone_writer *zones, thread_id thread, u64 time_ns, string_id name,
                       struct bytes value);

// The rest is for the writer. `spill` is called when much is pending, and must drain it.
struct zone_writer *zone_writer_new(void (*spill)(void *context), void *context);
void zone_writer_free(struct zone_writer *zones);

// Appends all that is pending, as chunks. False if the compressor failed.
must_use bool zone_writer_drain(struct zone_writer *zones, struct buffer *out);
