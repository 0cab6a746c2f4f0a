#include "export/flamegraph/svg.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/interner.h"
#include "base/scope.h"
#include "base/text.h"

extern const struct bytes flamegraph_script;

// In pixels. The script knows the last two as well.
enum { WIDTH = 1200, MARGIN = 10, HEADER = 78, ROW = 17, TEXT_INSET = 3, LETTER = 7 };

enum { BOXES_MAX_COUNT = 40000 }; // More than this makes a browser crawl.

static const char style[] =
    "<style>"
    "svg.flame text{font:11.6px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1b1f24}"
    "svg.flame #title{font:600 16px system-ui,sans-serif}"
    "svg.flame .aside{font:12px system-ui,sans-serif;fill:#57606a}"
    "svg.flame .button{fill:#0b62c4;cursor:pointer}"
    "#frames text{pointer-events:none}"
    "#frames rect{stroke:#fff;stroke-width:.4}"
    "#frames g:hover rect{stroke:#1b1f24;stroke-width:1;cursor:pointer}"
    "#frames .above{opacity:.55}"
    "#frames .match rect{fill:#e879f9}"
    "svg.flame .hidden{display:none}"
    "#search{box-sizing:border-box;width:100%;font:12px system-ui,sans-serif;padding:3px 6px}"
    "</style>\n";

void flame_add_text(struct buffer *out, const char *text)
{
    scoped(buffer_free) struct buffer printable = { 0 };
    text_add_printable(&printable, text);
    for (size_t i = 0; i < printable.count; i++) {
        u8 byte = printable.items[i];
        const char *entity = byte == '<'   ? "&lt;"
                             : byte == '>' ? "&gt;"
                             : byte == '&' ? "&amp;"
                             : byte == '"' ? "&quot;"
                                           : NULL;
        if (entity)
            buffer_add_text(out, entity);
        else
            buffer_add_byte(out, byte);
    }
}

u32 flame_blend(u32 from, u32 to, double share)
{
    u32 colour = 0;
    for (unsigned shift = 0; shift < 24; shift += 8) {
        double a = from >> shift & 0xff, b = to >> shift & 0xff;
        colour |= (u32)lround(a + (b - a) * share) << shift;
    }
    return colour;
}

// The size in bytes of the first `letters` code points.
static size_t size_of_letters(const char *text, size_t letters)
{
    size_t size = 0;
    for (; text[size]; size++) {
        if (((u8)text[size] & 0xc0) != 0x80 && !letters--)
            break;
    }
    return size;
}

static void add_caption(struct buffer *out, const char *name, double width_px)
{
    size_t letters = (size_t)fmax(0, (width_px - 2 * TEXT_INSET) / LETTER);
    scoped(buffer_free) struct buffer text = { 0 };
    text_add_printable(&text, name);
    const char *whole = buffer_text(&text);
    if (letters < 3)
        return;
    if (whole[size_of_letters(whole, letters)]) {
        text.count = size_of_letters(whole, letters - 1);
        buffer_add_text(&text, "…");
    }
    flame_add_text(out, buffer_text(&text));
}

static void add_box(const struct flame_graph *graph, const struct flame_box *box,
                    struct buffer *out)
{
    double total = (double)graph->boxes.items[0].weight;
    double left = (double)box->start / total, width = (double)box->weight / total;
    buffer_printf(out, "<g data-start=\"%" PRIu64 "\" data-weight=\"%" PRIu64 "\"><title>",
                  box->start, box->weight);
    flame_add_text(out, box->name);
    scoped(buffer_free) struct buffer details = { 0 };
    graph->describe(box, graph->context, &details);
    buffer_add_text(out, " (");
    flame_add_text(out, buffer_text(&details));
    buffer_printf(out,
                  ")</title><rect x=\"%.3f%%\" y=\"%u\" width=\"%.3f%%\" height=\"%d\" "
                  "fill=\"#%06x\"/><text x=\"%.3f%%\" dx=\"%d\" y=\"%u\">",
                  100 * left, box->depth * ROW, 100 * width, ROW, box->colour, 100 * left,
                  TEXT_INSET, box->depth * ROW + 12);
    add_caption(out, box->name, width * (WIDTH - 2 * MARGIN));
    buffer_add_text(out, "</text></g>\n");
}

