// HotSpot, the JVM of OpenJDK: see docs/java.md.
#pragma once

#include "runtime/api/jit_compiler.h"
#include "runtime/api/runtime.h"

extern const struct runtime_ops hotspot_runtime;
extern const struct jit_compiler hotspot_compiler;
