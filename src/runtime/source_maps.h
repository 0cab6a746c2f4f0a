// Leads the native frames of one ELF file back to the language that they were compiled from.
#pragma once

#include "runtime/api/runtime.h"
#include "runtime/registry.h"

// Each is opened at its first use. All zeros is a new one.
struct source_maps {
    void *by_runtime[RUNTIME_COUNT];
};

// The runtime whose compiler may have made a function of that name, or RUNTIME_NONE.
enum runtime_id source_map_owner(const char *symbol);

// Whether it is a helper of such a compiler that only passes a call on.
bool source_map_is_plumbing(const char *symbol);

// The map of that owner. `path` and `root` are the file's, and must outlive it.
void *source_maps_get(struct source_maps *maps, enum runtime_id owner, const char *path,
                      const struct root *root);
void source_maps_clear(struct source_maps *maps);
