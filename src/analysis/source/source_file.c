#include "analysis/source/source_file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/source/source_language.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/fs/target_root.h"
#include "base/scope.h"
#include "base/text.h"

static bool looks_like_source(const char *path, struct buffer *text)
{
    const char *start = buffer_text(text);
    return strlen(start) == text->count && source_language_of(path, start);
}

// Some programs keep their keys in files of their own language.
static bool may_hold_secrets(const char *name, const char *text)
{
    static const char *const words[] = { "secret", "credential", "passw", "settings", "config." };
    for (size_t i = 0; i < array_count(words); i++) {
        if (strcasestr(name, words[i]))
            return true;
    }
    return *name == '.' || strstr(text, "PRIVATE KEY-----");
}

static bool is_within(const char *path, const char *folder)
{
    return text_starts_with(path, folder) && path[strlen(folder)] == '/';
}

// Being in a project's folder says that its source may be shown. Being at home does not.
static bool is_offered(const char *path)
{
    scoped(memory_free) char *here = getcwd(NULL, 0);
    scoped(memory_free) char *home = realpath(getenv("HOME") ?: "/root", NULL);
    bool is_project = here && !text_equal(here, "/") &&
                      !(home && (text_equal(here, home) || is_within(home, here)));
    return is_within(path, "/usr") || (is_project && is_within(path, here));
}

static int open_as(u32 uid, const char *path)
{
    struct root *root = root_of_folder(NULL, user_credentials_of_user(uid));
    int fd = root_open_file(root, path, 0);
    root_release(root);
    return fd;
}

// Both the process's user and the recording's owner may have chosen the path.
static int open_for(const struct process_row *process, const char *path)
{
    scoped(fd_close) int fd = open_as(process->file_uid, path);
    if (fd < 0 || process->owner_uid == process->file_uid)
        return take_fd(&fd);
    scoped(fd_close) int again = open_as(process->owner_uid, path);
    return again >= 0 && file_identity(again) == file_identity(fd) ? take_fd(&fd) : -1;
}

static u64 count_lines(struct bytes text)
{
    u64 count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n' || i + 1 == text.size;
    return count;
}

const char *source_file_read(const char *path, const struct process_row *process,
                             enum source_audience audience, struct source_file *out)
{
    *out = (struct source_file){ 0 };
    bool is_shared = audience == SOURCE_FOR_OTHERS;
    if (*path != '/')
        return "the recording does not have its full path";

    scoped(fd_close) int fd = open_for(process, path);
    if (fd < 0 && errno == EACCES)
        return "the recorded process's user, or the recording's owner, may not read it";
    struct stat status;
    char resolved[PATH_MAX];
    if (fd < 0 || fstat(fd, &status) < 0 || !file_path_of(fd, resolved))
        return is_shared ? "it was not found when this page was made" : "it was not found";
    if (is_shared && !process->is_original && !is_offered(resolved))
        return "the recording is a copy; make the page in a folder that holds this file";
    if (is_shared && !(status.st_mode & (S_IRGRP | S_IROTH)))
        return "only its owner may read it";
    if (status.st_size > SOURCE_FILE_MAX_SIZE)
        return "it is too large";
    if (!file_read_fd(fd, (size_t)status.st_size, &out->text))
        return "it could not be read";
    if (!looks_like_source(resolved, &out->text))
        return "it does not look like source code";
    if (is_shared && may_hold_secrets(text_base_name(resolved), buffer_text(&out->text)))
        return "it may hold secrets";

    out->line_count = count_lines(buffer_bytes(&out->text));
    out->modified_unix_ns = timespec_to_ns(status.st_mtim);
    return NULL;
}
