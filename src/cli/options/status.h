// Exit statuses, and how an error becomes one.
#pragma once

#include "base/error.h"

enum { STATUS_OK = 0, STATUS_FAILURE = 1, STATUS_USAGE = 2 };

// Prints and frees the error, and returns STATUS_FAILURE; for NULL, STATUS_OK.
int cli_fail(struct error *err);

// As cli_fail, for a command that writes data: a reader that has left, like `head`, gets no
// message.
int cli_finish(struct error *err);
