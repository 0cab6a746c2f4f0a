#include "export/otlp/attributes.h"

#include <ctype.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

static char *copy_as_utf8(const char *text)
{
    scoped(buffer_free) struct buffer valid = { 0 };
    text_add_utf8(&valid, (struct bytes){ (const u8 *)text, strlen(text) });
    return text_copy(buffer_text(&valid));
}

static struct attribute *find(const struct attributes *attributes, const char *key)
{
    for (size_t i = 0; i < attributes->count; i++) {
        if (text_equal(attributes->items[i].key, key))
            return &attributes->items[i];
    }
    return NULL;
}

void attributes_set(struct attributes *attributes, const char *key, const char *value)
{
    if (!value)
        return;
    struct attribute added = { copy_as_utf8(key), copy_as_utf8(value) };
    attributes_remove(attributes, added.key);
    vector_push(attributes, added);
}

void attributes_set_all(struct attributes *attributes, const struct attributes *from)
{
    for (size_t i = 0; i < from->count; i++)
        attributes_set(attributes, from->items[i].key, from->items[i].value);
}

const char *attributes_get(const struct attributes *attributes, const char *key)
{
    const struct attribute *found = find(attributes, key);
    return found ? found->value : NULL;
}

void attributes_remove(struct attributes *attributes, const char *key)
{
    struct attribute *found = find(attributes, key);
    if (!found)
        return;
    free(found->key);
    free(found->value);
    attributes->count--;
    memmove(found, found + 1,
            (size_t)(attributes->items + attributes->count - found) * sizeof(*found));
}

// In place. A '%' that starts no escape stands for itself, and so does that of "%00".
static char *decode_percents(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        bool is_escape = in[0] == '%' && isxdigit((u8)in[1]) && isxdigit((u8)in[2]);
        long byte = is_escape ? strtol((char[]){ in[1], in[2], 0 }, NULL, 16) : 0;
        *out = (char)(byte ? byte : *in);
        in += byte ? 3 : 1;
    }
    *out = 0;
    return text;
}

struct error *attributes_parse(struct attributes *attributes, const char *list)
{
    scoped(memory_free) char *copy = text_copy(list);
    char *rest = copy;
    for (unsigned number = 1; rest; number++) {
        char *value = text_trim(strsep(&rest, ",\n"));
        if (!*value)
            continue;
        char *key = text_trim(strsep(&value, "="));
        if (!value || !*key)
            return error_new("item %u is not KEY=VALUE", number);
        attributes_set(attributes, decode_percents(key), decode_percents(text_trim(value)));
    }
    return NULL;
}

struct error *attributes_read_environment(struct attributes *attributes)
{
    const char *list = getenv("OTEL_RESOURCE_ATTRIBUTES");
    struct error *err = attributes_parse(attributes, list ? list : "");
    if (err)
        return error_hint(error_wrap(err, "OTEL_RESOURCE_ATTRIBUTES"),
                          "Write a comma in a value as %%2C.");
    const char *service = getenv("OTEL_SERVICE_NAME");
    if (service && *service)
        attributes_set(attributes, "service.name", service);
    return NULL;
}

char *attributes_identifier(const char *text, const char *allowed)
{
    char *name = text_copy(text);
    for (char *at = name; *at; at++) {
        if (!isalnum((u8)*at) && !strchr(allowed, *at))
            *at = '_';
    }
    return name;
}

void attributes_free(struct attributes *attributes)
{
    for (size_t i = 0; i < attributes->count; i++) {
        free(attributes->items[i].key);
        free(attributes->items[i].value);
    }
    vector_free(attributes);
}
