#include "runtime/v8/paths.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/v8/source_map.h"

enum { MAP_LIMIT = 128 << 20, FOLDER_LIMIT = 16 };

static void add_unescaped(struct buffer *out, const char *url)
{
    for (; *url; url++) {
        bool is_escape = *url == '%' && isxdigit((u8)url[1]) && isxdigit((u8)url[2]);
        u8 byte = is_escape ? (u8)strtoul((char[]){ url[1], url[2], 0 }, NULL, 16) : 0;
        buffer_add_byte(out, byte ?: (u8)*url);
        url += byte ? 2 : 0;
    }
}

// Of an absolute path, by its text alone.
static char *without_dots(const char *path)
{
    scoped(buffer_free) struct buffer out = { 0 };
    while (*(path += strspn(path, "/"))) {
        size_t size = strcspn(path, "/");
        if (size == 2 && !strncmp(path, "..", 2)) {
            while (out.count && out.items[--out.count] != '/')
                continue;
        } else if (size != 1 || *path != '.') {
            buffer_add_byte(&out, '/');
            buffer_add(&out, path, size);
        }
        path += size;
    }
    return text_copy(buffer_text(&out));
}

char *script_path_resolve(const char *base, const char *url)
{
    scoped(buffer_free) struct buffer path = { 0 };
    if (text_starts_with(url, "file:///")) {
        add_unescaped(&path, url + strlen("file://"));
    } else if (base && *base == '/' && url[strcspn(url, ":/")] != ':') {
        buffer_add(&path, base, *url == '/' ? 0 : (size_t)(text_base_name(base) - base));
        add_unescaped(&path, url);
    } else {
        return text_copy(url);
    }
    return without_dots(buffer_text(&path));
}

const char *script_path_shorten(const struct root *root, const char *path)
{
    static const char dependencies[] = "/node_modules/";
    const char *end = NULL;
    for (const char *at = path; (at = strstr(at, dependencies)); at++)
        end = at + strlen(dependencies);
    if (end || *path != '/')
        return end ?: path;
    end = strrchr(path, '/');
    for (u32 i = 0; i < FOLDER_LIMIT && end; i++, end = memrchr(path, '/', (size_t)(end - path))) {
        scoped(memory_free) char *manifest =
            text_format("%.*s/package.json", (int)(end - path), path);
        scoped(fd_close) int fd = root_open_file(root, manifest, 0);
        if (fd >= 0)
            return end + 1;
    }
    return text_base_name(path);
}

static void add_base64(struct buffer *out, const char *text)
{
    u32 bits = 0, count = 0;
    for (int digit; (digit = base64_digit((u8)*text)) >= 0; text++) {
        bits = bits << 6 | (u32)digit;
        count += 6;
        if (count >= 8)
            buffer_add_byte(out, (u8)(bits >> (count -= 8)));
    }
}

static bool read_file(const struct root *root, const char *path, struct buffer *out)
{
    scoped(fd_close) int fd = *path == '/' ? root_open_file(root, path, 0) : -1;
    return fd >= 0 && file_read_fd(fd, MAP_LIMIT, out);
}

char *script_path_read_map(const struct root *root, const char *path, const char *url,
                           struct buffer *out)
{
    static const char encoding[] = ";base64,";
    if (text_starts_with(url, "data:") && strstr(url, encoding)) {
        add_base64(out, strstr(url, encoding) + strlen(encoding));
        return text_copy(path);
    }
    scoped(memory_free) char *named = script_path_resolve(path, url);
    if (*url && read_file(root, named, out))
        return take(named);
    scoped(memory_free) char *beside = text_format("%s.map", path);
    return read_file(root, beside, out) ? take(beside) : NULL;
}
