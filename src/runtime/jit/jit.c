#include "runtime/jit/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fs/weak_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map.h"

enum { DUMPS_MAX = 16 };

// Files are stamped from a coarse clock, and a process's start is known in ticks.
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

// What the two kinds of file have in common.
struct jit_file {
    char *path;
    struct weak_file *source; // NULL until there is one.
    struct stat status;
    struct jit_table table;
    const char *problem;
    bool reported;
};

struct dump_file {
    struct jit_file file;
    struct jitdump reader;
};

struct jit_names {
    const struct root *root;
    u32 inner_pid;
    u32 uid;
    u64 start_unix_ns;
    u64 refreshed_ns;
    int tmp_fd; // A container's /tmp, which is no longer under its root once it has ended.
    struct jit_file map_file;
    struct perf_map map;
    vector(struct dump_file) dumps;
    struct buffer message;
};

struct jit_names *jit_names_new(u64 start_unix_ns)
{
    struct jit_names *names = alloc_new(struct jit_names);
    *names = (struct jit_names){ .start_unix_ns = start_unix_ns, .tmp_fd = -1 };
    jit_table_init(&names->map_file.table);
    return names;
}

void jit_names_set_process(struct jit_names *names, u32 inner_pid, const struct root *root, u32 uid)
{
    names->root = root;
    names->uid = uid;
    if (names->map_file.path && names->inner_pid == inner_pid)
        return;
    names->inner_pid = inner_pid;
    free(names->map_file.path);
    names->map_file.path = text_format("/tmp/perf-%u.map", inner_pid);
}

static void jit_file_free(struct jit_file *file)
{
    free(file->path);
    weak_file_free(file->source);
    jit_table_free(&file->table);
}

void jit_names_free(struct jit_names *names)
{
    if (!names)
        return;
    for (size_t i = 0; i < names->dumps.count; i++) {
        jit_file_free(&names->dumps.items[i].file);
        jitdump_free(&names->dumps.items[i].reader);
    }
    vector_free(&names->dumps);
    jit_file_free(&names->map_file);
    fd_close(&names->tmp_fd);
    buffer_free(&names->message);
    free(names);
}

bool jit_is_dump_path(const char *path)
{
    const char *name = text_base_name(path);
    if (!text_starts_with(name, "jit-"))
        return false;
    size_t digits = strspn(name + 4, "0123456789");
    return digits && text_equal(name + 4 + digits, ".dump");
}

