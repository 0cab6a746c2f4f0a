// Tells the program's own code from the libraries that it uses and from the system under both.
// It goes by paths, names and who calls whom, so it needs nothing but the recording.
#pragma once

#include "recording/recording.h"

enum origin {
    ORIGIN_SYSTEM,  // The kernel, a runtime, a standard library; also marks and roots.
    ORIGIN_LIBRARY, // Installed beside the program.
    ORIGIN_OWN,
};

enum { OWN_PATH_LIMIT = 16 };

struct function_origin {
    u32 origin;  // enum origin
    u32 package; // In `packages`; 0 unless it is part of an installed one.
};

// All zeros is one that has not been built.
struct origins {
    vector(struct function_origin) by_function;
    struct interner packages;
    bool has_own;
    const char *unmatched_path; // The first of --own that no function is under, or NULL.
};

// `own_paths` are those of --own, and take the place of the guess if there are any.
void origins_build(struct origins *origins, const struct recording *recording,
                   const char *const own_paths[OWN_PATH_LIMIT]);
void origins_free(struct origins *origins);

// Functions that were added later are roots.
static inline struct function_origin origins_get(const struct origins *origins, function_id id)
{
    return id < origins->by_function.count ? origins->by_function.items[id]
                                           : (struct function_origin){ ORIGIN_SYSTEM, 0 };
}
