// The files as a target sees them: from its root folder, and with its user's credentials. Every
// path that a target names or can replace is opened through one, so that it leads to a regular file
// that the target could have read, or to nothing. See docs/security.md.
//
// Its files can be reached after the process has gone, yet it keeps no mount busy. NULL stands for
// our own view, and every function takes it. Any thread may open files; one shares and releases.
#pragma once

#include "base/fs/user_credentials.h"

struct root;

// What can no longer be learnt of the process is taken from `before`.
struct root *root_of_process(u32 id, struct root *before);

// That of a process which `parent`'s has forked.
struct root *root_of_child(u32 pid, struct root *parent);

// For a process that ran earlier or elsewhere. `path` stands in for its root folder, or is NULL for
// ours. The result is NULL, with errno set, if the folder cannot be opened.
struct root *root_of_folder(const char *path, struct user_credentials credentials);

// Says whose the process has been seen to be. Rights are only ever given up.
void root_note_user(struct root *root, u32 uid);

struct root *root_share(struct root *root);
void root_release(struct root *root);

// The process that it was made for, which may be an ancestor of one that shares it, or 0.
u32 root_process(const struct root *root);

// Whether its folder is another than ours.
bool root_is_foreign(const struct root *root);

// Whether its mount namespace is of the kind that ends with its processes, and takes along whatever
// was mounted there.
bool root_is_container(const struct root *root);

// Whether a file that was opened through it may stay open or mapped: see base/fs/mount.h. Any may
// if it is no live process's.
bool root_may_hold(const struct root *root, int fd);

// The user as whom the process may read in our root folder. A container's root is nobody there.
u32 root_host_user(const struct root *root);

// Opens a regular file for reading, and returns -1 with errno set for anything else: EINVAL for a
// FIFO, a device or a file of the kernel's. It never blocks, and no link and no ".." leads out of
// the root. `flags` is 0, or O_NOFOLLOW to refuse a link as the last part.
int root_open_file(const struct root *root, const char *path, int flags);

// The same in our root folder, as root_host_user().
int root_open_host_file(const struct root *root, const char *path);

// The same with our own credentials, for a caller that can prove the file to be one that the
// process has open.
int root_open_held_file(const struct root *root, const char *path);

// The same for what file_path_of() said of a file that was open before. The caller must check that
// it is the same file.
int root_reopen_file(const struct root *root, const char *path);

// A folder at the top of a container, like "tmp", or -1. A container's mounts are no longer under
// its root once it has ended, but stay within reach of root_open_file_in() by this descriptor.
int root_hold_folder(const struct root *root, const char *name);
int root_open_file_in(const struct root *root, int folder_fd, const char *path, int flags);
