// The list of commands, and the choice among them. Nothing in the folders below uses this.
#pragma once

#include "cli/options/command.h"

// In the order of the help, then NULL.
extern const struct command *const commands[];

// Takes and returns what main does.
int commands_run(int argc, char **argv);
