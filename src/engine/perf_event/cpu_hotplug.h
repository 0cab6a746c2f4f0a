// Finds the CPUs that have come online. When one goes offline, as all but the first do in a
// suspend, the kernel ends every perf event that is bound to it and to no task, for good and
// without a word. It may be back before we look, so each CPU gets an event whose only job is to end
// with the others.
#pragma once

#include "base/vector.h"

struct watched_cpu {
    int fd; // -1 if it has none.
    u64 enabled_ns;
};

// All zeros is new.
struct cpu_hotplug {
    vector(struct watched_cpu) cpus; // By number.
    u64 checked_ns;
};

// Appends those of the CPUs that are online, and have not been all the time since the last call. It
// needs the right to open events on a CPU.
void cpu_hotplug_check(struct cpu_hotplug *hotplug, const u32_vector *online, u32_vector *returned);

void cpu_hotplug_free(struct cpu_hotplug *hotplug);
