// How interpreters and compilers are told what to run or compile.
#pragma once

#include "base/types.h"

// All but `names` are extended regular expressions for a whole word, or NULL. They are tried in
// this order, and an option that matches none, such as -c or -e with its code, ends the search.
struct command_grammar {
    const char *names; // Without a version, and separated by spaces.

    const char *introducer; // The next word is the subject: -m, -jar.
    const char *attached;   // The subject is in the same word: -mpip.
    const char *stopper;    // Ends the search, though it matches one of the rest.
    const char *valued;     // The next word is its value.
    const char *flag;       // Stands alone. A subcommand is one too.
    const char *doubtful;   // Further words may belong to it.

    const char *subject;    // What one looks like.
    bool is_strict;         // An operand that does not look like one may be a subcommand.
    bool has_sampled_files; // The recording's managed frames can tell the subject.
    bool has_other_files;   // Operands that are no subject may come first.
};

// By the base name of a program, like "python3.13t" or "x86_64-linux-gnu-gcc-12". NULL if unknown.
const struct command_grammar *command_grammar_find(const char *name);

// Whether it is a program like env or sudo, whose arguments end in another command.
bool command_is_wrapper(const char *name);
