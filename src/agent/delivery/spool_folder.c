#include "agent/delivery/spool_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "agent/delivery/environment.h"
#include "base/fs/safe_path.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_AGENTS = 1000 };

struct error *spool_folder_open(const char *path, int *fd)
{
    scoped(fd_close) int opened = -1;
    struct error *err = safe_path_open_folder(path, 0700, &opened);
    if (err)
        return error_wrap(err, "cannot keep what waits to be sent");
    if (flock(opened, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        err = error_new("another agent is using the spool %s", path);
        err->code = EWOULDBLOCK;
        return err;
    }
    *fd = take_fd(&opened);
    return NULL;
}

static char *state_folder(void)
{
    const char *from_systemd = environment_text("STATE_DIRECTORY");
    if (from_systemd)
        return text_format("%.*s", (int)strcspn(from_systemd, ":"), from_systemd);
    if (environment_text("XDG_STATE_HOME"))
        return text_format("%s/stackline", environment_text("XDG_STATE_HOME"));
    if (geteuid() != 0 && environment_text("HOME"))
        return text_format("%s/.local/state/stackline", environment_text("HOME"));
    return text_copy("/var/lib/stackline");
}

struct error *spool_folder_open_default(const char *destinations, char **path, int *fd)
{
    scoped(memory_free) char *state = state_folder();
    u32 hash = (u32)text_hash(destinations);
    for (unsigned number = 1;; number++) {
        free(*path);
        *path = text_format("%s/spool-%08" PRIx32 "-%u", state, hash, number);
        struct error *err = spool_folder_open(*path, fd);
        if (!err)
            return NULL;
        if (err->code != EWOULDBLOCK || number == MAX_AGENTS)
            return error_hint(err, "Give the agent a folder with --dir, or set XDG_STATE_HOME.");
        error_free(err);
    }
}
