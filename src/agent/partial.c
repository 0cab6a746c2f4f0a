#include "agent/partial.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/fs/user_credentials.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/move.h"
#include "recording/recording.h"

static void create(struct partial *partial, int folder_fd, u64 start_unix_ns)
{
    char name[FOLDER_NAME_SIZE];
    u64 start_ns = start_unix_ns / NS_PER_US * NS_PER_US;
    folder_name_format((struct time_span){ start_ns, start_ns }, name);
    partial->name = text_format("%s" FOLDER_PARTIAL_ENDING, name);
    partial->fd = openat(folder_fd, partial->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (partial->fd < 0)
        return;
    fcntl(partial->fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
    user_credentials_hand_over(partial->fd);
}

void partial_extend(struct partial *partial, int folder_fd, const struct interval *interval)
{
    if (partial->fd < 0)
        create(partial, folder_fd, interval->start_unix_ns);
    if (partial->fd >= 0 &&
        recording_move(interval->fd, partial->size, interval->size, partial->fd, false))
        partial->size = interval->size;
    else
        partial_remove(partial, folder_fd);
}

void partial_remove(struct partial *partial, int folder_fd)
{
    if (partial->fd >= 0)
        unlinkat(folder_fd, partial->name, 0);
    partial_close(partial);
}

void partial_close(struct partial *partial)
{
    fd_close(&partial->fd);
    free(partial->name);
    *partial = PARTIAL_NONE;
}

// False if the kill came before its first flush was whole.
static bool find_length(struct leftover *leftover)
{
    scoped(memory_free) char *path = text_format("/proc/self/fd/%d", leftover->fd);
    scoped(recording_release) struct recording *recording = NULL;
    error_free(recording_open((const char *[]){ path }, 1, &recording));
    if (recording)
        leftover->span.end_unix_ns = leftover->span.start_unix_ns + recording->duration_ns;
    return recording && recording->duration_ns;
}

void partial_each_leftover(int folder_fd,
                           void (*visit)(void *context, const struct leftover *leftover),
                           void *context)
{
    scoped(memory_free) char *path = text_format("/proc/self/fd/%d", folder_fd);
    scoped(folder_members_free) folder_members members = { 0 };
    error_free(folder_list(path, &members));
    for (size_t i = 0; i < members.count; i++) {
        const struct folder_member *member = &members.items[i];
        if (!text_ends_with(member->name, FOLDER_PARTIAL_ENDING))
            continue;
        // Another user's file is left alone: it would be sent with our credentials.
        scoped(fd_close) int handle =
            openat(folder_fd, member->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        scoped(fd_close) int fd = handle < 0 ? -1 : file_reopen_regular(handle);
        struct stat status;
        if (fd < 0 || fstat(fd, &status) < 0 || !user_credentials_is_trusted(status.st_uid))
            continue;
        struct leftover leftover = { fd, member->name, member->span, (u64)status.st_size };
        if (find_length(&leftover))
            visit(context, &leftover);
        unlinkat(folder_fd, member->name, 0);
    }
}
