// The viewer's page, with a profile inside.
#pragma once

#include "analysis/profile.h"
#include "export/encode/output.h"

struct error *html_write(const struct profile *profile, struct output *out);
