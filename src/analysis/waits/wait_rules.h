// The functions that say what a wait in them is for. Private to this folder.
#pragma once

#include "analysis/waits/wait_kind.h"

enum rule_effect {
    RULE_WAITS_FOR_OTHER = WAIT_OTHER,
    RULE_CONTENDS = WAIT_CONTENTION,
    RULE_IDLES = WAIT_IDLE,
    RULE_PARKS,      // The futex below it is the waiter's own.
    RULE_RUNS_LOOP,  // What it calls runs in an event loop,
    RULE_LEAVES_LOOP // and what this calls holds up no tasks that matter.
};

enum rule_condition {
    RULE_ALWAYS,
    // Called through a library, it waits for that library's result.
    RULE_WITHOUT_LIBRARY,
    // Conditions and queues are built on it too, and only managed frames tell them from a lock.
    RULE_UNDER_MANAGED,
    RULE_FROM_OWN,  // Called by the program itself.
    RULE_INNERMOST, // It has called no other managed function,
    RULE_SELECTING, // or none but `select`.
};

struct wait_rule {
    u8 effect;                // enum rule_effect
    u8 condition;             // enum rule_condition
    u8 futex;                 // enum futex_use
    const char *const *names; // Patterns for fnmatch.
};

extern const struct wait_rule wait_rules[];

// The index of the first rule that has the function, or -1.
int wait_rule_find(const struct tables *tables, struct function_row function);
