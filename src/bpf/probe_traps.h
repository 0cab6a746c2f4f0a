// While the kernel handles a uprobe, the thread's saved pc is not where the thread is. It is past
// the breakpoint at first, and then in a copy of the instruction that the breakpoint has replaced.
#pragma once

#include "bpf/maps.h"

walk_inline struct probe_hit *last_hit_near(u64 pc)
{
    struct scratch *own = scratch_of(bpf_get_smp_processor_id());
    return own ? &own->probe_hits[pc / 16 % PROBE_HIT_SLOTS] : NULL;
}

walk_inline void note_probe_hit(const struct saved_registers *saved)
{
    struct probe_hit *hit = last_hit_near(saved->pc);
    if (hit)
        *hit = (struct probe_hit){ saved->pc, saved->sp };
}

walk_inline void undo_probe_trap(struct registers *registers, struct task_struct *task)
{
    u64 copy = BPF_CORE_READ(task, utask, xol_vaddr);
    if (copy && registers->pc - copy <= INSTRUCTION_SIZE_LIMIT) {
        registers->pc += BPF_CORE_READ(task, utask, vaddr) - copy;
        return;
    }
    // A push can be as short as the breakpoint, and the thread is then rightly there.
    u64 before = registers->pc - BREAKPOINT_ADVANCE;
    const struct probe_hit *hit = last_hit_near(before);
    if (hit && hit->pc == before && hit->sp != registers->general[REGISTER_SP] + sizeof(u64))
        registers->pc = before;
}
