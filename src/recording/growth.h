// The sample type of the stacks that grew a process's RSS. Its weights are bytes.
#pragma once

#define GROWTH_TYPE_NAME "rss-growth"

// For wherever it is shown, since it is easily taken for a profile of the heap.
#define GROWTH_TITLE "RSS growth (first touches of pages, not allocations)"
