// State that others keep on a process, a thread or a module, and that must go when that goes. Each
// owner defines its struct and one constant slot_type, whose address is the key.
//
//     static const struct slot_type hits_slot = { .size = sizeof(struct hits) };
//     struct hits *hits = slots_get(&process->slots, &hits_slot);
#pragma once

#include "base/types.h"

struct slot_type {
    size_t size;
    void (*destroy)(void *state);     // Frees what it points to. May be NULL.
    void (*forget_rows)(void *state); // Another recording has begun, with new ids. May be NULL.
};

struct slot {
    const struct slot_type *type;
    void *state;
};

// All zeros is an empty one. There are only ever a few, so a search is the quickest look-up.
struct slots {
    struct slot *items;
    size_t count;
};

// NULL if it has not been made. The state never moves.
static inline void *slots_find(const struct slots *slots, const struct slot_type *type)
{
    for (size_t i = 0; i < slots->count; i++) {
        if (slots->items[i].type == type)
            return slots->items[i].state;
    }
    return NULL;
}

// Makes the state, all zeros. There must be none of that type yet.
void *slots_add(struct slots *slots, const struct slot_type *type);

static inline void *slots_get(struct slots *slots, const struct slot_type *type)
{
    return slots_find(slots, type) ?: slots_add(slots, type);
}

void slots_forget_rows(struct slots *slots);
void slots_free(struct slots *slots);
