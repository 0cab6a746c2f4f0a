// Settings and secrets from the environment. A variable that is empty counts as not set.
#pragma once

#include "base/error.h"

const char *environment_text(const char *name);

// Whether the variable is `word`, in any case.
bool environment_is(const char *name, const char *word);

// Whether it is "true" or "1"; `otherwise` where it is not set.
bool environment_flag(const char *name, bool otherwise);

// A whole number, of milliseconds or the like. *out_ns is left alone where the variable is not set.
must_use struct error *environment_time(const char *name, u64 unit_ns, u64 *out_ns);

// The path of a file that must be readable, or NULL.
must_use struct error *environment_file(const char *name, char **out);

// The variable `name`, else the contents of the file that `name`_FILE names, else those of
// systemd's credential `name`; without white space at either end. The caller frees *out, which is
// NULL where there is none.
must_use struct error *environment_secret(const char *name, char **out);
