// Finds the command lines of new programs for the perf engine, whose events do not have them.
// The collector reads /proc when it hears of an exec. It can be later than a short program lives,
// so a ring's reader does the same at the program's first sample. If both were late, the sample's
// copy of the stack may have the arguments.
#pragma once

#include "engine/event_queue.h"

// All zeros is an empty one.
struct command_lines {
    vector(struct awaited_command) awaited;
};

void command_lines_free(struct command_lines *lines);

// For a process that the collector has just heard of.
void command_lines_await(struct command_lines *lines, struct process *process);

// Reads /proc. What it finds there may be of a later exec, so the collector gets it only from
// command_lines_settle, which must come after the events up to now. True if it found any.
bool command_lines_read(struct command_lines *lines);
void command_lines_settle(struct command_lines *lines, struct collector *collector);

// What one ring's reader remembers of the programs whose command lines it has read.
struct seen_programs {
    struct map by_pid;
};

struct seen_programs seen_programs_new(void);

// Gives the sample the command line of its process, if that seems to run a new program.
void command_lines_attach(struct seen_programs *seen, struct taken_sample *sample);

// For a process that was gone before command_lines_read. `later` is the process that had the
// sample's pid at its `arguments_ns`. It must come after command_lines_settle, and the sample must
// be from before command_lines_read.
void command_lines_recover(struct process *process, const struct process *later,
                           const struct taken_sample *sample);
