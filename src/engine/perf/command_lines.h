// Finds the command lines of new programs for the perf engine, whose events do not have them.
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

// For a process that was gone too soon: a copy of its first stack may reach up to the arguments.
// It must come after command_lines_settle, and the sample must be from before command_lines_read.
void command_lines_recover(struct process *process, const struct taken_sample *sample);
