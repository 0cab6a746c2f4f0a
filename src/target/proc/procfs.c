#include "target/proc/procfs.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/proc/mapping_list.h"

enum { FILE_LIMIT = 256 << 20, PF_KTHREAD = 0x200000 };

static void directory_close(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

struct error *procfs_check(void)
{
    char link[32] = { 0 };
    if (readlink("/proc/self", link, sizeof(link) - 1) > 0 && strtol(link, NULL, 10) == getpid())
        return NULL;
    return error_hint(error_new("/proc is missing, or belongs to another PID namespace"),
                      "Mount this namespace's own: mount -t proc proc /proc");
}

bool procfs_read(u32 id, const char *name, struct buffer *out)
{
    char path[96];
    snprintf(path, sizeof(path), "/proc/%u/%s", id, name);
    scoped(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    out->count = 0;
    bool whole = fd >= 0 && file_read_fd(fd, FILE_LIMIT, out);
    buffer_text(out);
    return whole;
}

// The first or the last number on the line that starts with `key`.
static u32 status_number(const char *status, const char *key, bool last)
{
    const char *at = strstr(status, key);
    u32 number = 0;
    for (at = at ? at + strlen(key) : ""; *at == '\t';) {
        char *end;
        number = (u32)strtoul(at + 1, &end, 10);
        at = last ? end : "";
    }
    return number;
}

// Fills in the state, the name, the parent and `kernel_thread`.
static bool read_stat(u32 id, struct procfs_status *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    char name[32];
    snprintf(name, sizeof(name), "task/%u/stat", id); // The process's own would sum its threads.
    if (!procfs_read(id, name, &text))
        return false;
    // The name may hold anything, brackets included.
    const char *name_start = strchr(buffer_text(&text), '(');
    const char *name_end = strrchr(buffer_text(&text), ')');
    if (!name_start || name_end < name_start || strlen(name_end) < 4)
        return false;
    *out = (struct procfs_status){ .state = name_end[2] };
    snprintf(out->comm, sizeof(out->comm), "%.*s", (int)(name_end - name_start - 1),
             name_start + 1);
    char *field = (char *)name_end + 3;
    out->ppid = (u32)strtoul(field, &field, 10);
    u64 flags = 0;
    for (int number = 5; number <= 9; number++)
        flags = (u64)strtoll(field, &field, 10);
    out->kernel_thread = flags & PF_KTHREAD;
    return true;
}

bool procfs_status(u32 id, struct procfs_status *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    if (!read_stat(id, out) || !procfs_read(id, "status", &text))
        return false;
    const char *status = buffer_text(&text);
    out->pid = status_number(status, "\nTgid:", false);
    out->uid = status_number(status, "\nUid:", false);
    out->inner_pid = status_number(status, "\nNStgid:", true);
    out->inner_tid = status_number(status, "\nNSpid:", true);
    return out->pid != 0;
}

u64 procfs_stat_field(u32 id, int number)
{
    scoped(buffer_free) struct buffer text = { 0 };
    const char *at = procfs_read(id, "stat", &text) ? strrchr(buffer_text(&text), ')') : NULL;
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

char *procfs_plain_path(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t size = strlen(path) - (text_ends_with(path, mark) ? sizeof(mark) - 1 : 0);
    return text_format("%.*s", (int)size, path);
}

char *procfs_exe(u32 id)
{
    char link[32];
    char path[PATH_MAX] = { 0 };
    snprintf(link, sizeof(link), "/proc/%u/exe", id);
    return readlink(link, path, sizeof(path) - 1) > 0 ? procfs_plain_path(path) : NULL;
}

static void add_numbered_entries(const char *path, u32_vector *out)
{
    scoped(directory_close) DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (isdigit((u8)entry->d_name[0]))
            vector_push(out, (u32)strtoul(entry->d_name, NULL, 10));
    }
}

static void add_numbers(const char *text, u32_vector *out)
{
    for (char *end;; text = end) {
        u32 number = (u32)strtoul(text, &end, 10);
        if (end == text)
            return;
        if (number)
            vector_push(out, number);
    }
}

void procfs_processes(u32_vector *out)
{
    add_numbered_entries("/proc", out);
}

void procfs_threads(u32 pid, u32_vector *out)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/task", pid);
    add_numbered_entries(path, out);
}

// Not from /proc/PID/task/TID/children, which many kernels are built without.
void procfs_family(u32 pid, u32_vector *out)
{
    scoped(vector_release) u32_vector pids = { 0 };
    scoped(vector_release) u32_vector parents = { 0 };
    procfs_processes(&pids);
    for (size_t i = 0; i < pids.count; i++) {
        struct procfs_status status;
        vector_push(&parents, pids.items[i] != (u32)getpid() && read_stat(pids.items[i], &status)
                                  ? status.ppid
                                  : 0);
    }
    size_t next = out->count;
    for (vector_push(out, pid); next < out->count; next++) {
        for (size_t i = 0; i < pids.count; i++) {
            if (parents.items[i] == out->items[next] && pids.items[i] != pid) {
                vector_push(out, pids.items[i]);
                parents.items[i] = 0;
            }
        }
    }
}

void procfs_cgroup_processes(const char *folder, u32_vector *out)
{
    scoped(memory_free) char *path = text_format("%s/cgroup.procs", folder);
    scoped(buffer_free) struct buffer text = { 0 };
    if (file_read(path, FILE_LIMIT, &text))
        add_numbers(buffer_text(&text), out);

    scoped(directory_close) DIR *directory = opendir(folder);
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
            text_equal(entry->d_name, ".."))
            continue;
        scoped(memory_free) char *child = text_format("%s/%s", folder, entry->d_name);
        procfs_cgroup_processes(child, out);
    }
}

static void each_mapping(u32 id, bool code_only,
                         void (*visit)(void *context, struct mapping_event *mapping), void *context)
{
    scoped(mapping_list_free) struct mapping_list list = mapping_list_read(id);
    for (size_t i = 0; i < list.all.count; i++) {
        struct mapping_event mapping = list.all.items[i];
        mapping.may_be_copy = list.is_code.items[i] && mapping_list_host(&list, i);
        if (!code_only || list.is_code.items[i])
            visit(context, &mapping);
    }
}

void procfs_each_code_mapping(u32 id, void (*visit)(void *context, struct mapping_event *mapping),
                              void *context)
{
    each_mapping(id, true, visit, context);
}

void procfs_each_mapping(u32 id, void (*visit)(void *context, struct mapping_event *mapping),
                         void *context)
{
    each_mapping(id, false, visit, context);
}

long procfs_setting(const char *path, long fallback)
{
    scoped(buffer_free) struct buffer text = { 0 };
    return file_read(path, 64, &text) && text.count ? strtol(buffer_text(&text), NULL, 10)
                                                    : fallback;
}

u64 procfs_start_ns(u32 pid)
{
    enum { START_FIELD = 22 };
    return procfs_stat_field(pid, START_FIELD) * (NS_PER_S / (u64)sysconf(_SC_CLK_TCK));
}

u32 procfs_live_thread(u32 pid, struct procfs_status *status)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < tids.count; i++) {
        if (procfs_status(tids.items[i], status) && status->state != 'Z' && status->state != 'X')
            return tids.items[i];
    }
    *status = (struct procfs_status){ 0 };
    return 0;
}
