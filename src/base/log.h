// Lines on standard error, for the command line and the agent: no other layer prints. A target's
// names in them are made printable.
#pragma once

#include "base/error.h"

printf_like(1) void log_info(const char *format, ...);
printf_like(1) void log_warning(const char *format, ...);

// The message, and the hint below it.
void log_error(const struct error *err);
