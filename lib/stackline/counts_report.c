// The counts as a table or as CSV. Numbers are written without the program's locale.
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "stackline/counts.h"
#include "stackline/library.h"

struct output {
    int fd;
    bool failed;
    size_t size;
    char text[2048];
};

static char exit_path[PATH_MAX];
static enum stackline_counts_format exit_format;
static pid_t first_pid;

static void flush(struct output *out)
{
    for (size_t done = 0; done < out->size && !out->failed;) {
        ssize_t written = write(out->fd, out->text + done, out->size - done);
        if (written > 0)
            done += (size_t)written;
        else
            out->failed = written == 0 || errno != EINTR;
    }
    out->size = 0;
}

static void put(struct output *out, char byte)
{
    if (out->size == sizeof(out->text))
        flush(out);
    out->text[out->size++] = byte;
}

__attribute__((format(printf, 2, 3))) static void print(struct output *out, const char *format, ...)
{
    char text[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    for (const char *at = text; *at; at++)
        put(out, *at);
}

// Control characters, also those of two bytes, would act on a terminal.
static void put_plain(struct output *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            print(out, "\\u%04x", *++at);
        else if (*at < ' ' || *at == 0x7f)
            print(out, "\\x%02x", *at);
        else
            put(out, (char)*at);
    }
}

static void put_field(struct output *out, const char *text)
{
    bool is_quoted = strpbrk(text, ",\"\r\n") != NULL;
    if (is_quoted)
        put(out, '"');
    if (*text && strchr("=+-@\t\r", *text)) // A spreadsheet would take it for a formula.
        put(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            put(out, '"');
        put(out, *text);
    }
    print(out, is_quoted ? "\"," : ",");
}

static void write_csv(struct output *out, const struct zone_counts *counts)
{
    print(out, "subsystem,name,calls,self_ns,total_ns\n");
    for (const struct zone_count *row = counts->rows; row < counts->rows + counts->count; row++) {
        put_field(out, row->event->subsystem->name);
        put_field(out, row->event->name);
        print(out, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", row->calls, row->self_ns,
              row->total_ns);
    }
}

static void put_milliseconds(struct output *out, int width, uint64_t ns)
{
    uint64_t us = (ns + 500) / 1000;
    print(out, "%*" PRIu64 ".%03" PRIu64, width, us / 1000, us % 1000);
}

static void write_table(struct output *out, const struct zone_counts *counts)
{
    print(out, "Zones of process %d, over ", getpid());
    put_milliseconds(out, 1, counts->elapsed_ns);
    print(out, " ms\n%12s%14s%14s  %s\n", "calls", "self ms", "total ms", "zone");
    for (const struct zone_count *row = counts->rows; row < counts->rows + counts->count; row++) {
        print(out, "%12" PRIu64, row->calls);
        put_milliseconds(out, 10, row->self_ns);
        put_milliseconds(out, 10, row->total_ns);
        print(out, "  ");
        put_plain(out, row->event->subsystem->name);
        print(out, *row->event->subsystem->name ? ": " : "");
        put_plain(out, row->event->name);
        put(out, '\n');
    }
}

static int by_self_time(const void *left, const void *right)
{
    const struct zone_count *a = left, *b = right;
    if (a->self_ns != b->self_ns)
        return a->self_ns > b->self_ns ? -1 : 1;
    return (a->event->id > b->event->id) - (a->event->id < b->event->id);
}

// It also unmaps the rows.
static bool write_counts(int fd, enum stackline_counts_format format, struct zone_counts *counts)
{
    qsort(counts->rows, counts->count, sizeof(*counts->rows), by_self_time);
    struct output out = { .fd = fd };
    (format == STACKLINE_COUNTS_CSV ? write_csv : write_table)(&out, counts);
    flush(&out);
    munmap(counts->rows, counts->mapped_size);
    return !out.failed;
}

bool stackline_counts_write(int fd, enum stackline_counts_format format)
{
    ZONE_CALL(call);
    struct zone_counts counts;
    return !call.is_inner && zone_backends_on() >> ZONE_COUNTS & 1 && zone_counts_gather(&counts) &&
           write_counts(fd, format, &counts);
}

void zone_counts_configure(void)
{
    first_pid = getpid();
    const char *path = secure_getenv("STACKLINE_COUNTS_OUTPUT");
    const char *format = secure_getenv("STACKLINE_COUNTS_FORMAT");
    if (path && *path) {
        // The program may be in another folder by the time that it exits.
        size_t size = *path != '/' && getcwd(exit_path, sizeof(exit_path)) ? strlen(exit_path) : 0;
        snprintf(exit_path + size, sizeof(exit_path) - size, "%s%s", size ? "/" : "", path);
    }
    const char *ending = strrchr(exit_path, '.');
    if (!format || !*format)
        format = ending && strcmp(ending, ".csv") == 0 ? "csv" : "table";
    if (strcmp(format, "csv") == 0)
        exit_format = STACKLINE_COUNTS_CSV;
    else if (strcmp(format, "table") != 0)
        zone_complain("STACKLINE_COUNTS_FORMAT: \"%s\" is neither table nor csv", format);
}

// The child of a fork must not overwrite its parent's file.
static int open_exit_file(char *path, size_t size)
{
    const char *mark = strstr(exit_path, "%p");
    if (mark)
        snprintf(path, size, "%.*s%d%s", (int)(mark - exit_path), exit_path, getpid(), mark + 2);
    else if (getpid() != first_pid && strncmp(exit_path, "/dev/", 5) != 0)
        snprintf(path, size, "%s.%d", exit_path, getpid());
    else
        snprintf(path, size, "%s", exit_path);
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
}

void zone_counts_report_at_exit(void)
{
    static char path[PATH_MAX + 16];
    struct zone_counts counts;
    if (!zone_counts_gather(&counts))
        return;
    int fd = *exit_path ? open_exit_file(path, sizeof(path)) : -1;
    if (*exit_path && fd < 0)
        zone_complain("cannot write the counts to %s: %m", path);
    if (!write_counts(fd < 0 ? STDERR_FILENO : fd, exit_format, &counts) && fd >= 0)
        zone_complain("cannot write the counts to %s: %m", path);
    if (fd >= 0)
        close(fd);
}
