// A user's access to files. A path that a target chose is opened with the credentials of the
// target's user, so that stackline cannot be made to read for it what it could not read itself.
#pragma once

#include "base/types.h"

enum { CREDENTIALS_MAX_GROUPS = 128, CREDENTIALS_NOBODY = 65534 };

// Those of uid 0 set no limit beyond our own.
struct user_credentials {
    u32 uid, gid;
    u32 group_count;
    u32 groups[CREDENTIALS_MAX_GROUPS];
};

// With the groups that the user database gives, or none if it does not know the user.
struct user_credentials user_credentials_of_user(u32 uid);

// A user who is in no group.
struct user_credentials user_credentials_without_groups(u32 uid);

// Those of the user who runs the process. False if it is gone.
bool user_credentials_of_process(u32 id, struct user_credentials *out);

// Calls `open_file` with those credentials in force for this thread, and returns its descriptor, or
// -1 with errno set. Only root can take on another's credentials; for anyone else the modes of the
// file and of the folders above it decide, up to `top_fd`, which is -1 for our root folder.
int user_credentials_open(const struct user_credentials *credentials, int top_fd,
                          int (*open_file)(const void *context), const void *context);

// The user who ran sudo. False unless we are root by way of it.
bool user_credentials_sudo_user(u32 *uid, u32 *gid);

// Under sudo, gives a file that we made to the user who ran it.
void user_credentials_hand_over(int fd);

// Whether that is root, we or the user who ran sudo: someone who needs no trick to write as we do.
bool user_credentials_is_trusted(u32 uid);
