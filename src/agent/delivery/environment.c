#include "agent/delivery/environment.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/quantity.h"
#include "base/scope.h"
#include "base/text.h"

enum { SECRET_MAX_SIZE = 64 * 1024 };

const char *environment_text(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool environment_is(const char *name, const char *word)
{
    const char *value = environment_text(name);
    return value && strcasecmp(value, word) == 0;
}

bool environment_flag(const char *name, bool otherwise)
{
    if (!environment_text(name))
        return otherwise;
    return environment_is(name, "true") || environment_is(name, "1");
}

struct error *environment_time(const char *name, u64 unit_ns, u64 *out_ns)
{
    const char *text = environment_text(name);
    if (!text)
        return NULL;
    u32 count = 0;
    struct error *err = quantity_parse_uint(name, text, 0, INT32_MAX, &count);
    if (!err)
        *out_ns = count * unit_ns;
    return err;
}

struct error *environment_file(const char *name, char **out)
{
    const char *path = environment_text(name);
    if (!path)
        return NULL;
    if (access(path, R_OK) < 0)
        return error_from_errno("%s: cannot read %s", name, path);
    free(*out);
    *out = text_copy(path);
    return NULL;
}

// The path is not repeated in an error, in case it is the secret itself under the wrong name.
static struct error *read_secret_file(const char *name, struct buffer *out)
{
    scoped(memory_free) char *variable = text_format("%s_FILE", name);
    const char *path = environment_text(variable);
    const char *credentials = environment_text("CREDENTIALS_DIRECTORY");
    if (path) {
        if (!file_read(path, SECRET_MAX_SIZE, out))
            return error_from_errno("cannot read the file that %s names", variable);
        return out->count ? NULL : error_new("the file that %s names is empty", variable);
    }
    if (!credentials)
        return NULL;
    scoped(memory_free) char *credential = text_format("%s/%s", credentials, name);
    if (!file_read(credential, SECRET_MAX_SIZE, out) && errno != ENOENT)
        return error_from_errno("cannot read %s", credential);
    return NULL;
}

struct error *environment_secret(const char *name, char **out)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    scoped(buffer_free) struct buffer contents = { 0 };
    const char *value = environment_text(name);
    *out = NULL;
    if (value) {
        buffer_add_text(&contents, value);
    } else {
        struct error *err = read_secret_file(name, &contents);
        if (err)
            return err;
    }
    if (strlen(buffer_text(&contents)) < contents.count || contents.count >= SECRET_MAX_SIZE)
        return error_new("%s is not a short text in UTF-8", name);

    char *text = (char *)contents.items;
    if (text_starts_with(text, byte_order_mark))
        text += strlen(byte_order_mark);
    text = text_trim(text);
    if (*text)
        *out = text_copy(text);
    return NULL;
}
