// Kernels on which reading user memory from the perf interrupt can lock up the whole machine.
// There is no way to probe for that, so this is the one place that goes by version.
#pragma once

#include "base/error.h"

// `release` and `version` are uname's. `signature` is Ubuntu's /proc/version_signature, or "".
must_use struct error *kernel_check_version(const char *release, const char *version,
                                            const char *signature);

// The same for the running kernel.
must_use struct error *kernel_check(void);
