// Perl 5: see docs/perl.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops perl_runtime;
