// The choice of an engine.
#pragma once

#include "collect/source.h"

// The best comes first.
enum engine { ENGINE_AUTO, ENGINE_BPF, ENGINE_PERF, ENGINE_PTRACE, ENGINE_COUNT };

#define ENGINE_NAMES "auto|bpf|perf|ptrace"

const char *engine_name(enum engine engine);

struct engine_choice {
    u32 rate_hz;
    char *advice; // One line on what a better engine would add, or NULL. The caller frees it.
};

// A rate of 0 means the engine's default. On success the caller owns *out.
must_use struct error *engine_open(enum engine engine, struct source_options options,
                                   struct engine_choice *choice, struct source **out);
