// What is known of the JITs whose code is named from a perf map or a jitdump: how to recognise
// each, how it keeps its map, and the setting that makes it write one.
#pragma once

#include "runtime/jit/jit.h"

// Each list ends at its first NULL.
struct jit_setting {
    const char *spellings[4]; // Any of them, in the command line or a variable, says it is on.
    const char *advice;
};

struct known_jit {
    const char *files[5]; // How the name of one that holds it starts. "NAME$" is the whole.
    const char *symbol;   // Or one that a program of any name exports.
    const char *text;     // If set, the file must also hold this, as it does from some version on.
    const char *language; // As in runtime_ops, if stackline may walk its frames itself.
    const char *subject;  // "Java methods"
    const char *variables[4]; // Of the environment, that can hold its settings.
    enum perf_map_kind map_kind;
    struct jit_setting names;
    const char *on_demand;      // How to get a map from a process that is running.
    struct jit_setting partial; // Without this too, some of its frames lack names.
};

// Of those that fit a file, the first is meant. The last has no subject.
extern const struct known_jit known_jits[];

bool known_jit_has_file(const struct known_jit *jit, const char *path);

// For a file that a process maps.
enum perf_map_kind known_jits_map_kind(const char *path);
