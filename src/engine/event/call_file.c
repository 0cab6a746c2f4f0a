#include "engine/event/call_file.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/fs/command_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/proc/mapped_file.h"
#include "target/proc/procfs.h"

enum { FIRST_LINE_LIMIT = 256, INTERPRETER_LIMIT = 4 };

// Where distributions keep libraries. Each is a pattern.
#define LIBRARY_FOLDERS "/usr/local/lib:/usr/lib/*-linux-*:/lib/*-linux-*:/usr/lib64:/usr/lib:/lib"

// The program that a script's first line names, also through env. NULL for any other file.
static char *interpreter_of(int fd)
{
    char start[FIRST_LINE_LIMIT + 1] = "";
    if (pread(fd, start, FIRST_LINE_LIMIT, 0) < 0 || !text_starts_with(start, "#!"))
        return NULL;
    start[strcspn(start, "\n")] = 0;
    char *rest;
    const char *word = strtok_r(start + 2, " \t", &rest);
    if (word && text_equal(text_base_name(word), "env")) {
        do
            word = strtok_r(NULL, " \t", &rest);
        while (word && (*word == '-' || strchr(word, '=')));
    }
    return word ? text_copy(word) : NULL;
}

static int open_program(const char *command)
{
    int fd = command_file_open(command);
    for (int i = 0; fd >= 0 && i < INTERPRETER_LIMIT; i++) {
        scoped(memory_free) char *interpreter = interpreter_of(fd);
        if (!interpreter)
            break;
        close(fd);
        fd = command_file_open(interpreter);
    }
    return fd;
}

// "libc.so" and "libc" stand for "libc.so.6", but not for "libcrypt.so.1".
static bool is_named(const char *path, const char *name)
{
    const char *base = text_base_name(path);
    return text_starts_with(base, name) && strchr(".", base[strlen(name)]);
}

struct mapped_search {
    const char *name;
    struct call_file *out;
};

static void visit_mapping(void *context, struct mapping_event *mapping)
{
    const struct mapped_search *search = context;
    struct call_file *out = search->out;
    if (out->fd >= 0 || *mapping->path != '/')
        return;
    scoped(memory_free) char *path = procfs_plain_path(mapping->path);
    if (text_equal(path, search->name) || is_named(path, search->name))
        out->fd = mapped_file_open(mapping, out->root);
    if (out->fd >= 0)
        out->path = take(path);
}

// Such a name as libc.so may also be that of a script for the linker.
static int open_elf(const char *path)
{
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
    char magic[5] = "";
    return fd >= 0 && pread(fd, magic, 4, 0) == 4 && text_equal(magic, "\177ELF") ? take_fd(&fd)
                                                                                  : -1;
}

static int open_library(const char *name)
{
    const char *own = getenv("LD_LIBRARY_PATH");
    scoped(memory_free) char *folders = text_format("%s:" LIBRARY_FOLDERS, own ?: "");
    int fd = -1;
    for (char *rest = folders, *folder; fd < 0 && (folder = strsep(&rest, ":"));) {
        scoped(memory_free) char *pattern = text_format("%s/%s*", folder, name);
        glob_t found;
        if (!*folder || glob(pattern, 0, NULL, &found))
            continue;
        for (size_t i = 0; fd < 0 && i < found.gl_pathc; i++)
            fd = is_named(found.gl_pathv[i], name) ? open_elf(found.gl_pathv[i]) : -1;
        globfree(&found);
    }
    return fd;
}

static struct error *open_in_process(const char *name, u32 pid, struct call_file *out)
{
    struct procfs_status status;
    u32 tid = procfs_live_thread(pid, &status);
    out->root = root_of_process(tid, NULL);
    scoped(memory_free) char *exe = procfs_exe(tid);
    if (!name) {
        scoped(memory_free) char *link = text_format("/proc/%u/exe", tid);
        out->path = take(exe);
        out->fd = file_open_regular(AT_FDCWD, link);
        return out->fd < 0 ? error_from_errno("cannot open the program of process %u", pid) : NULL;
    }
    procfs_each_code_mapping(tid, visit_mapping, &(struct mapped_search){ name, out });
    // It may be loaded later.
    if (out->fd < 0 && *name == '/')
        out->fd = root_open_file(out->root, name, 0);
    if (out->fd < 0 && root_is_foreign(out->root))
        return error_new("process %u has no file %s", pid, name);
    return NULL;
}

static struct error *open_here(const char *name, const struct target *target, struct call_file *out)
{
    if (!name && !target->arguments)
        return error_new("with -a and --cgroup it must be call:FILE:FUNCTION");
    if (!name) {
        out->fd = open_program(target->arguments[0]);
        return out->fd < 0 ? error_from_errno("cannot open %s", target->arguments[0]) : NULL;
    }
    out->fd = file_open_regular(AT_FDCWD, name);
    if (out->fd < 0 && strchr(name, '/'))
        return error_from_errno("cannot open %s", name);
    if (out->fd < 0)
        out->fd = open_library(name);
    if (out->fd < 0)
        out->fd = open_program(name);
    if (out->fd < 0)
        return error_hint(error_new("there is no library or program %s", name), "Give its path.");
    return NULL;
}

struct error *call_file_open(const char *name, const struct target *target, struct call_file *out)
{
    *out = (struct call_file){ .fd = -1 };
    struct error *err =
        target->kind == TARGET_PROCESS ? open_in_process(name, target->pid, out) : NULL;
    if (!err && out->fd < 0)
        err = open_here(name, target, out);
    char path[PATH_MAX];
    if (!err && !out->path)
        out->path = text_copy(file_path_of(out->fd, path) ? path : "the file");
    return err;
}

void call_file_close(struct call_file *file)
{
    fd_close(&file->fd);
    free(file->path);
    root_release(file->root);
}
