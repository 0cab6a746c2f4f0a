// Folded stacks: "root;caller;leaf count", sorted, each stack once. The count is of samples for the
// measure cpu, of microseconds for other time, and else of the profile's unit.
#include "analysis/call_tree.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/format.h"

// The format has no quoting, so a name's own semicolons are escaped like its control characters.
static void add_name(struct buffer *line, const char *name, struct buffer *scratch)
{
    scratch->count = 0;
    text_add_printable(scratch, name);
    text_add_replacing(line, buffer_bytes(scratch), ';', "\\x3b");
}

static u64 count_of(const struct profile *profile, const struct call_node *node)
{
    if (profile->selection.measure == MEASURE_CPU)
        return node->self_samples;
    return profile->unit == UNIT_NANOSECONDS ? (node->self_weight + NS_PER_US / 2) / NS_PER_US
                                             : node->self_weight;
}

static void write_line(struct output *out, struct bytes stack, u64 count)
{
    if (!count)
        return;
    buffer_add(&out->buffer, stack.data, stack.size);
    buffer_add_byte(&out->buffer, ' ');
    buffer_add_decimal(&out->buffer, count, 0);
    buffer_add_byte(&out->buffer, '\n');
    output_drain(out);
}

struct error *folded_write(const struct profile *profile, struct output *out)
{
    static const char no_frames[] = NO_FRAMES_LABEL;

    scoped(call_tree_free) struct call_tree tree;
    call_tree_build(&tree, profile, TREE_BY_FRAME);
    write_line(out, (struct bytes){ (const u8 *)no_frames, sizeof(no_frames) - 1 },
               count_of(profile, &tree.nodes.items[0]));

    scoped(buffer_free) struct buffer line = { 0 };
    scoped(buffer_free) struct buffer scratch = { 0 };
    scoped(vector_release) u64_vector line_sizes = { 0 }; // By depth.
    u32 depth = 0;
    for (u32 index = 0; (index = call_tree_next(&tree, index, &depth));) {
        const struct call_node *node = &tree.nodes.items[index];
        vector_resize(&line_sizes, depth + 1);
        line.count = line_sizes.items[depth - 1];
        if (depth > 1)
            buffer_add_byte(&line, ';');
        add_name(&line, interner_text(&tree.labels, node->label), &scratch);
        line_sizes.items[depth] = line.count;
        write_line(out, buffer_bytes(&line), count_of(profile, node));
    }
    return NULL;
}
