// The state of the steps.
#pragma once

#include "runtime/dotnet/walk/types.h"
#include "walk/port.h"

enum {
    DOTNET_KNOWN_RANGES = JIT_CACHE_SLOTS < 64 ? 8 : 64,
    DOTNET_KNOWN_TABLES = 64,
    DOTNET_COPY_BYTES = 128,
};

// A code heap, a precompiled image, or memory for stubs.
struct dotnet_range {
    u64 start, size;
    u64 key; // See dotnet_key().
    u64 flags;
    u64 module; // Of an image.
    u64 table,
        base; // A heap's map and where that begins; or an image's functions and their number.
};

// The last level of the runtime's map of code, for 32 MB.
struct dotnet_table {
    u64 key;
    u64 address; // 0 if there is none.
};

// From a frame to its caller's.
struct dotnet_rule {
    u32 size;    // Up to the return address.
    s32 fp_slot; // Negative if the frame pointer is not saved.
    u32 fp_height;
    u32 is_from_fp; // Those count from the frame pointer less `fp_height`, or else from sp.
};

struct dotnet_site {
    u64 pc, key;
    struct managed_frame code;
    struct dotnet_rule rule;
};

struct dotnet_stepper {
    struct jit_stepper common;

    u64 word;
    u64 is_absent; // The last search for a range has shown that there is none.
    u64 code_base; // What the offsets in `function` count from.
    u64 function_index;
    struct dotnet_function function;
    u32 padding;
    struct dotnet_site found;
    union {
        u64 words[DOTNET_COPY_BYTES / 8];
        u32 halves[DOTNET_COPY_BYTES / 4];
        u16 shorts[DOTNET_COPY_BYTES / 2];
        u8 bytes[DOTNET_COPY_BYTES];
        struct dotnet_fragment fragment;
        struct dotnet_section section;
        struct dotnet_code_header header;
        struct dotnet_method method;
    } copy;

    struct dotnet_range range; // The last that was found.
    struct dotnet_range ranges[DOTNET_KNOWN_RANGES];
    struct dotnet_table tables[DOTNET_KNOWN_TABLES];
    struct dotnet_site sites[JIT_CACHE_SLOTS];
};

// What is known of code that can be freed holds for one sample, and the rest for good.
walk_inline u64 dotnet_key(const struct dotnet_stepper *stepper, bool is_lasting)
{
    return is_lasting ? stepper->common.image
                      : hash_word(stepper->common.image, stepper->common.moment);
}

// These two give 0 for what cannot be read. The first is for the stack.
walk_inline u64 dotnet_slot(struct dotnet_stepper *stepper, struct walk_port *port, u64 address)
{
    return port_read_word(port, address, &stepper->word) ? stepper->word : 0;
}

walk_inline u64 dotnet_read(struct dotnet_stepper *stepper, struct walk_port *port, u64 address)
{
    return port_read(port, address, &stepper->word, sizeof(u64)) ? stepper->word : 0;
}
