// The zones and labels of the page's samples.
#include "export/html/page.h"

enum { MOST_LABEL_BYTES = 4 << 20 };

static void add_label(struct page_contexts *contexts, struct label label)
{
    contexts->text.count = 0;
    buffer_printf(&contexts->text, "%s=%s", label.name, label.value);
    u32 next = interner_count(&contexts->labels);
    u32 id = interner_add(&contexts->labels, contexts->text.items, contexts->text.count);
    contexts->label_bytes += id == next ? contexts->text.count + 16 : 0;
    contexts->lacks_labels = contexts->label_bytes > MOST_LABEL_BYTES;
    vector_push(&contexts->items, id);
}

u32 html_number_context(struct page_contexts *contexts, struct profile_reader *in)
{
    if (!in->probes)
        return 0;
    u32_vector *items = &contexts->items;
    zone_lookup_groups(&in->probe, items);
    vector_push(items, 0);
    struct label_list labels = zone_lookup_own_labels(&in->probe);
    for (size_t i = 0; i < labels.count && !contexts->lacks_labels; i++)
        add_label(contexts, labels.items[i]);
    return items->count > 1
               ? interner_add(&contexts->sets, items->items, items->count * sizeof(u32))
               : 0;
}

static void write_until_zero(struct json *json, const char *key, struct cursor *in)
{
    json_key(json, key);
    json_begin_array(json);
    for (u32 item; (item = cursor_u32(in));)
        json_uint(json, item);
    json_end_array(json);
}

// Some of the labels would give wrong sums, so a page has all or none.
void html_write_contexts(struct json *json, const struct page_contexts *contexts)
{
    json_key(json, "contexts");
    json_begin_array(json);
    for (u32 id = 0; id < interner_count(&contexts->sets); id++) {
        struct cursor in = cursor_over(interner_bytes(&contexts->sets, id));
        json_begin_object(json);
        write_until_zero(json, "zones", &in);
        if (contexts->lacks_labels)
            cursor_fail(&in);
        write_until_zero(json, "labels", &in);
        json_end_object(json);
    }
    json_end_array(json);

    json_key(json, "labels");
    json_begin_array(json);
    for (u32 id = 0; id < (contexts->lacks_labels ? 1 : interner_count(&contexts->labels)); id++)
        html_name(json, interner_text(&contexts->labels, id));
    json_end_array(json);
}

void html_contexts_free(struct page_contexts *contexts)
{
    interner_free(&contexts->sets);
    interner_free(&contexts->labels);
    vector_free(&contexts->items);
    buffer_free(&contexts->text);
}
