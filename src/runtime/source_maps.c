#include "runtime/source_maps.h"

#include "base/scope.h"

enum runtime_id source_map_owner(const char *symbol)
{
    for (u32 id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        const struct source_map_ops *ops = runtime_registry[id]->source_maps;
        if (ops && ops->may_own(symbol))
            return id;
    }
    return RUNTIME_NONE;
}

bool source_map_is_plumbing(const char *symbol)
{
    for (u32 id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        const struct source_map_ops *ops = runtime_registry[id]->source_maps;
        if (ops && ops->is_plumbing(symbol))
            return true;
    }
    return false;
}

void *source_maps_get(struct source_maps *maps, enum runtime_id owner, const char *path,
                      const struct root *root)
{
    if (!maps->by_runtime[owner])
        maps->by_runtime[owner] = runtime_registry[owner]->source_maps->open(path, root);
    return maps->by_runtime[owner];
}

void source_maps_clear(struct source_maps *maps)
{
    for (u32 id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        if (maps->by_runtime[id])
            runtime_registry[id]->source_maps->close(take(maps->by_runtime[id]));
    }
}
