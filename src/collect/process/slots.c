#include "collect/process/slots.h"

#include <stdlib.h>

#include "base/alloc.h"

void *slots_add(struct slots *slots, const struct slot_type *type)
{
    struct slot slot = { type, alloc_zeroed(1, type->size) };
    slots->items = alloc_resize(slots->items, slots->count + 1, sizeof(slot));
    slots->items[slots->count++] = slot;
    return slot.state;
}

void slots_forget_rows(struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        if (slots->items[i].type->forget_rows)
            slots->items[i].type->forget_rows(slots->items[i].state);
    }
}

void slots_free(struct slots *slots)
{
    for (size_t i = 0; i < slots->count; i++) {
        if (slots->items[i].type->destroy)
            slots->items[i].type->destroy(slots->items[i].state);
        free(slots->items[i].state);
    }
    free(slots->items);
    *slots = (struct slots){ 0 };
}
