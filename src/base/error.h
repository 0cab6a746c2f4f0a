// Errors as values. Set-up code returns NULL or an error that the caller owns; each layer may add
// context in front, and only `cli` and `agent` print. The message says what failed, the hint what
// to do.
#pragma once

#include "base/types.h"

struct error {
    char *message;
    char *hint; // May be NULL.
    int code;   // The errno behind it, or 0.
};

#define makes_error __attribute__((returns_nonnull, warn_unused_result))

makes_error printf_like(1) struct error *error_new(const char *format, ...);

// "<message>: <strerror(errno)>"
makes_error printf_like(1) struct error *error_from_errno(const char *format, ...);

// Puts "<context>: " in front of the message, and returns `err`.
makes_error printf_like(2) struct error *error_wrap(struct error *err, const char *format, ...);

// Sets the hint, and returns `err`.
makes_error printf_like(2) struct error *error_hint(struct error *err, const char *format, ...);

// Accepts NULL.
void error_free(struct error *err);
