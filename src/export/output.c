#include "export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { DRAIN_SIZE = 128 * 1024, GZIP_WINDOW_BITS = 15 + 16 };

// A file without a name leaves nothing behind even if we are killed. Not all file systems have
// them.
static void open_beside(struct output *out, const char *path)
{
    // A symbolic link stays one: the file that it names is replaced.
    char *resolved = realpath(path, NULL);
    out->final_path = resolved ? resolved : text_copy(path);
    int folder_size = (int)(text_base_name(out->final_path) - out->final_path);
    scoped(memory_free) char *folder = text_format("%.*s.", folder_size, out->final_path);
    out->temporary_path = text_format("%sstackline-%d-%" PRIx64, folder, getpid(), clock_now_ns());

    out->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (out->fd < 0) {
        out->fd = open(out->temporary_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
        out->temporary_exists = out->fd >= 0;
    }
    struct stat old;
    if (out->fd >= 0 && stat(out->final_path, &old) == 0)
        fchmod(out->fd, old.st_mode & 0777);
}

static bool move_into_place(struct output *out)
{
    scoped(memory_free) char *handle = text_format("/proc/self/fd/%d", out->fd);
    if (!out->temporary_exists &&
        linkat(AT_FDCWD, handle, AT_FDCWD, out->temporary_path, AT_SYMLINK_FOLLOW) < 0)
        return false;
    out->temporary_exists = true;
    if (close(take_fd(&out->fd)) < 0 || rename(out->temporary_path, out->final_path) < 0)
        return false;
    out->temporary_exists = false;
    return true;
}

struct error *output_open(struct output *out, const char *path, bool gzip)
{
    bool standard = text_equal(path, "-") || text_equal(path, "/dev/stdout");
    *out = (struct output){ .fd = -1, .name = text_copy(standard ? "standard output" : path) };

    struct stat status;
    if (standard)
        out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        out->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else if (access(path, W_OK) == 0 || (errno == ENOENT && *path))
        open_beside(out, path);
    if (out->fd < 0)
        return error_from_errno("cannot write %s", out->name);

    if (gzip) {
        out->gzip = memory_new(z_stream);
        if (deflateInit2(out->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8,
                         Z_DEFAULT_STRATEGY) != Z_OK)
            return error_new("cannot compress %s", out->name);
    }
    return NULL;
}

struct error *output_open_fd(struct output *out, int fd, const char *name)
{
    *out = (struct output){ .name = text_copy(name) };
    out->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return out->fd < 0 ? error_from_errno("cannot write %s", name) : NULL;
}

static void write_bytes(struct output *out, struct bytes bytes)
{
    if (!out->failure && !file_write_all(out->fd, bytes))
        out->failure = error_from_errno("cannot write %s", out->name);
}

static void write_compressed(struct output *out, struct bytes bytes, bool last)
{
    u8 block[32 * 1024];
    out->gzip->next_in = (u8 *)bytes.data;
    out->gzip->avail_in = (uInt)bytes.size;
    do {
        out->gzip->next_out = block;
        out->gzip->avail_out = sizeof(block);
        deflate(out->gzip, last ? Z_FINISH : Z_NO_FLUSH);
        write_bytes(out, (struct bytes){ block, sizeof(block) - out->gzip->avail_out });
    } while (!out->gzip->avail_out);
}

static void flush(struct output *out, bool last)
{
    if (out->gzip && !out->failure)
        write_compressed(out, buffer_bytes(&out->buffer), last);
    else
        write_bytes(out, buffer_bytes(&out->buffer));
    out->buffer.count = 0;
}

void output_drain(struct output *out)
{
    if (out->buffer.count >= DRAIN_SIZE)
        flush(out, false);
}

struct error *output_finish(struct output *out)
{
    flush(out, true);
    if (out->failure)
        return take(out->failure);
    if (out->final_path ? !move_into_place(out) : close(take_fd(&out->fd)) < 0)
        return error_from_errno("cannot write %s", out->name);
    return NULL;
}

void output_close(struct output *out)
{
    if (!out->name)
        return;
    fd_close(&out->fd);
    if (out->temporary_exists)
        unlink(out->temporary_path);
    if (out->gzip)
        deflateEnd(out->gzip);
    free(out->gzip);
    free(out->temporary_path);
    free(out->final_path);
    free(out->name);
    error_free(out->failure);
    buffer_free(&out->buffer);
    *out = (struct output){ 0 };
}
