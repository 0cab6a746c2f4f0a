// Labels. They are kept whether or not a recorder listens, since one may attach at any time.
#include "stackline/thread.h"

// Where the key starts, or the labels' size.
static uint32_t find(const struct zone_labels *labels, const char *key)
{
    uint32_t at = 0;
    while (at < labels->size && strcmp(labels->text + at, key) != 0) {
        at += (uint32_t)strlen(labels->text + at) + 1;
        at += (uint32_t)strlen(labels->text + at) + 1;
    }
    return at;
}

static void append(struct zone_labels *labels, const char *key, const char *value)
{
    if (!key || !*key || !value || !*value || find(labels, key) < labels->size)
        return;
    size_t key_size = strnlen(key, sizeof(labels->text)) + 1;
    size_t value_size = strnlen(value, sizeof(labels->text)) + 1;
    if (key_size + value_size > sizeof(labels->text) - labels->size)
        return;
    memcpy(labels->text + labels->size, key, key_size);
    memcpy(labels->text + labels->size + key_size, value, value_size);
    labels->size += (uint32_t)(key_size + value_size);
}

// The new labels are built apart, since the program's strings may point into the old.
static void adopt(struct zone_thread *thread, const struct zone_labels *labels)
{
    if (labels->size == thread->labels.size &&
        memcmp(labels->text, thread->labels.text, labels->size) == 0)
        return;
    thread->labels.size = labels->size;
    memcpy(thread->labels.text, labels->text, labels->size);
    zone_thread_send_labels(thread);
}

void stackline_label_set(const char *key, const char *value)
{
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner || !key ? NULL : zone_thread_get();
    if (!thread)
        return;
    const struct zone_labels *old = &thread->labels;
    uint32_t start = find(old, key), end = start;
    for (int i = 0; i < 2 && end < old->size; i++)
        end += (uint32_t)strlen(old->text + end) + 1;
    struct zone_labels labels;
    memcpy(labels.text, old->text, start);
    memcpy(labels.text + start, old->text + end, old->size - end);
    labels.size = old->size - (end - start);
    append(&labels, key, value);
    adopt(thread, &labels);
}

const char *stackline_label_get(const char *key)
{
    const struct zone_labels *labels = &zone_self->labels;
    uint32_t at = key ? find(labels, key) : labels->size;
    return at < labels->size ? labels->text + at + strlen(key) + 1 : NULL;
}

void stackline_labels_replace(const char *const *pairs, size_t count)
{
    ZONE_CALL(call);
    struct zone_thread *thread = call.is_inner ? NULL : zone_thread_get();
    if (!thread)
        return;
    struct zone_labels labels;
    labels.size = 0;
    for (size_t i = 0; pairs && i < count; i++)
        append(&labels, pairs[2 * i], pairs[2 * i + 1]);
    adopt(thread, &labels);
}
