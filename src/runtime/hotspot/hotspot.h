// HotSpot, the JVM of OpenJDK: see docs/java.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops hotspot_runtime;
