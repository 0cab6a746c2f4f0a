#include "runtime/hotspot/loops.h"

#include "arch/instruction.h"

void hotspot_find_loops(struct bytes code, const u32_vector *places, loops *out)
{
    // A slow path lies after the method's return and branches back too, but is no loop.
    s64 last_poll = -1, last_return = -1;
    bool follows_call = false;
    size_t place = 0;
    for (u64 at = 0; at < code.size;) {
        while (place < places->count && places->items[place] < at)
            place++;
        if (place < places->count && places->items[place] == at && !follows_call)
            last_poll = (s64)at;
        struct instruction instruction =
            instruction_decode((struct bytes){ code.data + at, code.size - at }, at);
        if (instruction.flow == FLOW_RETURN)
            last_return = (s64)at;
        follows_call = instruction.flow == FLOW_CALL;
        at += instruction.size;

        s64 start = (s64)instruction.target;
        if ((instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP) &&
            start <= last_poll && start > last_return)
            vector_push(out, (struct loop){ (s32)start, (s32)at });
    }
}
