// The stages of identities_build. Private to this folder.
#pragma once

#include "analysis/identity/identity.h"
#include "analysis/identity/paths.h"

// A module or a source file of one recording.
struct home {
    const char *path;
    const char *spelled;
    u32 side;   // Which recording.
    u32 shared; // The home that stands for it: for a source file, maybe the other recording's.
    bool is_source, is_program;
};

// Item 0 is for what has none.
typedef vector(struct home) home_vector;

// A row of a function table.
struct entry {
    u64 family;  // A hash of its kind and name, and if it is managed of its file.
    u64 edition; // Of its home: rows of one edition have lines that can be compared.
    const char *name, *source, *signature;
    u32 kind, flags, first_line, variant;
    u32 side;
    function_id function;
    u32 home;
    u32 cell;   // In its family: equal for the rows of one module, or of two that correspond.
    u32 member; // Equal for the rows of one function in one edition: the index of the first.
};

typedef vector(struct entry) entry_vector;

// Sets the home of each entry, and spells the homes.
void homes_find(home_vector *homes, entry_vector *entries, const struct identity_input *inputs,
                bool full_filenames, struct interner *texts);

// Sets `member` for entries of one cell, and reorders them.
void entries_join(struct entry *entries, size_t count);

// A function of a family, in the module that `home` stands for. Those of a cell are adjacent.
struct sibling {
    struct function_identity *identity;
    u32 cell;
    const struct home *home;
};

// `programs_differ` says that a stack's root will tell the functions of programs apart.
void siblings_spell(struct sibling *siblings, size_t count, bool programs_differ);

// Sets every title, once all are spelled.
void identities_entitle(struct identities *identities);
