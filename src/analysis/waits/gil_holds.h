// Who held each process's GIL when, as far as the samples show. No selection applies: the thread
// that is left out of a report may be the one that made the others wait.
#pragma once

#include "recording/recording.h"

struct gil_hold {
    u64 start_ns, end_ns;
    process_id process;
    thread_id thread;     // 0 in `unheld`.
    function_id function; // The holder's innermost managed function; 0 if it has none.
};

// In order of process, then of time. Those of one process do not overlap.
typedef vector(struct gil_hold) gil_hold_list;

struct gil_holds {
    gil_hold_list held;
    gil_hold_list unheld; // When a running thread saw that nobody had it.
};

// Reads all samples once. Of a recording without waits it finds nothing.
void gil_holds_build(struct gil_holds *holds, const struct recording *recording);
void gil_holds_free(struct gil_holds *holds);

// Visits the parts of a process's holds that lie between two times.
//
//     struct gil_hold_reader in = gil_holds_during(&holds.held, process, from_ns, to_ns);
//     for (struct gil_hold hold; gil_hold_next(&in, &hold);) ...
struct gil_hold_reader {
    const gil_hold_list *list;
    size_t next;
    process_id process;
    u64 from_ns, to_ns;
};

struct gil_hold_reader gil_holds_during(const gil_hold_list *list, process_id process, u64 from_ns,
                                        u64 to_ns);
bool gil_hold_next(struct gil_hold_reader *in, struct gil_hold *out);
