// diff --fail-above
#pragma once

#include "analysis/diff.h"

// An error that says what grew beyond noise by over `percent` of the earlier total, or NULL.
must_use struct error *diff_gate_check(const struct comparison *comparison, double percent);
