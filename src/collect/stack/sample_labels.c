#include "collect/stack/sample_labels.h"

#include "base/scope.h"
#include "base/text.h"

struct pieces {
    const struct managed_frame *next, *end;
};

// Drops the last character unless it is ASCII, since it may lack some of its bytes.
static void mark_as_cut(struct buffer *text)
{
    while (text->count && (text->items[text->count - 1] & 0xc0) == 0x80)
        text->count--;
    if (text->count && text->items[text->count - 1] & 0x80)
        text->count--;
    buffer_add_text(text, "...");
}

// The next text, if it is of the kind that `start` says; otherwise 0.
static string_id take_text(struct writer *writer, struct pieces *in, u16 start, struct buffer *text)
{
    if (in->next == in->end || !(in->next->flags & start))
        return 0;
    bool is_cut = in->next->flags & MANAGED_LABEL_IS_CUT;
    text->count = 0;
    do
        buffer_add(text, in->next, min_u64((u32)in->next->position, MANAGED_NAME_PIECE));
    while (++in->next < in->end && !in->next->flags);
    if (is_cut)
        mark_as_cut(text);
    scoped(buffer_free) struct buffer valid = { 0 };
    text_add_utf8(&valid, buffer_bytes(text));
    return writer_string(writer, buffer_text(&valid));
}

static scope_id add_labels(struct writer *writer, struct pieces in, scope_id scope)
{
    scoped(buffer_free) struct buffer text = { 0 };
    for (string_id name; (name = take_text(writer, &in, MANAGED_LABEL_STARTS_NAME, &text));) {
        string_id value = take_text(writer, &in, MANAGED_LABEL_STARTS_VALUE, &text);
        if (value)
            scope = writer_scope(writer, (struct scope_row){ scope, 0, name, value });
    }
    return scope;
}

scope_id sample_labels_write_pieces(struct writer *writer, const struct managed_frame *pieces,
                                    size_t count)
{
    return add_labels(writer, (struct pieces){ pieces, pieces + count }, 0);
}

scope_id sample_labels_write(struct writer *writer, const struct managed_walks *walks)
{
    scope_id scope = 0;
    for (u32 slot = 0, first = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        struct managed_outcome outcome = walks->outcomes[slot];
        // A walk that broke off may have done so in the middle of a text.
        if (outcome.frame_count && outcome.end == MANAGED_END_ROOT &&
            walks->frames[first].kind == MANAGED_LABEL) {
            const struct managed_frame *frames = walks->frames + first;
            scope =
                add_labels(writer, (struct pieces){ frames, frames + outcome.frame_count }, scope);
        }
        first += outcome.frame_count;
    }
    return scope;
}
