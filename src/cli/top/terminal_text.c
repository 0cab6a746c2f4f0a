// Text on the screen, measured as the locale measures it.
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <string.h>
#include <wchar.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/top/terminal.h"

enum { ELLIPSIS = 0x2026, FULL_BLOCK = 0x2588 };

typedef vector(wchar_t) wide_text;

static void use_style(enum style style)
{
    static const struct {
        attr_t attributes;
        short color; // Each has the pair of its own number.
    } styles[STYLE_COUNT] = {
        [STYLE_STRONG] = { A_BOLD, 0 },
        [STYLE_FAINT] = { A_DIM, 0 },
        [STYLE_ACCENT] = { A_BOLD, COLOR_CYAN },
        [STYLE_MANAGED] = { A_NORMAL, COLOR_GREEN },
        [STYLE_KERNEL] = { A_NORMAL, COLOR_MAGENTA },
        [STYLE_WARNING] = { A_BOLD, COLOR_RED },
        [STYLE_TITLE] = { A_REVERSE, 0 },
        [STYLE_TITLE_STRONG] = { A_REVERSE | A_BOLD | A_UNDERLINE, 0 },
        [STYLE_SELECTED] = { A_REVERSE, COLOR_CYAN },
    };
    attr_set(styles[style].attributes, COLOR_PAIRS ? styles[style].color : 0, NULL);
}

// Returns the width.
static int widen(const char *text, wide_text *out)
{
    scoped(buffer_free) struct buffer safe = { 0 };
    text_add_printable(&safe, text);
    int width = 0;
    for (size_t at = 0; at < safe.count;) {
        u32 c = 0;
        at += max_u64(text_decode_utf8((struct bytes){ safe.items + at, safe.count - at }, &c), 1);
        int cells = wcwidth((wchar_t)c);
        if (cells > 0 || (cells == 0 && width)) {
            vector_push(out, (wchar_t)c);
            width += cells;
            continue;
        }
        char escape[12];
        width += snprintf(escape, sizeof(escape), c > 0xffff ? "\\U%08x" : "\\u%04x", c);
        for (const char *letter = escape; *letter; letter++)
            vector_push(out, (wchar_t)*letter);
    }
    return width;
}

int terminal_text_width(const char *text)
{
    scoped(vector_release) wide_text wide = { 0 };
    return widen(text, &wide);
}

// `tail` is how many cells of the end to keep where the text is too long.
static int put(int y, int x, int most, int tail, enum style style, const char *text)
{
    most = x + most > COLS ? COLS - x : most;
    if (most <= 0 || move(y, x) == ERR)
        return 0;
    use_style(style);
    scoped(vector_release) wide_text wide = { 0 };
    int width = widen(text, &wide);
    if (!wide.count)
        return 0;
    if (width <= most) {
        addnwstr(wide.items, (int)wide.count);
        return width;
    }

    int used = 1;
    size_t head_end = 0, tail_start = wide.count;
    while (used + wcwidth(wide.items[tail_start - 1]) <= (tail < most ? tail : most))
        used += wcwidth(wide.items[--tail_start]);
    while (used + wcwidth(wide.items[head_end]) <= most)
        used += wcwidth(wide.items[head_end++]);
    wide.items[head_end++] = wcwidth(ELLIPSIS) == 1 ? ELLIPSIS : '~';
    addnwstr(wide.items, (int)head_end);
    if (tail_start < wide.count)
        addnwstr(wide.items + tail_start, (int)(wide.count - tail_start));
    return used;
}

int terminal_put(int y, int x, int most, enum style style, const char *text)
{
    return put(y, x, most, most / 2, style, text);
}

int terminal_put_start(int y, int x, int most, enum style style, const char *text)
{
    return put(y, x, most, 0, style, text);
}

void terminal_fill(int y, enum style style)
{
    use_style(style);
    for (int x = 0; x < COLS; x++)
        mvaddch(y, x, ' ');
}

void terminal_put_bar(int y, int x, int cells, enum style style, double share)
{
    use_style(style);
    bool has_blocks = wcwidth(FULL_BLOCK) == 1;
    int eighths = (int)((share < 1 ? share : 1) * cells * 8 + 0.5);
    for (int i = 0; i < cells; i++, eighths -= 8) {
        // The narrower blocks follow the full one, an eighth at a time.
        wchar_t cell = has_blocks ? FULL_BLOCK + (eighths < 8 ? 8 - eighths : 0) : '|';
        mvaddnwstr(y, x + i, eighths >= (has_blocks ? 1 : 4) ? &cell : L" ", 1);
    }
}
