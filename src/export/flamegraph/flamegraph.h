// A profile as a flame graph in SVG.
#pragma once

#include "analysis/profile.h"
#include "export/encode/output.h"

struct error *flamegraph_write(const struct profile *profile, struct output *out);
