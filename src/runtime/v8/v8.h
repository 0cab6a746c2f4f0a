// V8, as in Node.js: see docs/javascript.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops v8_runtime;
