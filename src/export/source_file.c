#include "export/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

static bool has_source_ending(const char *name)
{
    static const char *const endings[] = {
        ".c",   ".h",   ".cc",  ".hh",  ".cpp",  ".hpp", ".cxx",   ".hxx", ".C",   ".tcc", ".inl",
        ".ipp", ".cu",  ".cuh", ".S",   ".s",    ".asm", ".rs",    ".go",  ".zig", ".d",   ".nim",
        ".f",   ".f90", ".F90", ".adb", ".ml",   ".hs",  ".swift", ".py",  ".pyx", ".pxd", ".pxi",
        ".jl",  ".js",  ".mjs", ".ts",  ".java", ".kt",  ".cs",    ".rb",  ".lua", ".y",   ".l",
    };
    for (size_t i = 0; i < array_count(endings); i++) {
        if (text_ends_with(name, endings[i]))
            return true;
    }
    return false;
}

static bool is_python_script(const char *text)
{
    return text_starts_with(text, "#!") && memmem(text, strcspn(text, "\n"), "python", 6);
}

static bool looks_like_source(const char *path, struct buffer *text)
{
    const char *start = buffer_text(text);
    if (strlen(start) != text->count)
        return false;
    // C++'s standard headers have no ending.
    return has_source_ending(path) || text_starts_with(path, "/usr/include/") ||
           is_python_script(start);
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

// Where links have led. It is asked of the open file, so that the answer cannot be raced.
static bool resolved_path(int fd, char path[static PATH_MAX])
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = 0;
    return size > 0;
}

static u64 count_lines(struct bytes text)
{
    u64 count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n' || i + 1 == text.size;
    return count;
}

const char *source_file_read(const char *path, struct source_file *out)
{
    *out = (struct source_file){ 0 };
    if (*path != '/')
        return "the recording does not have its full path";

    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
    struct stat status;
    char resolved[PATH_MAX];
    if (fd < 0 || fstat(fd, &status) < 0 || !resolved_path(fd, resolved))
        return "it was not found when this page was made";
    if (!(status.st_mode & (S_IRGRP | S_IROTH)))
        return "only its owner may read it";
    if (status.st_size > SOURCE_FILE_MAX_SIZE)
        return "it is too large";
    // The stated size is the limit: under /proc it is 0, and a read there may consume something.
    if (!file_read_fd(fd, (size_t)status.st_size, &out->text))
        return "it could not be read";
    if (!looks_like_source(resolved, &out->text))
        return "it does not look like source code";
    if (may_hold_secrets(text_base_name(resolved), buffer_text(&out->text)))
        return "it may hold secrets";

    out->line_count = count_lines(buffer_bytes(&out->text));
    out->modified_unix_ns = (u64)status.st_mtim.tv_sec * NS_PER_S + (u64)status.st_mtim.tv_nsec;
    return NULL;
}
