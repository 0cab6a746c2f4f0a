// A recording in progress: a source, the collector, and a thread that names samples and writes them
// out. The caller's thread does the draining, by calling recorder_step again and again.
#pragma once

#include <regex.h>

#include "collect/command_end.h"
#include "record/rotation.h"
#include "record/select_engine.h"

struct heap_settings;
struct recorder;

struct recorder_options {
    struct target target;
    enum engine engine;
    u32 rate_hz; // 0 for the engine's default.
    bool may_pause;
    bool idle;
    bool gil_only;
    bool memory;
    u64 memory_interval_bytes;        // 0 for the default.
    const struct heap_settings *heap; // Those that a command was given; otherwise NULL.
    bool live;                        // The file is read as it grows, so flush more often.
    const regex_t *wanted;            // Of the processes to record, or NULL.
    const char *description;          // Of the target, for people.
    const char *const *symbol_folders;
    size_t symbol_folder_count;
    const char *const *event_names; // As -e takes them.
    size_t event_count;
    u32 event_period;                 // 0 for the default.
    struct rotation_options rotation; // With an interval, the recorder's `fd` is not used.
};

struct recorder_progress {
    u64 elapsed_ns;
    u64 samples;
    u64 bytes;
    struct losses losses;
    bool failed; // Writing has failed; recorder_finish says why.
};

// Turns a thread's id into its process's, and fails unless that is a process we can record.
must_use struct error *recorder_check_process(u32 *pid);
bool recorder_process_has_ended(u32 pid);

// Begins to record into `fd`, which stays the caller's; `name` is as for writer_new. It raises this
// process's priority and its limit on open files. On success the caller owns *out.
must_use struct error *recorder_start(const struct recorder_options *options, int fd,
                                      const char *name, struct recorder **out);
void recorder_close(struct recorder *recorder);

const char *recorder_engine(const struct recorder *recorder);

// One line on what a better engine than the chosen one would add, or NULL. The caller frees it.
char *recorder_advice(const struct recorder *recorder);

// Has recorder_step return true as soon as `fd` is readable.
void recorder_watch(struct recorder *recorder, int fd);

// Waits for events, for no longer than `timeout_ns`, and handles them.
bool recorder_step(struct recorder *recorder, u64 timeout_ns, struct recorder_progress *progress);

// Before recorder_finish, if the command has ended.
void recorder_note_command_end(struct recorder *recorder, struct command_end end);

// Stops sampling and writes out the rest.
must_use struct error *recorder_finish(struct recorder *recorder,
                                       struct recorder_progress *progress);
