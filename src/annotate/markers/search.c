#include "annotate/markers/search.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "annotate/markers/files.h"
#include "annotate/markers/parse.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/proc/mapped_file.h"
#include "target/proc/procfs.h"

#define LONGEST_PAUSE_NS NS_PER_S
enum { TIME_SHARE = 200, MOST_GUESSED_THREADS = 256 };

// Where and when to look for a process's files that nobody announces.
struct search_state {
    char *working_folder, *temporary_folder; // NULL while unknown.
    u64 next_ns;
};

static void free_state(void *context)
{
    struct search_state *state = context;
    free(state->working_folder);
    free(state->temporary_folder);
}

static const struct slot_type search_slot = { .size = sizeof(struct search_state),
                                              .destroy = free_state };

struct search {
    struct process_table *table;
    struct process *process;
    struct procfs_status status;
    u32 tid; // One that is alive.
};

static bool read_link(int folder_fd, const char *name, char target[PATH_MAX])
{
    ssize_t size = readlinkat(folder_fd, name, target, PATH_MAX - 1);
    target[size < 0 ? 0 : size] = 0;
    return size > 0;
}

static bool is_marker_path(const void *context, const char *path)
{
    u32 pid, tid;
    return marker_path_parse(path, &pid, &tid);
}

// Calls `visit` for each marker file that the thread has open, until it returns a descriptor.
static int each_descriptor(u32 tid, int (*visit)(const void *context, int fd, const char *path),
                           const void *context)
{
    return file_search_descriptors(tid,
                                   (struct descriptor_search){ is_marker_path, visit, context });
}

static int keep_if_mapped(const void *mapping, int fd, const char *path)
{
    if (fd >= 0 && !mapped_file_matches(fd, mapping, path != NULL))
        fd_close(&fd);
    return fd;
}

// By now the file may be unmapped, written to, and unlinked.
void marker_search_announced(struct process_table *table, struct process *process,
                             const struct mapping_event *mapping)
{
    if (process->replay) {
        writer_note(table->writer, "marker files are not read on import");
        return;
    }
    int fd = keep_if_mapped(mapping, root_open_file(process->root, mapping->path, 0), NULL);
    if (fd < 0)
        fd = mapped_file_open(mapping, process->root);
    struct procfs_status status;
    if (fd < 0)
        fd = each_descriptor(procfs_live_thread(process->pid, &status), keep_if_mapped, mapping);
    if (fd >= 0 || !marker_files_have(process, mapping->inode))
        marker_files_add(table, process, fd, mapping->path, mapping->tid);
}

// A child inherits its parent's mappings and descriptors.
static bool is_named_after(const struct search *search, const char *path)
{
    u32 pid, tid;
    return marker_path_parse(path, &pid, &tid) && pid == search->status.inner_pid;
}

static void take_mapping(void *context, struct mapping_event *mapping)
{
    const struct search *search = context;
    if (!is_named_after(search, mapping->path) ||
        marker_files_have(search->process, mapping->inode))
        return;
    mapping->pid = search->process->pid;
    mapping->tid = search->process->pid;
    marker_search_announced(search->table, search->process, mapping);
}

// Nothing proves that the process may read such a file, or that it wrote it, but its owner.
static int take_unannounced(const void *context, int fd, const char *path)
{
    const struct search *search = context;
    struct stat status;
    if (is_named_after(search, path) && fstat(fd, &status) == 0 && status.st_nlink <= 1 &&
        status.st_uid == search->status.uid && !marker_files_have(search->process, status.st_ino))
        marker_files_add(search->table, search->process, take_fd(&fd), path, 0);
    fd_close(&fd);
    return -1;
}

static bool search_running(struct search *search)
{
    struct process *process = search->process;
    search->tid = process->is_kernel || process_is_left_out(process)
                      ? 0
                      : procfs_live_thread(process->pid, &search->status);
    if (!search->tid)
        return false;
    process->inner_pid = search->status.inner_pid;
    procfs_each_mapping(search->tid, take_mapping, search);
    each_descriptor(search->tid, take_unannounced, search);
    return true;
}

void marker_search_now(struct process_table *table, struct process *process)
{
    search_running(&(struct search){ .table = table, .process = process });
}

static void learn_folders(struct search_state *state, u32 tid)
{
    char link[64], path[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/%u/cwd", tid);
    if (read_link(AT_FDCWD, link, path)) {
        free(state->working_folder);
        state->working_folder = text_copy(path);
    }
    scoped(buffer_free) struct buffer settings = { 0 };
    if (state->temporary_folder || !procfs_read(tid, "environ", &settings))
        return;
    struct cursor in = cursor_over(buffer_bytes(&settings));
    while (cursor_left(&in) && !state->temporary_folder) {
        const char *setting = cursor_text(&in);
        if (text_starts_with(setting, "TMPDIR=/"))
            state->temporary_folder = text_copy(strchr(setting, '/'));
    }
}

static void guess_in(const struct search *search, const char *folder, u32 tid)
{
    u32 pid = search->status.inner_pid;
    scoped(memory_free) char *path = tid ? text_format("%s/marker-%u-%u.txt", folder, pid, tid)
                                         : text_format("%s/marker-%u.txt", folder, pid);
    scoped(fd_close) int fd = root_open_file(search->process->root, path, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    // One that an earlier process with this pid left behind. Files are stamped from a coarse clock.
    u64 written_ns = timespec_to_ns(status.st_mtim);
    u64 age_ns = clock_now_ns() - max_u64(search->process->start_ns, search->table->origin_ns);
    if (written_ns + age_ns + 20 * NS_PER_MS >= clock_read_ns(CLOCK_REALTIME))
        take_unannounced(search, take_fd(&fd), path);
}

static void guess_everywhere(const struct search *search, u32 tid)
{
    const struct search_state *state = slots_get(&search->process->slots, &search_slot);
    const char *folders[] = { state->working_folder, state->temporary_folder, "/tmp" };
    for (size_t i = 0; i < array_count(folders); i++) {
        if (folders[i])
            guess_in(search, folders[i], tid);
    }
}

static struct search search_by_name(struct process_table *table, struct process *process)
{
    return (struct search){ table, process,
                            .status = { .inner_pid = process->inner_pid, .uid = process->uid } };
}

void marker_search_by_name(struct process_table *table, struct process *process,
                           bool is_last_chance)
{
    struct search search = search_by_name(table, process);
    scoped(vector_release) u32_vector tids = { 0 };
    vector_push(&tids, 0);
    for (struct map_entry entry = { 0 };
         tids.count < MOST_GUESSED_THREADS && map_next(&process->threads, &entry);) {
        const struct thread *thread = entry.value;
        if (thread->end_ns || is_last_chance)
            vector_push(&tids, thread->inner_tid ?: thread->tid);
    }
    for (size_t i = 0; i < tids.count; i++)
        guess_everywhere(&search, tids.items[i]);
}

// The pauses grow with the age of the process, and with the time that a look takes.
void marker_search_poll(struct process_table *table)
{
    u64 now_ns = clock_now_ns();
    for (struct map_entry entry = { 0 }; map_next(&table->by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        struct search_state *state = slots_get(&process->slots, &search_slot);
        if (process->end_ns || now_ns < state->next_ns)
            continue;
        u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        struct search search = { .table = table, .process = process };
        if (search_running(&search))
            learn_folders(state, search.tid);
        u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
        u64 age_ns = now_ns - min_u64(process->start_ns, now_ns);
        state->next_ns =
            now_ns + max_u64(min_u64(age_ns / 4, LONGEST_PAUSE_NS), cost_ns * TIME_SHARE);
    }
}
