// A profile as a Perfetto trace.
#pragma once

#include "analysis/profile.h"
#include "export/encode/output.h"

struct error *perfetto_write(const struct profile *profile, struct output *out);
