// A weak reference to a target's file: it finds that same file again, but keeps no mount busy
// between uses. See base/fs/mount.h.
#pragma once

#include "base/fs/target_root.h"

struct weak_file;

// A mapping of the file, through which it can be found after it has been deleted or renamed.
struct file_mapper {
    u32 pid; // 0 for none.
    u64 start, end;
};

// Borrows `fd`. `root` is the view that it was opened in, and must outlive the result.
struct weak_file *weak_file_new(int fd, const struct root *root);

// The same for a file that a process writes until it ends. It is held after all where its last
// lines would otherwise be out of reach: once it has no name, and in a container.
struct weak_file *weak_file_new_log(int fd, const struct root *root, u32 pid);

void weak_file_free(struct weak_file *file);

// A descriptor for reading, to be closed soon, or -1 if the file is no longer to be had.
int weak_file_open(struct weak_file *file, struct file_mapper mapper);

// Whether that mapping is still there.
bool file_mapper_is_alive(struct file_mapper mapper);
