// A profile in Chrome's Trace Event format.
#pragma once

#include "analysis/profile.h"
#include "export/encode/output.h"

struct error *chrometrace_write(const struct profile *profile, struct output *out);
