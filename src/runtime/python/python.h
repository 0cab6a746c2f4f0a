// CPython, 2.7 and from 3.4 on: see docs/python.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops python_runtime;
