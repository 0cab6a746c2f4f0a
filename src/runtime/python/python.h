// CPython, from 3.6 on: see docs/python.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops python_runtime;
