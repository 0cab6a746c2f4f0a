#include "runtime/runtime_configs.h"

#include "runtime/api/runtime.h"
#include "runtime/registry.h"

void runtime_configs_seal(struct runtime_configs *configs)
{
    configs->stamp =
        configs->count ? hash_bytes(configs->items, configs->count * sizeof(*configs->items)) : 0;
}

void runtime_config_move(struct runtime_config *config, u64 distance)
{
    if (config->text_end) {
        config->text_start += distance;
        config->text_end += distance;
    }
    for (u32 i = 0; i < runtime_registry[config->runtime]->address_count; i++)
        config->own[i] += config->own[i] ? distance : 0;
}
