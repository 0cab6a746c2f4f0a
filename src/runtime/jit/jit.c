#include "runtime/jit/jit.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/fs/weak_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/jit/code_watch.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map.h"

enum { DUMPS_MAX = 16, STALE_ENTRIES_MAX = 4 };

// Files are stamped from a coarse clock, and a process's start is known in ticks.
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

// A snapshot takes a while to write, and is taken to hold for that long afterwards. One that
// appears between two refreshes is still young enough to be compared with the code.
#define SNAPSHOT_HOLDS_NS (300 * NS_PER_MS)
#define SNAPSHOT_IS_YOUNG_NS (1300 * NS_PER_MS)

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
    u32 live_pid;
    enum perf_map_kind kind;
    bool log_has_stopped, was_stale;
    struct code_watch watch;
    vector(struct dump_file) dumps;
    struct buffer message;
};

struct jit_names *jit_names_new(u64 start_unix_ns)
{
    struct jit_names *names = alloc_new(struct jit_names);
    *names = (struct jit_names){ .start_unix_ns = start_unix_ns, .tmp_fd = -1 };
    jit_table_init(&names->map_file.table);
    code_watch_init(&names->watch);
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

void jit_names_set_writer(struct jit_names *names, u32 live_pid, enum perf_map_kind kind)
{
    names->live_pid = live_pid;
    names->kind = kind;
}

bool jit_names_are_snapshots(const struct jit_names *names)
{
    return names->kind == PERF_MAP_SNAPSHOT || names->log_has_stopped;
}

bool jit_names_were_stale(const struct jit_names *names)
{
    return names->was_stale;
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
    code_watch_free(&names->watch);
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

void jit_names_add_dump(struct jit_names *names, int fd, const char *path, s64 clock_offset_ns)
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
    dump.reader.clock_offset_ns = clock_offset_ns;
    vector_push(&names->dumps, dump);
    names->refreshed_ns = 0;
}

struct map_search {
    const char *name;
    bool *has_any, *has_map;
};

static bool note_open_file(const void *context, const char *path)
{
    const struct map_search *search = context;
    *search->has_any = true;
    *search->has_map |= text_equal(text_base_name(path), search->name);
    return false;
}

static bool has_closed_map(const struct jit_names *names)
{
    bool has_any = false, has_map = false;
    struct map_search search = { text_base_name(names->map_file.path), &has_any, &has_map };
    file_search_descriptors(names->live_pid, (struct descriptor_search){
                                                 .is_wanted = note_open_file, .context = &search });
    return has_any && !has_map;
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
    u64 written_ns = timespec_to_ns(status.st_mtim);
    bool stale = written_ns + FILE_TIME_SLACK_NS < names->start_unix_ns;
    names->log_has_stopped = names->kind == PERF_MAP_OPEN_LOG && names->live_pid &&
                             written_ns + SNAPSHOT_IS_YOUNG_NS < clock_read_ns(CLOCK_REALTIME) &&
                             has_closed_map(names);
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

// The entries from `first` on are of the moment when the file was last written. `seen_ns` is when
// they were not there yet, or 0.
static void date_snapshot(struct jit_names *names, int fd, u32 first, u64 seen_ns)
{
    struct jit_table *table = &names->map_file.table;
    struct stat status = { 0 };
    fstat(fd, &status);
    u64 now_ns = clock_now_ns(), unix_ns = clock_read_ns(CLOCK_REALTIME);
    u64 age_ns = unix_ns - min_u64(timespec_to_ns(status.st_mtim), unix_ns);
    age_ns = min_u64(age_ns, now_ns - seen_ns);
    for (size_t i = first; i < table->codes.count; i++)
        table->codes.items[i].after_ns = table->codes.items[i].by_ns = now_ns - age_ns;
    struct live_memory live = live_memory_of(names->live_pid);
    if (names->live_pid && age_ns < (seen_ns ? SNAPSHOT_IS_YOUNG_NS : SNAPSHOT_HOLDS_NS))
        code_watch_remember(&names->watch, table, first, &live.memory);
}

static void read_map(struct jit_names *names, u64 seen_ns, u64 now_ns)
{
    scoped(fd_close) int fd = open_source(&names->map_file);
    u32 count = (u32)names->map_file.table.codes.count;
    if (fd >= 0)
        perf_map_read(&names->map, fd, now_ns, &names->map_file.table);
    if (names->map_file.table.codes.count > count && jit_names_are_snapshots(names))
        date_snapshot(names, fd, count, seen_ns);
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
    u64 seen_ns = names->refreshed_ns;
    u64 now_ns = names->refreshed_ns = clock_now_ns();
    open_map(names);
    read_map(names, seen_ns, now_ns);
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

// A perf map's writer may buffer its lines, so one can arrive after its code has run.
static bool find_in_map(struct jit_names *names, u64 address, u64 time_ns, struct jit_symbol *out)
{
    const struct jit_table *table = &names->map_file.table;
    struct live_memory live = live_memory_of(names->live_pid);
    struct watched_sample sample = { 0, address, time_ns, !jit_names_are_snapshots(names) };
    for (int tries = 0; tries < STALE_ENTRIES_MAX && !jit_table_full(table); tries++) {
        enum jit_answer answer = jit_table_find_from(table, address, time_ns, &sample.index, out);
        if (answer != JIT_NAMED)
            return answer == JIT_LATER;
        if (!sample.is_logged &&
            time_ns - table->codes.items[sample.index].by_ns < SNAPSHOT_HOLDS_NS)
            return true;
        enum code_fate fate =
            code_watch_judge(&names->watch, table, sample, names->live_pid ? &live.memory : NULL);
        if (fate != CODE_IS_STALE)
            return fate == CODE_HOLDS;
        names->was_stale = true;
        sample.index++;
    }
    return false;
}

bool jit_names_lookup(struct jit_names *names, u64 address, u64 time_ns, struct jit_symbol *out)
{
    if (time_ns > names->refreshed_ns)
        jit_names_refresh(names);
    for (size_t i = 0; i < names->dumps.count; i++) {
        if (find(&names->dumps.items[i].file, address, time_ns, out) == JIT_NAMED)
            return true;
    }
    return find_in_map(names, address, time_ns, out);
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
