// The runtimes that stackline knows. The kernel program includes this too.
#pragma once

enum runtime_id {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_RUBY,
    RUNTIME_HOTSPOT,
    RUNTIME_V8,
    RUNTIME_PHP,
    RUNTIME_PERL,
    RUNTIME_BEAM,
    RUNTIME_DOTNET,
    RUNTIME_GO,
    RUNTIME_NOT_WALKED, // Any that is only recognised.
    RUNTIME_COUNT,
};

enum { RUNTIMES_ALL = (1 << RUNTIME_COUNT) - 1 };

// The walker of generated code that is no runtime's. It is loaded when a sample has met some.
enum { GENERATED_WALKER = 1 << RUNTIME_NONE };

// Those that have a stepper.
enum {
    JIT_RUNTIMES = 1 << RUNTIME_HOTSPOT | 1 << RUNTIME_V8 | 1 << RUNTIME_BEAM | 1 << RUNTIME_DOTNET
};

// By id. The first is NULL.
extern const struct runtime_ops *const runtime_registry[RUNTIME_COUNT];
