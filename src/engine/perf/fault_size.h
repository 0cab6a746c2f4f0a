// By how much a page fault has grown the RSS, for an engine that the kernel does not tell.
#pragma once

#include "base/types.h"

// `page_bytes` is the size of the page that the fault has left at `address`. The sooner after the
// fault, the better: the page tables are read as they are now.
u64 fault_size_estimate(u32 tid, u64 address, u64 page_bytes);
