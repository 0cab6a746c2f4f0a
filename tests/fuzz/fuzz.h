// What the fuzzers share. A file fuzz_NAME.c in this folder is the target NAME: it defines
// fuzz_one(), and the build, the tests and `./dev fuzz` find it by themselves.
//
// A target gives its input to a parser, uses all that comes back, and frees it. Given the same
// input it takes the same path, and it touches no process, socket or file but its own.
#pragma once

#include "base/cursor.h"
#include "base/error.h"

void fuzz_one(struct bytes input);

// Optional: calls fuzz_add_seed() for each input to start from. Seeds that take a compiler or
// another program are made under seeds/ instead.
void fuzz_seeds(void);
void fuzz_add_seed(struct bytes seed);
void fuzz_add_text_seed(const char *seed);

// Reports a finding unless the condition holds.
#define fuzz_check(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *condition);

// Reads a text to its end, so that the sanitizer sees whether it may.
void fuzz_use_text(const char *text);

// Whether `err` is NULL. It is used and freed.
bool fuzz_succeeded(struct error *err);

// A file in memory, at position 0. It is the same one each time, and stays the harness's.
struct fuzz_file {
    int fd;
    const char *path;
};

struct fuzz_file fuzz_file_of(struct bytes content);

// For an input that names files: until fuzz_one() returns, the working folder stands for the root
// wherever a file is opened. seeds/__init__.py says what is in it.
void fuzz_confine(void);

// Runs one of cli/commands.h, and returns its status. `words` starts with its name, and ends with
// NULL. What it prints is discarded.
int fuzz_command(const char *const *words);
