// Draws a flame graph as one SVG element, with the root at the top. It is complete without its
// script, viewer/flamegraph/flamegraph.js, which adds zoom and search and follows the window.
#pragma once

#include "export/encode/output.h"

#define FLAME_XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

struct flame_box {
    const char *name;
    u32 depth;
    u32 colour; // 0xRRGGBB
    u64 start, weight;
    const void *source; // For `describe`.
};

struct flame_legend {
    const char *name;
    u32 colour;
};

struct flame_graph {
    const char *title;
    const char *subtitle;
    const struct flame_legend *legend; // Ends in a row of zeros.
    // Appends what a tooltip says after the name: plain text, without brackets.
    void (*describe)(const struct flame_box *box, const void *context, struct buffer *out);
    const void *context;
    vector(struct flame_box) boxes; // The first is at depth 0 and spans all others.
};

// Boxes that weigh less are too narrow to be drawn.
static inline u64 flame_least_weight(u64 total)
{
    return total / 20000;
}

void flame_write(const struct flame_graph *graph, struct output *out);

// Appends text that stays text in an XML or HTML element, or in a quoted attribute.
void flame_add_text(struct buffer *out, const char *text);

// `from` for a share of 0, and `to` for 1.
u32 flame_blend(u32 from, u32 to, double share);
