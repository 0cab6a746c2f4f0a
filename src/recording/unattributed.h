// CPU time that the kernel counted and no stack stands for. It is stored as samples on the CPU
// whose one frame is a mark that names the cause, so every report and export adds up to the whole.
// They were never taken, and so are in no count of samples.
#pragma once

#include "recording/recording.h"

enum unattributed_cause {
    UNATTRIBUTED_SHORT_THREADS, // A thread ended before its clock's next tick.
    UNATTRIBUTED_KERNEL,        // The engine may not sample there.
    UNATTRIBUTED_THROTTLED,     // The kernel held back ticks, or could not deliver them in time.
    UNATTRIBUTED_LATE,          // The recorder did not come in time, or a ring was full.
    UNATTRIBUTED_CPU_OFFLINE,   // A CPU had come online, and had no clock yet.
    UNATTRIBUTED_FORBIDDEN,     // The process may not be read.
    UNATTRIBUTED_NO_PAUSE,      // Its registers cannot be had without a pause that it may notice.
    UNATTRIBUTED_STACK_CHANGED, // While it was read.
    UNATTRIBUTED_CAUSE_COUNT,
};

const char *unattributed_cause_name(enum unattributed_cause cause); // Like "short threads".
const char *unattributed_mark(enum unattributed_cause cause);       // The frame's name.

// False unless the stack, which has no root frame, stands for unattributed time.
bool unattributed_cause_of(const struct tables *tables, stack_id stack,
                           enum unattributed_cause *out);

// Whether it stands for unattributed time that was found by adding up, and whose moment is known
// too roughly to say what zone or label it was in.
bool unattributed_is_untimed(const struct tables *tables, stack_id stack);

struct unattributed_time {
    u64 total_ns;
    u64 by_cause_ns[UNATTRIBUTED_CAUSE_COUNT];
};

// False, and nothing changes, for a sample that was taken. It must have its recorded stack.
// *periods is for formats that count samples: it is so rounded that the sum over all calls stays
// right.
bool unattributed_add(struct unattributed_time *time, const struct recording *recording,
                      const struct sample *sample, u64 *periods);
