// Opens recordings for the time that --from and --to select.
#pragma once

#include "analysis/profile.h"

// Of an agent's folder it reads only the files that this time needs. It sets the selection's
// `from_ns` and `to_ns` from its texts. The caller owns *out, even after a failure.
must_use struct error *input_open_in_time(const char *const *paths, size_t count,
                                          struct selection *selection, struct recording **out);
