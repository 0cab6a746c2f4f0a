// The sample type of the stacks that grew a process's RSS. Its weights are bytes.
#pragma once

#define GROWTH_TYPE_NAME "rss-growth"

// For wherever it is shown, since it is easily taken for a profile of the heap.
#define GROWTH_TITLE "RSS growth (first touches of pages, not allocations)"

#define GROWTH_ALONE_NOTE                                                  \
    "nothing was injected, so there are no allocations: " GROWTH_TYPE_NAME \
    " has the stacks that first touched pages, and sees neither reuse nor frees"

// For whoever asks for allocations that a recording lacks.
#define GROWTH_HINT                                                                     \
    "A process that was already running, is static, or has a heap of its own has only " \
    "--measure " GROWTH_TYPE_NAME "."
