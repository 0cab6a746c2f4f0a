// Shared by the files that follow the RSS: rounds of readings, the ends of programs, the OOM
// killer.
#pragma once

#include "collect/collector_rss.h"
#include "collect/process/process_table.h"

// On each process that has been read or sampled.
struct rss_state {
    struct rss_reading last;            // With a time of 0 until there is one.
    vector(struct rss_reading) pending; // Times are on the monotonic clock.
    u64 read_ns;                        // Of the last attempt.
    u64 seen_ns;                        // Just before the last one that succeeded.
    u64 earlier_peak_bytes;             // Of the pid's earlier programs.
    bool knows_earlier_peak;
    bool is_active; // It has had a sample since the last reading, or that showed a change.
    bool is_growing;
    bool is_closed; // Its peak is known, and it has ended.
    bool is_bounded;
    bool was_oom_killed;
    struct oom_suspect *suspect; // NULL unless it is large enough.
};

extern const struct slot_type rss_slot;

static inline struct rss_state *rss_state_of(struct process *process)
{
    return slots_get(&process->slots, &rss_slot);
}

// It is not known whose it is until all events up to its time have come.
struct unsettled_reading {
    u32 pid;
    u64 time_ns;
    struct memory_status status;
};

struct oom_counter {
    char *path;
    u64 count, rise;
    bool is_readable, is_in_use;
};

struct oom_watch {
    bool has_count;
    u64 count, read_ns; // Of the machine.
    vector(struct oom_counter *) counters;
    u32 fd_count;
};

// The program that may have had the highest RSS unseen, and how high any other's may have been.
struct peak_bounds {
    u32 pid;
    u64 start_ns;
    u64 highest_bytes, second_bytes;
};

struct rss_tracker {
    struct collector *collector;
    struct process_table *processes;
    struct rss_options options;
    u64 large_bytes; // Under the agent, a process that holds this much gets a row without a sample.
    u64 next_round_ns, wanted_ns;
    vector(struct unsettled_reading) unsettled;
    struct buffer text;

    bool has_seen_last_sizes; // The source's ends have come with them.
    struct command_end command;
    struct peak_bounds bounds;
    u64 highest_seen_bytes;
    struct oom_watch oom;
};

static inline bool process_was_forked(const struct process *process)
{
    return process->exec_ns < process->start_ns;
}

// Gives the readings up to that time to their processes.
void rss_settle(struct rss_tracker *tracker, u64 until_ns);

// Both set RSS_NEW_PEAK themselves. The second knows only the mark, and sets RSS_NO_SIZES.
void rss_add_status(struct rss_tracker *tracker, struct process *process, u64 time_ns,
                    struct memory_status status, u32 flags);
void rss_add_peak(struct rss_tracker *tracker, struct process *process, u64 time_ns,
                  u64 high_water_bytes, u32 flags);

// Whether the process is to have its readings in the recording.
bool rss_is_kept(const struct rss_tracker *tracker, struct process *process);
void rss_write(struct rss_tracker *tracker, struct process *process);

// For a program that has ended without a last reading.
void rss_note_unseen_end(struct rss_tracker *tracker, struct process *process);
// Gives the command's peak to the program that it belongs to.
void rss_place_command_peak(struct rss_tracker *tracker);

void rss_mark_oom_killed(struct rss_tracker *tracker, struct process *process);

void oom_watch_open(struct oom_watch *watch);
void oom_watch_close(struct oom_watch *watch);
// True if the machine has had a kill that no call before has claimed.
bool oom_watch_claim(struct oom_watch *watch);
// For a source that does not see ends: after each reading, and in each round.
void oom_watch_follow(struct oom_watch *watch, u32 pid, struct rss_state *state, u64 rss_bytes);
void oom_watch_poll(struct rss_tracker *tracker, bool is_last);
void oom_suspect_free(struct oom_suspect *suspect);
