#include "cli/options/status.h"

#include <errno.h>
#include <signal.h>

#include "base/log.h"

int cli_fail(struct error *err)
{
    if (!err)
        return STATUS_OK;
    log_error(err);
    error_free(err);
    return STATUS_FAILURE;
}

int cli_finish(struct error *err)
{
    if (!err || err->code != EPIPE)
        return cli_fail(err);
    error_free(err);
    return 128 + SIGPIPE; // As where the signal is not ignored.
}
