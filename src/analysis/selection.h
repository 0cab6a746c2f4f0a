// Which samples and frames of a recording are wanted, and how they are to be shown.
#pragma once

#include "analysis/heap/held.h"
#include "analysis/own/origins.h"
#include "analysis/zones/zone_lookup.h"

enum measure {
    MEASURE_DEFAULT,
    MEASURE_CPU,
    MEASURE_WALL,
    MEASURE_OFF_CPU,
    MEASURE_GIL_WAIT,
    MEASURE_TASK,  // Of tasks, running or suspended. Many of them pass it side by side.
    MEASURE_TYPED, // The weights of one sample type, such as page faults.
};
enum frames_shown { FRAMES_MIXED, FRAMES_PYTHON, FRAMES_ALL, FRAMES_MANAGED, FRAMES_OWN };

// NULL if native frames are shown. Else the one language that is, or "" for every language.
static inline const char *frames_language(enum frames_shown frames)
{
    return frames == FRAMES_PYTHON ? "python" : frames == FRAMES_MANAGED ? "" : NULL;
}

enum root_frame { ROOT_EXE, ROOT_PROCESS, ROOT_THREAD, ROOT_NONE };
enum lines_shown { LINES_CURRENT, LINES_FIRST, LINES_NONE };
enum source_shown { SOURCE_SAMPLED, SOURCE_WHOLE, SOURCE_NONE };

// What reports call the time of stacks that the selection leaves empty.
#define NO_FRAMES_LABEL "[no frames]"

enum { HIDE_LIMIT = 8 };

// All zeros is the default selection.
struct selection {
    enum measure measure;
    const char *type_name; // For MEASURE_TYPED.
    enum frames_shown frames;
    enum root_frame root;
    bool root_is_given; // Else `start_at` leaves no room for one.
    enum lines_shown lines;
    bool no_inline;
    const char *own_paths[OWN_PATH_LIMIT];
    bool tasks_only; // Only samples in tasks, from the task's frame on. MEASURE_TASK sets it.
    // Threads with one root frame share their totals, under the id of the first of them, so that
    // memory follows the distinct stacks alone. For readers that do not tell threads apart.
    bool merges_threads;
    // A memory measure's stacks end at their sites (heap/sites.h), unless `frames` asks for others.
    // For lists, whose self weights would else all be the allocator's.
    bool ends_at_sites;
    bool full_filenames;
    bool keeps_rows; // Frames keep their own rows of a function, which may differ in their flags.
    bool bare_names; // Namesakes are not spelled apart, so a name does not depend on the others.
    enum source_shown source; // In a page.
    bool command_lines;       // An export gets them whole.

    u32 pid;                                    // 0 for all.
    const char *thread;                         // A name or a tid.
    const char *zone;                           // A name, or "SUBSYSTEM/NAME".
    const char *labels[ZONE_FILTER_MAX_LABELS]; // Each "KEY=VALUE"; all must hold.
    const char *focus; // A row of a report, or an extended regular expression; see focus.h.
    const char *start_at, *hidden[HIDE_LIMIT]; // Likewise.
    const char *from, *to; // As they were written. Whoever opens the recording sets the next two.
    u64 from_ns;
    u64 to_ns; // Exclusive; 0 for the end.
};

static inline u64 selection_end_ns(const struct selection *selection)
{
    return selection->to_ns ?: UINT64_MAX;
}

// Takes what --measure was given. Only profile_open knows whether the recording has it.
void selection_set_measure(struct selection *selection, const char *name);

// Whether its measure is one of the four that need --memory.
bool selection_wants_heap(const struct selection *selection);

// Whether it leaves out any thread, time or stack.
bool selection_is_filtered(const struct selection *selection);

// Whether the sample is in the selected time. A wait is cut to the part of it that is.
bool selection_cut_to_time(const struct selection *selection, struct sample *sample);
