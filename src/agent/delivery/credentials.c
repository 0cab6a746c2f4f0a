#include "agent/delivery/credentials.h"

#include <ctype.h>
#include <string.h>

#include "agent/delivery/environment.h"
#include "base/scope.h"
#include "base/text.h"

// A server may quote a secret in part, or with escapes. So any run of this length gives it away.
enum { TELLING_SIZE = 8 };

static bool is_header_name(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (!isalnum((u8)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    }
    return true;
}

static struct error *check_headers(const struct attributes *headers, const char *name)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (!is_header_name(headers->items[i].key))
            return error_new("%s: a header's name holds a character that HTTP forbids", name);
        if (strpbrk(headers->items[i].value, "\r\n"))
            return error_new("%s: a header's value must be one line", name);
    }
    return NULL;
}

struct error *credentials_read_header(struct credentials *credentials, const char *name,
                                      const char *header, const char *prefix)
{
    scoped(memory_free) char *secret = NULL;
    struct error *err = environment_secret(name, &secret);
    if (err || !secret)
        return err;
    scoped(memory_free) char *value = text_format("%s%s", prefix, secret);
    attributes_set(&credentials->headers, header, value);
    return check_headers(&credentials->headers, name);
}

struct error *credentials_read_list(struct credentials *credentials, const char *name)
{
    scoped(memory_free) char *list = NULL;
    struct error *err = environment_secret(name, &list);
    if (err || !list)
        return err;
    err = attributes_parse(&credentials->headers, list);
    return err ? error_wrap(err, "%s", name) : check_headers(&credentials->headers, name);
}

static bool appears_in(const char *secret, struct bytes text)
{
    size_t size = strlen(secret);
    size_t run = min_u64(size, TELLING_SIZE);
    for (size_t at = 0; run && text.size && at + run <= size; at++) {
        if (memmem(text.data, text.size, secret + at, run))
            return true;
    }
    return false;
}

bool credentials_appear_in(const struct credentials *credentials, struct bytes text)
{
    for (size_t i = 0; i < credentials->headers.count; i++) {
        const char *value = credentials->headers.items[i].value;
        const char *last_word = strrchr(value, ' ');
        if (appears_in(value, text) || (last_word && appears_in(last_word + 1, text)))
            return true;
    }
    return credentials->password &&
           (appears_in(credentials->password, text) || appears_in("Basic ", text));
}

void credentials_free(struct credentials *credentials)
{
    attributes_free(&credentials->headers);
    free(take(credentials->user));
    free(take(credentials->password));
}
