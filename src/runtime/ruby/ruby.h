// CRuby: see docs/ruby.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops ruby_runtime;
