// What has to be known of a HotSpot JVM to walk its stacks.
#pragma once

#include "binary/elf/elf_file.h"
#include "target/memory/memory.h"

bool hotspot_is_library(const char *path);

// Whether it runs with -XX:+PreserveFramePointer. Without that, compiled methods use the frame
// pointer's register for data or leave it alone, and a walk along it skips them unnoticed. The
// JVM's own variable decides; where that cannot be read, the command line does. `library` and
// `memory` may be NULL.
bool hotspot_keeps_frame_pointers(struct elf_file *library, u64 bias, struct memory *memory,
                                  const char *command);