// Anyone can put a file in /tmp. Why this one cannot be the process's own, or NULL.
static const char *objection(const struct jit_names *names, int fd, struct stat *status)
{
    if (fstat(fd, status) < 0 || !S_ISREG(status->st_mode) || status->st_nlink > 1)
        return "was ignored: it is not a plain file";
    if (status->st_uid != names->uid && status->st_uid != 0)
        return "was ignored: it belongs to another user than the process";
    return NULL;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

void jit_names_add_dump(struct jit_names *names, int fd, const char *path)
{
    scoped(fd_close) int owned = fd;
    struct dump_file dump = { 0 };
    if (fstat(owned, &dump.file.status) < 0)
        return;
    for (size_t i = 0; i < names->dumps.count; i++) {
        if (same_file(&names->dumps.items[i].file.status, &dump.file.status))
            return;
    }
    if (names->dumps.count == DUMPS_MAX)
        return;
    dump.file.path = text_copy(path);
    jit_table_init(&dump.file.table);
    dump.file.source = weak_file_new_log(owned, names->root, root_process(names->root));
    jitdump_init(&dump.reader);
    vector_push(&names->dumps, dump);
    names->refreshed_ns = 0;
}

// Looks at the path each time, since a JIT may put a new file in the old one's place.
static void open_map(struct jit_names *names)
{
    struct jit_file *file = &names->map_file;
    if (names->tmp_fd < 0)
        names->tmp_fd = root_hold_folder(names->root, "tmp");
    scoped(fd_close) int fd = root_open_file(names->root, file->path, O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT && names->tmp_fd >= 0)
        fd = root_open_file_in(names->root, names->tmp_fd, text_base_name(file->path), O_NOFOLLOW);
    if (fd < 0) {
        if (errno == EINVAL || errno == EISDIR)
            file->problem = "was ignored: it is not a plain file";
        else if (errno == EACCES)
            file->problem = "cannot be read: permission denied";
        return;
    }
    struct stat status;
    const char *problem = objection(names, fd, &status);
    if (problem)
        file->problem = problem;
    if (problem || (file->source && same_file(&status, &file->status)))
        return;
    weak_file_free(file->source);
    file->source = weak_file_new_log(fd, names->root, root_process(names->root));
    file->status = status;
    u64 written_ns = (u64)status.st_mtim.tv_sec * NS_PER_S + (u64)status.st_mtim.tv_nsec;
    bool stale = written_ns + FILE_TIME_SLACK_NS < names->start_unix_ns;
    perf_map_skip(&names->map, fd, stale ? (u64)status.st_size : 0);
}

static void judge(struct jit_file *file, bool corrupt)
{
    if (jit_table_full(&file->table))
        file->problem = "is too large, so its names were not used";
    else if (corrupt)
        file->problem = "is corrupt, so some generated code may have no name";
}

static int open_source(const struct jit_file *file)
{
    return file->source ? weak_file_open(file->source, (struct file_mapper){ 0 }) : -1;
}

static void read_map(struct jit_names *names, u64 now_ns)
{
    scoped(fd_close) int fd = open_source(&names->map_file);
    if (fd >= 0)
        perf_map_read(&names->map, fd, now_ns, &names->map_file.table);
    judge(&names->map_file, names->map.bad_lines);
}

static void read_dump(struct jit_names *names, struct dump_file *dump, u64 now_ns)
{
    scoped(fd_close) int fd = open_source(&dump->file);
    if (fd < 0)
        return;
    // Its owner is checked this late because the process's user may be unknown at first.
    dump->file.problem = dump->reader.offset ? NULL : objection(names, fd, &dump->file.status);
    if (!dump->file.problem)
        jitdump_read(&dump->reader, fd, now_ns, &dump->file.table);
    judge(&dump->file, dump->reader.corrupt);
}

void jit_names_refresh(struct jit_names *names)
{
    u64 now_ns = names->refreshed_ns = clock_now_ns();
    open_map(names);
    read_map(names, now_ns);
    for (size_t i = 0; i < names->dumps.count; i++)
        read_dump(names, &names->dumps.items[i], now_ns);
}

void jit_names_end(struct jit_names *names)
{
    if (names->map.has_cut_line && !names->map_file.problem)
        names->map_file.problem = "ends in a line without a line feed, which was not used";
}

// The unread rest of a file that is too large may replace any entry.
static enum jit_answer find(const struct jit_file *file, u64 address, u64 time_ns,
                            struct jit_symbol *out)
{
    return jit_table_full(&file->table) ? JIT_UNKNOWN
                                        : jit_table_find(&file->table, address, time_ns, out);
}

bool jit_names_lookup(struct jit_names *names, u64 address, u64 time_ns, struct jit_symbol *out)
{
    if (time_ns > names->refreshed_ns)
        jit_names_refresh(names);
    for (size_t i = 0; i < names->dumps.count; i++) {
        if (find(&names->dumps.items[i].file, address, time_ns, out) == JIT_NAMED)
            return true;
    }
    // A perf map's writer may buffer its lines, so one can arrive after its code has run.
    enum jit_answer answer = find(&names->map_file, address, time_ns, out);
    return answer == JIT_NAMED || answer == JIT_LATER;
}

bool jit_names_cover(const struct jit_names *names, u64 time_ns)
{
    for (size_t i = 0; i < names->dumps.count; i++) {
        if (names->dumps.items[i].reader.latest_ns < time_ns)
            return false;
    }
    return jit_names_present(names);
}

bool jit_names_present(const struct jit_names *names)
{
    return names->dumps.count || names->map_file.table.codes.count || names->map.bad_lines;
}

const char *jit_names_next_problem(struct jit_names *names)
{
    for (size_t i = 0; i <= names->dumps.count; i++) {
        struct jit_file *file = i ? &names->dumps.items[i - 1].file : &names->map_file;
        if (!file->problem || file->reported)
            continue;
        file->reported = true;
        names->message.count = 0;
        buffer_printf(&names->message, "%s %s", file->path, file->problem);
        return buffer_text(&names->message);
    }
    return NULL;
}
