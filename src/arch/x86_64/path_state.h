// The registers and stack slots along one path through code, in terms of those at its start.
#pragma once

#include "arch/instruction.h"
#include "arch/return_search.h"

enum { PATH_LOAD_LIMIT = 2, PATH_STORE_LIMIT = 16 };

// A base that is the stack pointer after it has been aligned, or otherwise lost.
enum { BASE_NEW_SP = NO_REGISTER + 1 };

// base + offsets[0], and then for each load: *that + the next offset. The rest are 0.
struct path_value {
    u16 base; // A register, BASE_NEW_SP, or NO_REGISTER if the value is unknown.
    u16 loads;
    s32 offsets[PATH_LOAD_LIMIT + 1];
};

struct path_state {
    struct path_value registers[REGISTER_COUNT];
    struct path_value call_sp;         // At the last call.
    u64 constants[REGISTER_COUNT + 1]; // What the path has put in each register, or 0.
    u32 store_count;
    struct {
        struct path_value address, value;
    } stores[PATH_STORE_LIMIT];
};

enum path_step { PATH_PLAIN, PATH_STORED, PATH_LOST };

void path_state_init(struct path_state *state);

// Moves the state past an instruction that does not leave the function.
enum path_step path_state_step(struct path_state *state, const struct instruction *instruction);

// For a return that also pops `popped` bytes of arguments. False if no rule can express it.
bool path_state_exit(const struct path_state *state, u32 popped, struct frame_exit *out);

bool path_state_is_unchanged(const struct path_state *state, u8 number);

// a - b, if that is a constant.
bool path_value_distance(struct path_value a, struct path_value b, s64 *out);
