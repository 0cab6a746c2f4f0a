// Erlang's virtual machine, with its JIT: see docs/beam.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops beam_runtime;
