#include "base/fs/command_file.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

int command_file_open(const char *name)
{
    if (strchr(name, '/'))
        return file_open_regular(AT_FDCWD, name);
    const char *folders = getenv("PATH");
    scoped(memory_free) char *copy = text_copy(folders ? folders : "/usr/bin:/bin");
    int fd = -1;
    for (char *rest = copy, *folder; fd < 0 && (folder = strsep(&rest, ":"));) {
        scoped(memory_free) char *path = text_format("%s/%s", *folder ? folder : ".", name);
        fd = access(path, X_OK) == 0 ? file_open_regular(AT_FDCWD, path) : -1;
    }
    return fd;
}
