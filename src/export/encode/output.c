#include "export/encode/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "base/fs/user_credentials.h"
#include "base/scope.h"
#include "base/text.h"

enum { DRAIN_SIZE = 128 * 1024, GZIP_WINDOW_BITS = 15 + 16 };

static void open_beside(struct output *out)
{
    const struct safe_path *place = &out->place;
    out->fd = safe_path_create_beside(place, 0666, &out->temporary_name);
    if (out->fd < 0)
        return;
    if (place->handle >= 0 && user_credentials_is_trusted(place->status.st_uid))
        fchmod(out->fd, place->status.st_mode & 0777);
    user_credentials_hand_over(out->fd);
}

// A symbolic link stays one: the file that it names is replaced.
static struct error *open_path(struct output *out, const char *path)
{
    scoped(safe_path_close) struct safe_path place;
    struct error *err = safe_path_find(&place, path, true);
    if (err)
        return err;
    if (safe_path_is_stream(&place)) {
        out->fd = safe_path_open_stream(&place);
    } else if (safe_path_is_writable(&place)) {
        out->place = place;
        place = (struct safe_path){ 0 };
        open_beside(out);
    }
    return out->fd < 0 ? error_from_errno("cannot write %s", path) : NULL;
}

struct error *output_open(struct output *out, const char *path, bool gzip)
{
    *out = (struct output){ .fd = -1 };
    struct error *err;
    if (text_equal(path, "-") || text_equal(path, "/dev/stdout")) {
        err = output_open_fd(out, STDOUT_FILENO, "standard output");
    } else {
        out->name = text_copy(path);
        err = open_path(out, path);
    }
    if (err)
        return err;

    if (gzip) {
        out->gzip = alloc_new(z_stream);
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
    if (out->name && out->buffer.count >= DRAIN_SIZE)
        flush(out, false);
}

struct error *output_finish(struct output *out)
{
    flush(out, true);
    if (out->failure)
        return take(out->failure);
    if (out->place.path
            ? !safe_path_fill(&out->place, out->fd, &out->temporary_name, out->keeps_old)
            : close(take_fd(&out->fd)) < 0)
        return error_from_errno("cannot write %s", out->name);
    return NULL;
}

void output_close(struct output *out)
{
    if (!out->name)
        return;
    fd_close(&out->fd);
    if (out->temporary_name)
        unlinkat(out->place.folder_fd, out->temporary_name, 0);
    if (out->gzip)
        deflateEnd(out->gzip);
    free(out->gzip);
    free(out->temporary_name);
    safe_path_close(&out->place);
    free(out->name);
    error_free(out->failure);
    buffer_free(&out->buffer);
    *out = (struct output){ 0 };
}
