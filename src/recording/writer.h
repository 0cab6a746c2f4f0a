// Writes a recording as a stream. It interns what it is given and keeps only what is not yet
// flushed, and an index of bounded size: when that is full it is forgotten, and rows are written
// again under new ids, which the reader merges. An id, once given out, is valid for good.
//
// The first failure to write is kept, and returned by every later flush.
#pragma once

#include "base/error.h"
#include "recording/heap_rows.h"
#include "recording/machine_code.h"
#include "recording/rss.h"
#include "recording/zone_writer.h"

struct writer;

struct session {
    const char *engine;
    const char *command; // What was recorded, for people: the command line, or like "pid 42".
    const char *host;
    const char *kernel;
    u32 rate_hz;
    u32 cpu_count;
    bool has_waits;  // Time off the CPU is recorded too.
    bool lacks_time; // There are only samples of other types, and the rate means nothing.
    u64 start_unix_ns;
    u64 start_monotonic_ns;
};

// A sample_type_row as a source gives it: unlike an id, it outlasts a restart of the writer.
struct sample_type {
    const char *name;
    enum unit unit;
    u64 period;
    bool is_heap;
};

// The type of sampled allocations. Their weights come from heap_block_weight.
static inline struct sample_type sample_type_of_heap(u64 mean_interval)
{
    return (struct sample_type){ heap_measure_name(HEAP_ALLOCATED), UNIT_BYTES, mean_interval,
                                 true };
}

// `fd` stays the caller's. `name` is for messages, and if it ends in .gz the stream is gzipped.
// Nothing is written before the first flush.
struct writer *writer_new(int fd, const char *name, const struct session *session);
// One for a file that has a header, a session, and strings and modules up to those ids already.
struct writer *writer_continue(int fd, const char *name, string_id last_string,
                               module_id last_module);
void writer_free(struct writer *writer);

// Begins another recording, in which no id of the one before is valid. What is pending is dropped.
void writer_restart(struct writer *writer, int fd, const struct session *session);

// Replaces the session, for what is known only later.
void writer_session(struct writer *writer, const struct session *session);

string_id writer_string(struct writer *writer, const char *text); // NULL counts as "".
module_id writer_module(struct writer *writer, struct module_row module);
function_id writer_function(struct writer *writer, struct function_row function);
frame_id writer_frame(struct writer *writer, struct frame_row frame);
stack_id writer_stack(struct writer *writer, stack_id parent, frame_id frame);

// A new frame without a line. Its address is there for `stackline symbolize`; readers ignore it.
frame_id writer_frame_at(struct writer *writer, function_id function, u64 elf_addr);

// A frame with an id of its own, which can be replaced later in all stacks that hold it.
frame_id writer_draft_frame(struct writer *writer, struct frame_row frame);
void writer_replace_frame(struct writer *writer, frame_id draft, frame_id replacement);

// With id 0 these add a row and return its id; with that id they replace it. An end_ns of 0 means
// "still running".
process_id writer_process(struct writer *writer, process_id id, const struct process_row *process);
thread_id writer_thread(struct writer *writer, thread_id id, const struct thread_row *thread);

// A type is in the recording from its first mention, also if it never gets a sample.
sample_type_id writer_sample_type(struct writer *writer, const struct sample_type *type);

// A thread's samples of one type must come in order of time, but for those of suspended tasks.
void writer_sample(struct writer *writer, const struct sample *sample);

// A process's readings must come in order of time.
void writer_rss(struct writer *writer, const struct rss_reading *reading);

// Changes may come in any order, also before the sample of their block: their times count.
void writer_heap_change(struct writer *writer, struct heap_change change);

void writer_code(struct writer *writer, const struct machine_code *code);

// The writer's part for zones, which lasts until the writer is freed or restarted.
struct zone_writer *writer_zones(struct writer *writer);
zone_event_id writer_zone_event(struct writer *writer, struct zone_event_row event);
scope_id writer_scope(struct writer *writer, struct scope_row scope);

// Ranges may come in any order.
void writer_zone_range(struct writer *writer, struct zone_range range);

// A warning for whoever reads the recording. A repeat is dropped.
void writer_note(struct writer *writer, const char *text);

// Writes out all that is pending. `finished` says that nothing will follow.
must_use struct error *writer_flush(struct writer *writer, u64 elapsed_ns, struct losses losses,
                                    bool finished);

// The same without a word of progress, for a writer that continues.
must_use struct error *writer_flush_rows(struct writer *writer);

u64 writer_bytes_written(const struct writer *writer);

// Whether any sample so far was of a block of the heap.
bool writer_has_blocks(const struct writer *writer);

// A time that is later than that of every sample so far.
u64 writer_samples_end_ns(const struct writer *writer);
