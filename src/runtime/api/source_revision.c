#include "runtime/api/source_revision.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_REMEMBERED_PATHS = 1 << 16 };

u32 source_revision(struct map *revisions, const struct root *root, const char *file)
{
    if (file[0] != '/')
        return 0;
    if (revisions->count >= MAX_REMEMBERED_PATHS)
        map_free(revisions);
    u64 key = text_hash(file);
    bool added;
    u32 *revision = map_insert(revisions, &key, &added);
    scoped(fd_close) int fd = added ? root_open_file(root, file, 0) : -1;
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        s64 facts[] = { status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec };
        *revision = (u32)hash_bytes(facts, sizeof(facts)) | 1;
    }
    return *revision;
}
