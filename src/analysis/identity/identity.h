// Which rows of the function table are one function, and how each function is spelled.
//
// A row is not a function: an inlined copy may know less about itself than the original, and a
// folder of recordings can span several builds. Nor is a name: overloads, lambdas and statics share
// theirs. So rows of one name are divided by their module or source file, joined within each build
// of that, and paired across its builds. Then each function is given only as much more spelling as
// tells it from the others of its name.
//
// Given two recordings, this also finds the functions that they have in common.
#pragma once

#include "recording/recording.h"

enum { IDENTITY_MAX_RECORDINGS = 2 };

// What a label says beyond the name. A text is "", and a number 0, where it is not needed.
struct spelling {
    const char *signature;
    const char *module;
    const char *file; // A managed function always has one.
    u32 line;
    u32 number; // From 1, among those that are alike in all else.
};

struct function_identity {
    const char *name;
    const char *title; // The name, with what tells it apart where no file is shown beside it.
    u32 kind;
    function_id function; // One of its rows, in the last recording that has any.
    // As far as its rows agree.
    const char *signature, *source;
    u32 first_line, variant;
    struct spelling spelling;
};

struct row_identity {
    u32 identity;
    function_id alias;  // The row that stands for all of the function's in one module, as built.
    const char *module; // Its module or source file, spelled so that it differs from the others.
    bool in_program;    // That is the executable of a process.
};

// All zeros is an empty one.
struct identities {
    vector(struct function_identity) items;
    // For each recording, by function id. Row 0 and item 0 stand for no function.
    vector(struct row_identity) rows[IDENTITY_MAX_RECORDINGS];
    struct interner texts;
    struct arena titles;
};

struct identity_input {
    const struct recording *recording;
    // By function id, to be used in place of the recorded names; or NULL. An empty one keeps its
    // row out.
    const char *const *names;
};

// The recordings and the names must outlive the result.
void identities_build(struct identities *identities, const struct identity_input *inputs,
                      size_t count, bool full_filenames);
void identities_free(struct identities *identities);

// Appends "name(int)#2_[k] (libfoo.so, file.c:42)", or as much of that as `spelling` has.
void spelling_write(const char *name, enum function_kind kind, struct spelling spelling,
                    struct buffer *out);
