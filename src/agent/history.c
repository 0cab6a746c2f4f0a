#include "agent/history.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/fs/safe_path.h"
#include "base/fs/user_credentials.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/move.h"

// Recordings hold every user's command lines.
enum { FOLDER_MODE = 0700, FILE_MODE = 0600, BLOCK_BYTES = 4096 };

u64 history_disk_bytes(u64 size)
{
    return (size + MOVE_GROWTH_BYTES + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void remember(struct history *history, struct time_span span, u64 size)
{
    vector_push(&history->files, (struct history_file){ span, history_disk_bytes(size) });
    history->disk_bytes += history_disk_bytes(size);
}

static struct error *take_stock(struct history *history)
{
    scoped(folder_members_free) folder_members members = { 0 };
    struct error *err = folder_list(history->path, &members);
    for (size_t i = 0; i < members.count; i++) {
        const struct folder_member *member = &members.items[i];
        struct stat status;
        if (member->span.end_unix_ns != UINT64_MAX && text_ends_with(member->name, ".sl") &&
            fstatat(history->fd, member->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            remember(history, member->span, (u64)status.st_size);
    }
    return err;
}

struct error *history_open(struct history *history, const char *path)
{
    *history = (struct history){ .path = path, .fd = -1 };
    struct error *err = safe_path_open_folder(path, FOLDER_MODE, &history->fd);
    if (err)
        return error_wrap(err, "cannot keep recordings");
    if (faccessat(history->fd, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return error_from_errno("cannot keep recordings in %s", path);
    if (flock(history->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_hint(error_new("another agent is using %s", path),
                          "Give each agent a --dir of its own.");
    return take_stock(history);
}

void history_close(struct history *history)
{
    fd_close(&history->fd);
    vector_free(&history->files);
}

void history_trim(struct history *history, u64 disk_bytes)
{
    while (history->disk_bytes > disk_bytes) {
        struct history_file oldest = history->files.items[history->first++];
        char name[FOLDER_NAME_SIZE];
        folder_name_format(oldest.span, name);
        unlinkat(history->fd, name, 0);
        history->disk_bytes -= oldest.disk_bytes;
    }
    if (history->first <= history_count(history))
        return;
    history->files.count = history_count(history);
    memmove(history->files.items, history->files.items + history->first,
            history->files.count * sizeof(*history->files.items));
    history->first = 0;
}

static struct error *write_file(const struct history *history, const struct interval *interval,
                                const char *name)
{
    struct safe_path place = { .name = name, .folder_fd = history->fd };
    scoped(memory_free) char *temporary = NULL;
    scoped(fd_close) int fd = safe_path_create_beside(&place, FILE_MODE, &temporary);
    user_credentials_hand_over(fd);
    if (fd >= 0 && recording_move(interval->fd, 0, interval->size, fd, false) &&
        safe_path_fill(&place, fd, &temporary, false))
        return NULL;
    struct error *err = error_from_errno("cannot write to %s", history->path);
    if (temporary)
        unlinkat(history->fd, temporary, 0);
    return err;
}

// False if there is no point in trying again.
static bool try_to_recover(struct history *history, int code, u64 size)
{
    // Something else has filled the disk, and what led up to that is worth more than the oldest.
    if ((code == ENOSPC || code == EDQUOT) && history_count(history) > 1) {
        u64 needed = history_disk_bytes(size);
        history_trim(history, max_u64(history->disk_bytes - min_u64(history->disk_bytes, needed),
                                      vector_last(&history->files).disk_bytes));
        return true;
    }
    if (code != ENOENT)
        return false;
    // The folder has been deleted.
    struct history fresh;
    struct error *err = history_open(&fresh, history->path);
    history_close(err ? &fresh : history);
    if (!err)
        *history = fresh;
    bool is_open = !err;
    error_free(err);
    return is_open;
}

struct error *history_add(struct history *history, const struct interval *interval)
{
    u64 start_ns = interval->start_unix_ns;
    struct time_span span = { start_ns, start_ns + max_u64(interval->duration_ns, 1) };
    char name[FOLDER_NAME_SIZE];
    folder_name_format(span, name);
    struct error *err = write_file(history, interval, name);
    if (err && try_to_recover(history, err->code, interval->size)) {
        error_free(err);
        err = write_file(history, interval, name);
    }
    if (!err)
        remember(history, span, interval->size);
    return err;
}

void history_adopt(struct history *history, const struct leftover *leftover)
{
    for (size_t i = history->first; i < history->files.count; i++) {
        if (history->files.items[i].span.start_unix_ns == leftover->span.start_unix_ns)
            return;
    }
    char name[FOLDER_NAME_SIZE];
    folder_name_format(leftover->span, name);
    if (renameat(history->fd, leftover->name, history->fd, name) == 0)
        remember(history, leftover->span, leftover->size);
}
