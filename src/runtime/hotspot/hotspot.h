// What has to be known of a HotSpot JVM to walk its stacks.
#pragma once

#include "runtime/api/jit_compiler.h"

extern const struct jit_compiler hotspot_compiler;
