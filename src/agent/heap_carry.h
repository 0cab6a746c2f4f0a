// Each interval must say by itself what the heap holds. The collector keeps no stack of a block, so
// the finished interval is read back, and what is still held is copied into the next.
#pragma once

#include "record/rotation.h"

// Call it without the collector's lock, before any sample of the next interval has been written.
must_use struct error *heap_carry_over(const struct interval *finished);
