#include "recording/history_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define DATE_FORMAT "%Y%m%dT%H%M%S"

void folder_name_format(struct time_span span, char name[FOLDER_NAME_SIZE])
{
    u64 start_us = span.start_unix_ns / NS_PER_US;
    u64 length_ms = (span.end_unix_ns - start_us * NS_PER_US + NS_PER_MS - 1) / NS_PER_MS;
    time_t seconds = (time_t)(span.start_unix_ns / NS_PER_S);
    struct tm parts;
    size_t size = strftime(name, FOLDER_NAME_SIZE, DATE_FORMAT, gmtime_r(&seconds, &parts));
    snprintf(name + size, FOLDER_NAME_SIZE - size, ".%06luZ-%lums.sl", start_us % 1000000,
             length_ms);
}

static bool folder_name_parse(const char *name, struct time_span *out)
{
    struct tm parts = { 0 };
    char *rest = strptime(name, DATE_FORMAT ".", &parts);
    if (!rest)
        return false;
    u64 microseconds = strtoull(rest, &rest, 10);
    if (!text_starts_with(rest, "Z-"))
        return false;
    u64 length_ms = strtoull(rest + 2, NULL, 10);
    struct time_span span = { (u64)timegm(&parts) * NS_PER_S + microseconds * NS_PER_US, 0 };
    span.end_unix_ns = span.start_unix_ns + length_ms * NS_PER_MS;

    // The agent deletes what has such a name, so nothing but its own spelling may pass.
    char spelling[FOLDER_NAME_SIZE];
    folder_name_format(span, spelling);
    if (!text_equal(spelling, name) || span.end_unix_ns < span.start_unix_ns)
        return false;
    *out = span;
    return true;
}

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct folder_member *)a)->name, ((const struct folder_member *)b)->name);
}

// It reaches to the moment when it was last written.
static bool is_left_by_killed_agent(int folder_fd, const char *name, struct time_span *span)
{
    if (!text_ends_with(name, FOLDER_PARTIAL_ENDING))
        return false;
    scoped(memory_free) char *plain = text_copy(name);
    *strrchr(plain, '.') = 0;
    scoped(fd_close) int fd =
        folder_name_parse(plain, span) ? file_open_regular(folder_fd, name) : -1;
    struct flock lock = { .l_type = F_RDLCK };
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK))
        return false;
    span->end_unix_ns = max_u64(span->start_unix_ns, (u64)status.st_mtime * NS_PER_S) + NS_PER_S;
    return true;
}

// Its name may be an agent's, with that ending added.
static bool is_packed(const char *name, struct time_span *span)
{
    if (!text_ends_with(name, ".sl.gz"))
        return false;
    scoped(memory_free) char *plain = text_copy(name);
    *strrchr(plain, '.') = 0;
    folder_name_parse(plain, span);
    return true;
}

static struct error *list(const char *path, bool with_packed, folder_members *out)
{
    DIR *folder = opendir(path);
    if (!folder)
        return error_from_errno("cannot read %s", path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct time_span span = ALL_TIME;
        if (!text_ends_with(entry->d_name, ".sl") &&
            !(with_packed && is_packed(entry->d_name, &span)) &&
            !is_left_by_killed_agent(dirfd(folder), entry->d_name, &span))
            continue;
        struct folder_member member = { text_copy(entry->d_name), span };
        folder_name_parse(member.name, &member.span);
        vector_push(out, member);
    }
    closedir(folder);
    vector_sort(out, compare_members);
    return NULL;
}

struct error *folder_list(const char *path, folder_members *out)
{
    return list(path, false, out);
}

struct error *folder_list_readable(const char *path, folder_members *out)
{
    return list(path, true, out);
}

void folder_members_free(folder_members *members)
{
    for (size_t i = 0; i < members->count; i++)
        free(members->items[i].name);
    vector_free(members);
}

bool folder_span(const char *path, struct time_span *out)
{
    scoped(folder_members_free) folder_members members = { 0 };
    error_free(folder_list_readable(path, &members));
    *out = (struct time_span){ UINT64_MAX, 0 };
    for (size_t i = 0; i < members.count; i++) {
        if (text_starts_with(members.items[i].name, "._")) // A Mac's notes on another file.
            continue;
        out->start_unix_ns = min_u64(out->start_unix_ns, members.items[i].span.start_unix_ns);
        out->end_unix_ns = max_u64(out->end_unix_ns, members.items[i].span.end_unix_ns);
    }
    return out->end_unix_ns && out->end_unix_ns != UINT64_MAX;
}