static void add_header(const struct flame_graph *graph, u32 height, struct buffer *out)
{
    buffer_printf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame\" width=\"%d\" "
                  "height=\"%u\">\n<title>",
                  WIDTH, height);
    flame_add_text(out, graph->title);
    buffer_printf(out,
                  "</title>\n%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text id=\"title\" x=\"%d\" y=\"24\">",
                  style, MARGIN);
    add_caption(out, graph->title, WIDTH * 0.55);
    buffer_printf(out, "</text>\n<text class=\"aside\" x=\"%d\" y=\"44\">", MARGIN);
    flame_add_text(out, graph->subtitle);
    buffer_add_text(out, "</text>\n");

    size_t x = MARGIN;
    for (const struct flame_legend *entry = graph->legend; entry->name; entry++) {
        buffer_printf(out,
                      "<rect x=\"%zu\" y=\"56\" width=\"11\" height=\"11\" rx=\"2\" "
                      "fill=\"#%06x\"/><text class=\"aside\" x=\"%zu\" y=\"66\">",
                      x, entry->colour, x + 15);
        flame_add_text(out, entry->name);
        buffer_add_text(out, "</text>\n");
        x += 30 + LETTER * strlen(entry->name);
    }
}

static int compare_heaviest(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)b, *(const u64 *)a);
}

// A box's callers weigh at least as much, so none that is drawn hangs in the air.
static u64 least_weight_drawn(const struct flame_graph *graph)
{
    u64 least =
        max_u64(1, flame_least_weight(graph->boxes.count ? graph->boxes.items[0].weight : 0));
    if (graph->boxes.count <= BOXES_MAX_COUNT)
        return least;
    scoped(vector_release) u64_vector weights = { 0 };
    for (size_t i = 0; i < graph->boxes.count; i++)
        vector_push(&weights, graph->boxes.items[i].weight);
    vector_sort(&weights, compare_heaviest);
    return max_u64(least, weights.items[BOXES_MAX_COUNT] + 1);
}

static int compare_starts(const void *left, const void *right)
{
    const struct flame_box *a = *(const struct flame_box *const *)left;
    const struct flame_box *b = *(const struct flame_box *const *)right;
    return compare_u64(a->start, b->start) ?: compare_u64(a->depth, b->depth);
}

// The boxes that are not drawn still count in a search. Each is the number of its name, and then,
// unless they are the last box's, its weight and how much further on it starts. A box within
// another of its name adds nothing.
static void add_narrow_boxes(const struct flame_graph *graph, u64 least, struct output *out)
{
    scoped(vector_release) vector(const struct flame_box *) boxes = { 0 };
    for (size_t i = 0; i < graph->boxes.count; i++) {
        if (graph->boxes.items[i].weight && graph->boxes.items[i].weight < least)
            vector_push(&boxes, &graph->boxes.items[i]);
    }
    vector_sort(&boxes, compare_starts);
    scoped(interner_free) struct interner names = { 0 };
    scoped(vector_release) u64_vector ends = { 0 }; // By name.
    buffer_add_text(&out->buffer, "<metadata id=\"narrow\">");
    struct flame_box last = { 0 };
    for (size_t i = 0; i < boxes.count; i++) {
        const struct flame_box *box = boxes.items[i];
        u32 name = interner_add_text(&names, box->name);
        vector_resize(&ends, interner_count(&names));
        if (box->start < ends.items[name])
            continue;
        ends.items[name] = box->start + box->weight;
        buffer_printf(&out->buffer, " %u", name);
        if (box->weight != last.weight || box->start != last.start)
            buffer_printf(&out->buffer, ",%" PRIu64 ",%" PRIu64, box->weight,
                          box->start - last.start);
        last = *box;
        output_drain(out);
    }
    buffer_add_text(&out->buffer, "</metadata>\n<metadata id=\"narrow-names\">");
    for (u32 name = 1; name < interner_count(&names); name++) {
        buffer_add_byte(&out->buffer, '\n');
        flame_add_text(&out->buffer, interner_text(&names, name));
    }
    buffer_add_text(&out->buffer, "</metadata>\n");
}

void flame_write(const struct flame_graph *graph, struct output *out)
{
    u64 least = least_weight_drawn(graph);
    u32 levels = 1;
    for (size_t i = 0; i < graph->boxes.count; i++) {
        if (graph->boxes.items[i].weight >= least)
            levels = (u32)max_u64(levels, graph->boxes.items[i].depth + 1);
    }
    add_header(graph, HEADER + levels * ROW + MARGIN, &out->buffer);
    buffer_printf(&out->buffer, "<svg id=\"frames\" x=\"%d\" y=\"%d\" width=\"%d\">\n", MARGIN,
                  HEADER, WIDTH - 2 * MARGIN);
    for (size_t i = 0; i < graph->boxes.count; i++) {
        if (graph->boxes.items[i].weight >= least)
            add_box(graph, &graph->boxes.items[i], &out->buffer);
        output_drain(out);
    }
    buffer_add_text(&out->buffer, "</svg>\n");
    add_narrow_boxes(graph, least, out);
    buffer_add_text(&out->buffer, "<script><![CDATA[\n");
    buffer_add(&out->buffer, flamegraph_script.data, flamegraph_script.size);
    buffer_add_text(&out->buffer, "]]></script>\n</svg>\n");
}
