#include "engine/perf_data/recorded_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/elf_file.h"
#include "target/proc/mapped_file.h"

#define FILE_TIME_SLACK_NS (20 * NS_PER_MS) // Files are stamped from a coarse clock.

struct first_file {
    u64 inode, generation;
    bool has_rivals; // Other files were mapped from the same path.
};

void recorded_files_init(struct recorded_files *files, const struct perf_data *data)
{
    *files = (struct recorded_files){ .data = data, .first_files = map_of(u64, struct first_file) };
}

void recorded_files_free(struct recorded_files *files)
{
    map_free(&files->first_files);
}

static u64 path_key(const struct mapping_event *mapping)
{
    return text_hash(mapping->path);
}

void recorded_files_note(struct recorded_files *files, const struct mapping_event *mapping)
{
    struct first_file *first = map_insert(&files->first_files, &(u64){ path_key(mapping) }, NULL);
    if (!first->inode)
        first->inode = mapping->inode;
    if (!first->generation)
        first->generation = mapping->inode_generation;
    first->has_rivals |=
        first->inode != mapping->inode ||
        (mapping->inode_generation && first->generation != mapping->inode_generation);
}

// perf reads the build ID of each path once, when it ends. That says nothing about a path that
// stood for several files.
static struct perf_build_id recorded_build_id(const struct recorded_files *files,
                                              const struct mapping_event *mapping)
{
    const struct first_file *first = map_find(&files->first_files, &(u64){ path_key(mapping) });
    if (mapping->build_id.size || (first && first->has_rivals))
        return perf_build_id_of(mapping->build_id);
    return perf_data_build_id(files->data, mapping->path);
}

static bool has_build_id(int fd, struct perf_build_id id)
{
    struct elf_file *elf = NULL;
    error_free(elf_file_open(fd, &elf));
    bool equal = elf && perf_build_id_equal(perf_build_id_of(elf->build_id), id);
    elf_file_close(elf);
    return equal;
}

static int open_cached(struct perf_build_id id, const char *name)
{
    const char *folder = getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    if (!folder && !home)
        return -1;
    scoped(buffer_free) struct buffer digits = { 0 };
    text_add_hex(&digits, (struct bytes){ id.bytes, sizeof(id.bytes) });
    const char *hex = buffer_text(&digits);
    scoped(memory_free) char *path =
        text_format("%s%s/.build-id/%.2s/%s/%s", folder ? folder : home, folder ? "" : "/.debug",
                    hex, hex + 2, name);
    // The cache holds hard links, whose content may have been overwritten.
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
    return fd >= 0 && has_build_id(fd, id) ? take_fd(&fd) : -1;
}

// When the file was last written, if it has the mapping's inode; else 0.
static u64 inode_written_ns(int fd, const struct mapping_event *mapping)
{
    struct stat status;
    if (!mapping->inode || !mapped_file_matches(fd, mapping, false) || fstat(fd, &status) < 0)
        return 0;
    return max_u64(1, timespec_to_ns(status.st_mtim));
}

// A build ID that perf read at its end is then that of the new content.
static bool was_overwritten(const struct recorded_files *files, const struct mapping_event *mapping,
                            u64 written_ns)
{
    u64 mapped_unix_ns = files->end_unix_ns - files->end_ns + mapping->time_ns;
    return files->end_ns && written_ns > mapped_unix_ns + FILE_TIME_SLACK_NS &&
           written_ns <= files->end_unix_ns;
}

// Why the file is not the one that was mapped, or NULL.
static const char *objection(const struct recorded_files *files, int fd,
                             const struct mapping_event *mapping, struct perf_build_id id)
{
    u64 written_ns = inode_written_ns(fd, mapping);
    if (!perf_build_id_known(id))
        return written_ns && written_ns <= files->end_unix_ns &&
                       !was_overwritten(files, mapping, written_ns)
                   ? NULL
                   : "it has no names: it may have changed since, and perf noted no build ID for "
                     "it";
    if (!has_build_id(fd, id))
        return "it has no names: its build ID is not the one that was recorded";
    return was_overwritten(files, mapping, written_ns)
               ? "it has no names: it was overwritten while perf ran"
               : NULL;
}

int recorded_files_open(const struct recorded_files *files, const struct mapping_event *mapping,
                        const char **problem)
{
    struct perf_build_id id = recorded_build_id(files, mapping);
    bool by_id = perf_build_id_known(id);
    if (*mapping->path != '/') {
        *problem = "it has no names: it is part of a kernel that is not running here";
        return by_id ? open_cached(id, "vdso") : -1;
    }

    scoped(fd_close) int fd = root_open_file(files->root, mapping->path, 0);
    if (fd >= 0)
        *problem = objection(files, fd, mapping, id);
    else
        *problem = errno == EACCES ? "it has no names: permission denied"
                                   : "it has no names: the file is not there";
    if (!*problem)
        return take_fd(&fd);
    bool cache_may_help = by_id && !(fd >= 0 && has_build_id(fd, id));
    return cache_may_help ? open_cached(id, "elf") : -1;
}
