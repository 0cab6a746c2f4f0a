#include "app/agent/delivery/spool_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "app/agent/delivery/environment.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_AGENTS = 1000 };

// A failure shows when the folder is opened, unless there is none to open.
static bool make_folders(const char *path)
{
    scoped(memory_free) char *parent = text_copy(path);
    for (char *slash = parent; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(parent, 0700);
        *slash = '/';
    }
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

struct error *spool_folder_open(const char *path, int *fd)
{
    if (!make_folders(path))
        return error_from_errno("cannot make the spool %s", path);
    scoped(fd_close) int opened = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (opened < 0)
        return error_from_errno("cannot open the spool %s", path);
    if (flock(opened, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        struct error *err = error_new("another agent is using the spool %s", path);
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
    u32 hash = (u32)hash_bytes(destinations, strlen(destinations));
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
