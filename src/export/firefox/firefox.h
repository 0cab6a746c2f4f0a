// A profile for the Firefox Profiler.
#pragma once

#include "analysis/profile.h"
#include "export/encode/output.h"

struct error *firefox_write(const struct profile *profile, struct output *out);
