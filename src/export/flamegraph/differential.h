// A comparison as a differential flame graph, alone or on a page with a table of the changes.
#pragma once

#include "analysis/diff.h"
#include "export/encode/output.h"

void difference_write_svg(const struct comparison *comparison, const char *title,
                          struct output *out);
void difference_write_html(const struct comparison *comparison, const char *title,
                           struct output *out);

// "slower" or "faster" for a real change, else "same", in any unit.
const char *difference_verdict(struct change change);

// Appends like "+0.250 s (+12.5%)", where the percentage is of the change's own earlier weight.
void difference_add_change(struct buffer *out, enum unit unit, struct change change);

// Appends a printable sentence on the total weight.
void difference_add_headline(struct buffer *out, const struct comparison *comparison);
