#include "base/fs/user_credentials.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { STATUS_LIMIT = 1 << 20 };

struct user_credentials user_credentials_without_groups(u32 uid)
{
    return (struct user_credentials){ .uid = uid, .gid = CREDENTIALS_NOBODY };
}

struct user_credentials user_credentials_of_user(u32 uid)
{
    struct user_credentials credentials = user_credentials_without_groups(uid);
    char texts[4096];
    struct passwd entry, *found = NULL;
    if (!uid || getpwuid_r(uid, &entry, texts, sizeof(texts), &found) != 0 || !found)
        return credentials;
    int count = CREDENTIALS_MAX_GROUPS;
    getgrouplist(entry.pw_name, entry.pw_gid, credentials.groups, &count);
    credentials.gid = entry.pw_gid;
    credentials.group_count = (u32)min_u64((u64)count, CREDENTIALS_MAX_GROUPS);
    return credentials;
}

static char *after_key(const char *status, const char *key)
{
    char *at = strstr(status, key);
    return at ? at + strlen(key) : NULL;
}

// The real ids count: whoever starts a set-uid program chooses its surroundings.
bool user_credentials_of_process(u32 id, struct user_credentials *out)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/status", id);
    scoped(buffer_free) struct buffer status = { 0 };
    if (!file_read(path, STATUS_LIMIT, &status))
        return false;
    const char *uid = after_key(buffer_text(&status), "\nUid:\t");
    const char *gid = after_key(buffer_text(&status), "\nGid:\t");
    char *at = after_key(buffer_text(&status), "\nGroups:\t");
    if (!uid || !gid || !at)
        return false;
    *out = (struct user_credentials){ .uid = (u32)strtoul(uid, NULL, 10),
                                      .gid = (u32)strtoul(gid, NULL, 10) };
    for (; *at >= '0' && *at <= '9' && out->group_count < CREDENTIALS_MAX_GROUPS; at += *at == ' ')
        out->groups[out->group_count++] = (u32)strtoul(at, &at, 10);
    return true;
}

// Ours, while the thread has another's.
struct saved_rights {
    bool changed;
    u32_vector groups;
};

// The C library's setgroups() would change every thread.
static bool set_thread_groups(size_t count, const u32 *groups)
{
    return syscall(SYS_setgroups, count, groups) == 0;
}

// Under another user's id, root loses its right to any file.
static bool assume(const struct user_credentials *credentials, struct saved_rights *ours)
{
    int count = geteuid() == 0 ? getgroups(0, NULL) : -1;
    if (count < 0)
        return false;
    vector_resize(&ours->groups, (size_t)count);
    if (getgroups(count, ours->groups.items) < 0 ||
        !set_thread_groups(credentials->group_count, credentials->groups))
        return false;
    ours->changed = true;
    setfsgid(credentials->gid);
    setfsuid(credentials->uid);
    // They report no failure, but return the id that was in force.
    return (u32)setfsgid((gid_t)-1) == credentials->gid &&
           (u32)setfsuid((uid_t)-1) == credentials->uid;
}

static void restore(struct saved_rights *ours)
{
    int code = errno;
    if (ours->changed) {
        setfsuid(geteuid());
        setfsgid(getegid());
        set_thread_groups(ours->groups.count, ours->groups.items);
    }
    vector_free(&ours->groups);
    errno = code;
}

// `wanted` is S_IROTH or S_IXOTH.
static bool mode_allows(const struct user_credentials *credentials, const struct stat *status,
                        mode_t wanted)
{
    bool in_group = status->st_gid == credentials->gid;
    for (u32 i = 0; i < credentials->group_count; i++)
        in_group |= status->st_gid == credentials->groups[i];
    return status->st_mode & wanted << (status->st_uid == credentials->uid ? 6 : in_group ? 3 : 0);
}

// The kernel gives a file's path from our root if it is under that, and else from its own.
static bool modes_allow(const struct user_credentials *credentials, int top_fd, int fd)
{
    struct stat status;
    char full[PATH_MAX], top[PATH_MAX] = "/";
    if (fstat(fd, &status) < 0 || !mode_allows(credentials, &status, S_IROTH) ||
        !file_path_of(fd, full) || (top_fd >= 0 && !file_path_of(top_fd, top)))
        return false;
    char *path = full + (top_fd >= 0 && text_starts_with(full, top) ? strlen(top) : 0);
    path += top_fd >= 0 && *path == '/';
    for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
        *slash = 0;
        if (fstatat(top_fd, path, &status, 0) < 0 || !mode_allows(credentials, &status, S_IXOTH))
            return false;
    }
    return true;
}

int user_credentials_open(const struct user_credentials *credentials, int top_fd,
                          int (*open_file)(const void *context), const void *context)
{
    if (!credentials->uid || credentials->uid == geteuid())
        return open_file(context);
    scoped(restore) struct saved_rights ours = { 0 };
    bool assumed = assume(credentials, &ours);
    int fd = open_file(context);
    if (fd < 0 || assumed || modes_allow(credentials, top_fd, fd))
        return fd;
    close(fd);
    errno = EACCES;
    return -1;
}

bool user_credentials_sudo_user(u32 *uid, u32 *gid)
{
    const char *user = getenv("SUDO_UID");
    const char *group = getenv("SUDO_GID");
    if (geteuid() != 0 || !user || !*user)
        return false;
    *uid = (u32)strtoul(user, NULL, 10);
    *gid = group && *group ? (u32)strtoul(group, NULL, 10) : UINT32_MAX;
    return *uid != 0;
}

void user_credentials_hand_over(int fd)
{
    u32 uid, gid;
    // Some file systems have no owners, and the file is as good without one.
    int ignored = user_credentials_sudo_user(&uid, &gid) ? fchown(fd, uid, gid) : 0;
    (void)ignored;
}

bool user_credentials_is_trusted(u32 uid)
{
    u32 sudo_uid, sudo_gid;
    return !uid || uid == geteuid() ||
           (user_credentials_sudo_user(&sudo_uid, &sudo_gid) && uid == sudo_uid);
}
