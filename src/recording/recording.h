// One or more recordings, opened and merged. The tables are held in memory; samples stay in the
// files and are read as a stream, as often as needed. All times count from the earliest start.
#pragma once

#include "base/error.h"
#include "recording/chunk.h"
#include "recording/history_folder.h"
#include "recording/id_map.h"
#include "recording/language.h"
#include "recording/provisional.h"
#include "recording/volumes.h"
#include "recording/zones.h"

// Bounds times read from a file, so that sums of them cannot overflow.
#define TIME_MAX_NS (1ULL << 61)

enum { STACK_MAX_DEPTH = 1 << 15 }; // A mark stands for a file's frames beyond that.

#define SEVERAL_LANGUAGES UINT32_MAX

// One recording. Those that were joined into one file have one each.
struct recording_file {
    char *path;
    struct bytes mapped; // Unpacked, if it is in gzip.
    bool is_in_own_file; // `mapped` is from spill_file_map.
    bool is_spilled; // The items of `sample_chunks` and of the maps of ids are in the spill file.
    bool has_bad_gzip;
    u32 siblings; // How many recordings are in the same file.
    u32 owner_uid;
    u64 identity;
    bool is_original; // It is the very file that was written, and no copy.
    u32 format_version;
    u32 rate_hz;
    u32 cpu_count;
    bool has_waits;
    bool lacks_time;
    string_id engine, command, host, kernel;
    u64 start_unix_ns;
    u64 start_monotonic_ns;
    u64 offset_ns; // Of its start, from the earliest.
    u64 duration_ns;
    struct losses losses;
    u32 damaged_chunks;
    bool finished; // False if the recorder was killed or the file was cut.
    bool has_provisional;

    vector(struct chunk) sample_chunks, rss_chunks, code_chunks; // The first has heap changes too.
    struct id_map string_ids, function_ids, stack_ids, zone_event_ids, scope_ids, type_ids;
    u32 number; // In order of loading.
    struct map process_ids, thread_ids;
    // For merge_rows.c. Rows before these are earlier files'.
    size_t first_process, first_thread;
    struct map continued_rows;
};

struct recording {
    struct tables tables;
    // Row 0 of both is all zeros. Rows are not interned, and an end_ns is always set.
    vector(struct process_row) processes;
    vector(struct thread_row) threads;
    vector(struct recording_file) files; // At least one, in order of start.
    // Row 0 is time. Those of one name and unit are one row, with a period only if they agree.
    vector(struct sample_type_row) sample_types;
    struct map sample_type_ids;                    // Name, unit and heap measure -> id.
    sample_type_id heap_types[HEAP_MEASURE_COUNT]; // All 0 unless allocations were sampled.
    // The one language of all managed functions, and that which all processes' runtimes name.
    // Each is 0 while there is none, and SEVERAL_LANGUAGES once there are two.
    string_id function_language, runtime_language;
    struct zones zones;
    struct spill_file spill_file;
    volume_vector copies; // Were named too, but hold nothing that `files` lack.

    // String ids: the recorder's warnings, then the reader's about the state of the files.
    u32_vector notes;
    size_t first_reader_note;

    u64 start_unix_ns;
    u64 duration_ns;
    struct losses losses;

    // Stand-ins for what a damaged chunk held; 0 in an intact recording.
    stack_id damaged_stack;
    thread_id damaged_thread;

    struct map process_identities, thread_identities, lifetimes; // For merge_rows.c.
};

// One without files, for a loader to fill.
struct recording *recording_new(void);

// A path that is a folder stands for the .sl and .sl.gz files in it that can be read. A recording
// that is named more than once counts once. On success the caller owns *out.
must_use struct error *recording_open(const char *const *paths, size_t count,
                                      struct recording **out);
// The same, less those of a folder's files whose names say that they lie outside `span`. If that
// leaves none, the error's code is ENODATA.
must_use struct error *recording_open_during(const char *const *paths, size_t count,
                                             struct time_span span, struct recording **out);
void recording_close(struct recording *recording);

// Gives back the memory that reading a file has taken. It can still be read.
void recording_release_file(const struct recording *recording, const struct recording_file *file);

// Whether any file was made to sample time, and not only other types.
bool recording_has_time(const struct recording *recording);

// For texts about its managed frames and tasks: its language if it has just one, else "managed".
struct language recording_language(const struct recording *recording);

// Why a walk ended, in words that fit that language; "" for END_ROOT.
struct phrase recording_end_reason(const struct recording *recording, enum stack_end end);

// Whether every file with time was recorded with --idle.
bool recording_has_waits(const struct recording *recording);

// The time between ticks; the longest, where merged files differ.
u64 recording_period_ns(const struct recording *recording);

// For scoped().
static inline void recording_release(struct recording **recording)
{
    recording_close(*recording);
}

// Reads the samples of one type, file by file; each thread's come in order of time, but for those
// of suspended tasks. A sample's thread is never 0, and its enums are in range. For `peak` and
// `live` it gives every block, also those with an age: a profile knows which of them count.
//
//     scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
//     for (struct sample sample; sample_reader_next(&in, &sample);) ...
struct sample_reader {
    const struct recording *recording;
    sample_type_id type; // Time, unless it is set.
    size_t file;
    size_t next_chunk;
    size_t next_row;
    u64 time_us;
    u64 undecodable_chunks; // So far. They passed their checksums, so no note tells of them.
    struct chunk_codec codec;
    struct buffer raw;
    struct rows rows;
    bool rows_are_provisional;
    struct provisional provisional; // Of this file.
};

bool sample_reader_next(struct sample_reader *in, struct sample *out);
void sample_reader_free(struct sample_reader *in);
