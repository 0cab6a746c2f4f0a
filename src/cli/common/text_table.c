#include "cli/common/text_table.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/scope.h"
#include "base/text.h"

enum {
    GAP = 2,
    INNER_MAX_WIDTH = 32, // One long cell must not push the last column of every row away.
    LAST_MIN_WIDTH = 24,
};

static const char ellipsis[] = "...";

static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

// Our output is UTF-8 whatever the user's locale is, so it is measured as that.
static size_t code_point_width(u32 c)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (c < 0x80)
        return 1;
    pthread_once(&once, load_utf8_locale);
    locale_t before = uselocale(utf8_locale);
    int width = wcwidth((wchar_t)c);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

// Moves *text over as much as fits in `most` cells, and returns the width of that.
static size_t advance(const char **text, size_t most)
{
    size_t width = 0;
    while (**text) {
        u32 c = 0;
        size_t size = text_decode_utf8((struct bytes){ (const u8 *)*text, strnlen(*text, 4) }, &c);
        if (width + code_point_width(c) > most)
            break;
        width += code_point_width(c);
        *text += size ? size : 1;
    }
    return width;
}

static size_t width_of(const char *text)
{
    return advance(&text, SIZE_MAX);
}

// Both ends of a name say more than its middle. Returns the width of what was added.
static size_t add_shortened(struct buffer *out, const char *text, size_t most)
{
    size_t width = width_of(text);
    if (width <= most) {
        buffer_add_text(out, text);
        return width;
    }
    size_t room = most - strlen(ellipsis);
    const char *rest = text;
    size_t head = advance(&rest, room / 2);
    buffer_add(out, text, (size_t)(rest - text));
    buffer_add_text(out, ellipsis);
    advance(&rest, width - room);
    if (head + width_of(rest) > room) // The cut fell inside a wide character.
        advance(&rest, 2);
    buffer_add_text(out, rest);
    return head + strlen(ellipsis) + width_of(rest);
}

size_t columns_of_terminal(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

struct columns columns_new(const char *alignments, size_t line_width)
{
    return (struct columns){ .alignments = alignments, .line_width = line_width };
}

void columns_free(struct columns *table)
{
    buffer_free(&table->cells);
}

void columns_add(struct columns *table, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *text = text_vformat(format, args);
    va_end(args);

    size_t start = table->cells.count;
    text_add_printable(&table->cells, text);
    buffer_add_byte(&table->cells, 0);
    size_t *width = &table->widths[table->cell_count++ % strlen(table->alignments)];
    *width =
        max_u64(*width, min_u64(width_of((char *)table->cells.items + start), INNER_MAX_WIDTH));
}

void columns_add_titles(struct columns *table, const char *titles)
{
    while (*titles) {
        size_t size = strcspn(titles, "|");
        columns_add(table, "%.*s", (int)size, titles);
        titles += size + (titles[size] == '|');
    }
}

void columns_add_empty_row(struct columns *table)
{
    for (size_t i = 0; table->alignments[i]; i++)
        columns_add(table, "%s", "");
}

void columns_add_seconds(struct columns *table, u64 duration_ns)
{
    columns_add(table, "%.3f s", (double)duration_ns / NS_PER_S);
}

void columns_add_share(struct columns *table, u64 part, u64 whole)
{
    double percent = part ? 100.0 * (double)part / (double)whole : 0;
    if (percent >= 0.05)
        columns_add(table, "%.1f%%", percent);
    else
        columns_add(table, "%s", part ? "<0.1%" : "");
}

void columns_add_id(struct columns *table, u32 id, u32 inner_id)
{
    if (inner_id)
        columns_add(table, "%u (%u inside)", id, inner_id);
    else
        columns_add(table, "%u", id);
}

static void add_spaces(struct buffer *out, size_t count)
{
    while (count--)
        buffer_add_byte(out, ' ');
}

// Returns the first cell of the next row.
static const char *print_row(const struct columns *table, const char *cell, struct buffer *out)
{
    size_t used = 0;
    for (size_t i = 0; table->alignments[i]; i++, cell += strlen(cell) + 1) {
        size_t width = table->widths[i];
        add_spaces(out, GAP);
        used += GAP;
        if (table->alignments[i] == 'r') {
            add_spaces(out, width - min_u64(width, width_of(cell)));
            add_shortened(out, cell, width);
        } else if (table->alignments[i + 1]) {
            add_spaces(out, width - add_shortened(out, cell, width));
        } else {
            size_t left = max_u64(table->line_width, used + LAST_MIN_WIDTH) - used;
            add_shortened(out, cell, table->line_width ? left : SIZE_MAX);
        }
        used += width;
    }
    while (out->count && vector_last(out) == ' ')
        out->count--;
    buffer_add_byte(out, '\n');
    return cell;
}

void columns_print(const struct columns *table, struct buffer *out)
{
    const char *cell = (const char *)table->cells.items;
    for (size_t rows = table->cell_count / strlen(table->alignments); rows; rows--)
        cell = print_row(table, cell, out);
}
