// The picture of `top`. As the terminal shrinks, the names and the sorted column are the last to
// go.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/report/remarks.h"
#include "cli/top/screen.h"

enum {
    GAP = 2,
    BAR_WIDTH = 10,
    PLACE_MAX_WIDTH = 20,
    NAME_MIN_WIDTH = 24,
    WIDTH_FOR_PLACE = 96,
    WIDTH_FOR_BAR = 116,
    HEIGHT_FOR_FIGURES = 5,
    HEIGHT_FOR_TITLE = 7,
    HEIGHT_FOR_ALL = 10,
    LAST_LINE_SIZE = 4 << 10,
    OUTPUT_PAGE_SIZE = 256 << 10,
};

// Text that is put down from left to right, as far as there is room.
struct pen {
    int y, x, width;
};

// Where a column starts and how wide it is; 0 wide if it is left out.
struct span {
    int x, width;
};

struct layout {
    struct span values[TOP_VALUE_COUNT], bar, place, name;
};

static void pen_put(struct pen *pen, enum style style, const char *text)
{
    pen->x += terminal_put_start(pen->y, pen->x, pen->width - pen->x, style, text);
}

static bool pair_fits(const struct pen *pen, const char *first, const char *second)
{
    return pen->x + terminal_text_width(first) + 1 + terminal_text_width(second) <= pen->width;
}

static void pen_put_pair(struct pen *pen, enum style first_style, const char *first,
                         enum style second_style, const char *second)
{
    pen_put(pen, first_style, first);
    pen->x++;
    pen_put(pen, second_style, second);
    pen->x += GAP;
}

static void draw_title(const struct top_screen *screen, int y, int width)
{
    const struct profile *profile = &screen->table->live_totals.profile;
    scoped(buffer_free) struct buffer session = { 0 };
    top_table_add_session(screen->table, &session);
    int session_x = width - terminal_text_width(buffer_text(&session));
    bool has_room = session_x >= NAME_MIN_WIDTH + GAP;
    if (has_room)
        terminal_put(y, session_x, width, STYLE_FAINT, buffer_text(&session));

    struct pen pen = { y, 0, has_room ? session_x - GAP : width };
    pen_put(&pen, STYLE_ACCENT, "stackline top  ");
    terminal_put(y, pen.x, pen.width - pen.x, STYLE_STRONG,
                 tables_text(profile->tables, profile->recording->files.items->command));
}

// Returns the lines that it took. Losses come last, and get a second line rather than go unseen.
static int draw_figures(const struct top_screen *screen, int y, int width, int most_lines)
{
    struct top_figure figures[TOP_FIGURE_MAX_COUNT];
    size_t count = top_table_figures(screen->table, figures);
    struct pen pen = { y, 0, width };
    for (size_t i = 0; i < count; i++) {
        if (i && !pair_fits(&pen, figures[i].title, figures[i].value)) {
            if (pen.y + 1 == y + most_lines)
                break;
            pen = (struct pen){ pen.y + 1, 0, width };
        }
        bool warns = figures[i].is_warning;
        pen_put_pair(&pen, warns ? STYLE_WARNING : STYLE_PLAIN, figures[i].title,
                     warns ? STYLE_WARNING : STYLE_STRONG, figures[i].value);
        pen.x++;
    }
    return pen.y + 1 - y;
}

// All that makes the table other than the whole, live picture.
static void draw_view(const struct top_screen *screen, int y, int width)
{
    struct top_table *table = screen->table;
    const struct live_totals_view *view = &table->live_totals.view;
    scoped(buffer_free) struct buffer text = { 0 };
    struct pen pen = { y, 0, width };
    if (screen->paused)
        pen_put(&pen, STYLE_WARNING, "Paused  ");
    if (table->filter.count)
        pen_put_pair(&pen, STYLE_PLAIN, "Filter", STYLE_ACCENT, buffer_text(&table->filter));
    if (table->of_threads)
        return;
    const char *only = frames_language(view->frames);
    if (only) {
        struct language language =
            *only ? language_named(only) : recording_language(table->live_totals.profile.recording);
        buffer_printf(&text, "%s only", language.title);
    }
    if (view->frames != FRAMES_MIXED)
        pen_put_pair(&pen, STYLE_PLAIN, "Frames", STYLE_ACCENT, only ? buffer_text(&text) : "all");
    text.count = 0;
    if (view->thread) {
        top_table_add_thread(table, view->thread, &text);
        pen_put_pair(&pen, STYLE_PLAIN, "Thread", STYLE_ACCENT, buffer_text(&text));
    }
    text.count = 0;
    for (size_t i = 0; i < view->callees.count; i++)
        buffer_printf(&text, "%s%s", i ? " < " : "",
                      live_totals_row_name(&table->live_totals, view->callees.items[i]));
    if (text.count) {
        pen_put(&pen, STYLE_PLAIN, "Callers of ");
        terminal_put(y, pen.x, width - pen.x, STYLE_ACCENT, buffer_text(&text));
    }
}

static int widest_place(const struct top_screen *screen)
{
    const struct top_table *table = screen->table;
    scoped(buffer_free) struct buffer text = { 0 };
    u64 widest = 12; // Enough for most, so that the names seldom shift.
    size_t end = min_u64(table->rows.count, screen->first_row + screen->visible_rows);
    for (size_t i = screen->first_row; i < end; i++) {
        text.count = 0;
        top_table_add_place(table, &table->rows.items[i], &text);
        widest = max_u64(widest, (u64)terminal_text_width(buffer_text(&text)));
    }
    return (int)min_u64(widest, PLACE_MAX_WIDTH);
}

static struct span next_span(int *x, int width)
{
    struct span span = { *x, width };
    *x += width ? width + GAP : 0;
    return span;
}

static struct layout lay_out(const struct top_screen *screen, int width)
{
    int widths[TOP_VALUE_COUNT] = { 7, 9, 9, 10 };
    int needed = NAME_MIN_WIDTH;
    u32 sort = screen->table->sort;
    // The sorted column, its partner, then the other pair.
    for (u32 rank = 0; rank < TOP_VALUE_COUNT; rank++) {
        needed += widths[sort ^ rank] + GAP;
        if (rank && needed > width)
            widths[sort ^ rank] = 0;
    }
    struct layout layout;
    int x = 0;
    for (u32 i = 0; i < TOP_VALUE_COUNT; i++)
        layout.values[i] = next_span(&x, widths[i]);
    layout.bar = next_span(&x, width >= WIDTH_FOR_BAR ? BAR_WIDTH : 0);
    layout.place = next_span(&x, width >= WIDTH_FOR_PLACE ? widest_place(screen) : 0);
    layout.name = (struct span){ x, width - x };
    return layout;
}

static void put_right(int y, struct span span, enum style style, const char *text)
{
    int spare = span.width - terminal_text_width(text);
    terminal_put(y, span.x + (spare > 0 ? spare : 0), span.width, style, text);
}

static void draw_titles(const struct top_table *table, const struct layout *layout, int y)
{
    const char *const *titles = top_table_titles(table);
    terminal_fill(y, STYLE_TITLE);
    for (u32 i = 0; i < TOP_VALUE_COUNT; i++)
        put_right(y, layout->values[i], i == table->sort ? STYLE_TITLE_STRONG : STYLE_TITLE,
                  titles[i]);
    terminal_put(y, layout->place.x, layout->place.width, STYLE_TITLE, titles[TOP_VALUE_COUNT]);
    terminal_put(y, layout->name.x, layout->name.width, STYLE_TITLE, titles[TOP_VALUE_COUNT + 1]);
}

static enum style style_of(const struct top_table *table, const struct top_row *row)
{
    if (table->of_threads)
        return STYLE_PLAIN;
    const struct live_totals *live_totals = &table->live_totals;
    u32 kind =
        tables_frame_function(live_totals->profile.tables, live_totals->rows.items[row->id].frame)
            .kind;
    if (kind == FUNCTION_MARK || !row->id)
        return STYLE_FAINT;
    return kind == FUNCTION_MANAGED  ? STYLE_MANAGED
           : kind == FUNCTION_KERNEL ? STYLE_KERNEL
                                     : STYLE_PLAIN;
}

static void draw_row(const struct top_screen *screen, const struct layout *layout, size_t index,
                     int y)
{
    const struct top_table *table = screen->table;
    const struct top_row *row = &table->rows.items[index];
    bool selected = index == screen->cursor;
    if (selected)
        terminal_fill(y, STYLE_SELECTED);
    for (u32 i = 0; i < TOP_VALUE_COUNT; i++) {
        char value[TOP_CELL_SIZE];
        top_table_value(table, row, i, value);
        enum style style = i == table->sort ? STYLE_STRONG : STYLE_PLAIN;
        put_right(y, layout->values[i], selected ? STYLE_SELECTED : style, value);
    }

    enum style style = selected ? STYLE_SELECTED : style_of(table, row);
    u64 most_ns = table->rows.items[0].values_ns[table->sort];
    if (most_ns)
        terminal_put_bar(y, layout->bar.x, layout->bar.width, selected ? STYLE_ACCENT : style,
                         (double)row->values_ns[table->sort] / (double)most_ns);
    scoped(buffer_free) struct buffer text = { 0 };
    top_table_add_place(table, row, &text);
    terminal_put(y, layout->place.x, layout->place.width, selected ? style : STYLE_FAINT,
                 buffer_text(&text));
    text.count = 0;
    top_table_add_name(table, row, &text);
    terminal_put(y, layout->name.x, layout->name.width, style, buffer_text(&text));
}

static const char *why_empty(const struct top_screen *screen)
{
    const struct live_totals *live_totals = &screen->table->live_totals;
    if (screen->table->filter.count)
        return "Nothing matches the filter.";
    if (live_totals->threads.items[0].samples)
        return "No samples here. Esc goes back.";
    if (live_totals->span_ns[LIVE_TOTALS_ALL] < NS_PER_S ||
        recording_has_waits(live_totals->profile.recording))
        return "No samples yet.";
    return "No samples on a CPU yet. Time spent waiting needs --idle.";
}

static void draw_table(struct top_screen *screen, int y, int end_y, int width)
{
    const struct top_table *table = screen->table;
    bool has_titles = end_y - y > 1;
    size_t visible = screen->visible_rows = (size_t)(end_y - y - has_titles);
    size_t first = min_u64(screen->first_row, max_u64(table->rows.count, visible) - visible);
    first = min_u64(first, screen->cursor);
    screen->first_row = max_u64(first + visible, screen->cursor + 1) - visible;

    struct layout layout = lay_out(screen, width);
    if (has_titles)
        draw_titles(table, &layout, y++);
    if (!table->rows.count)
        terminal_put_start(y, 1, width, STYLE_FAINT, why_empty(screen));
    for (size_t i = screen->first_row; i < table->rows.count && y < end_y; i++)
        draw_row(screen, &layout, i, y++);
}

// Ends each line with NUL, and notes where each starts. Those wider than `width` bytes are broken.
static void break_lines(const char *text, size_t width, struct buffer *out, u32_vector *starts)
{
    while (*text) {
        size_t size = strcspn(text, "\n");
        if (size > width) {
            const char *space = memrchr(text + width / 2, ' ', width - width / 2 + 1);
            size = space ? (size_t)(space - text) : width;
            while ((text[size] & 0xc0) == 0x80)
                size++;
        }
        vector_push(starts, (u32)out->count);
        buffer_add(out, text, size);
        buffer_add_byte(out, 0);
        text += size + (text[size] == '\n' || text[size] == ' ');
    }
}

// Returns the title.
static const char *page_text(const struct top_screen *screen, struct buffer *out)
{
    const struct profile *profile = &screen->table->live_totals.profile;
    if (screen->page == PAGE_HELP) {
        buffer_add_text(out, top_screen_help);
        return "Keys and columns";
    }
    if (screen->page == PAGE_OUTPUT) {
        child_pty_tail(screen->output, OUTPUT_PAGE_SIZE, out);
        if (!out->count)
            buffer_add_text(out, screen->output->file_fd < 0 ? "Only a command's output is shown."
                                                             : "Nothing yet.");
        return "The command's output, which is printed in full at the end";
    }
    remarks_add_losses(profile, out);
    if (!out->count)
        buffer_add_text(out, "Nothing was lost, and every stack is complete.\n");
    remarks_add_notes(profile->recording, SIZE_MAX, out);
    return "Losses and notes since the start";
}

static void draw_page(struct top_screen *screen, int y, int end_y, int width)
{
    scoped(buffer_free) struct buffer text = { 0 };
    const char *title = page_text(screen, &text);
    if (end_y - y > 1) {
        terminal_fill(y, STYLE_TITLE);
        terminal_put_start(y++, 0, width, STYLE_TITLE, title);
    }
    scoped(buffer_free) struct buffer lines = { 0 };
    scoped(vector_release) u32_vector starts = { 0 };
    break_lines(buffer_text(&text), (size_t)width, &lines, &starts);

    screen->visible_rows = (size_t)(end_y - y);
    size_t hidden = max_u64(starts.count, screen->visible_rows) - screen->visible_rows;
    screen->scroll = min_u64(screen->scroll, hidden);
    size_t line = screen->page == PAGE_OUTPUT ? hidden - screen->scroll : screen->scroll;
    for (; line < starts.count && y < end_y; line++)
        terminal_put_start(y++, 0, width, STYLE_PLAIN, (char *)lines.items + starts.items[line]);
}

// False if there is none.
static bool draw_last_output(const struct top_screen *screen, int y, int width)
{
    scoped(buffer_free) struct buffer text = { 0 };
    child_pty_tail(screen->output, LAST_LINE_SIZE, &text);
    while (text.count && vector_last(&text) <= ' ')
        text.count--;
    if (!text.count)
        return false;
    const char *all = buffer_text(&text), *line_end = strrchr(all, '\n');
    struct pen pen = { y, 0, width };
    pen_put(&pen, STYLE_ACCENT, "o");
    pen_put(&pen, STYLE_FAINT, " output: ");
    pen_put(&pen, STYLE_FAINT, line_end ? line_end + 1 : all);
    return true;
}

static void draw_hints(const struct top_screen *screen, struct pen *pen)
{
    const struct top_table *table = screen->table;
    const struct live_totals_view *view = &table->live_totals.view;
    bool can_go_back =
        table->of_threads || table->filter.count || view->callees.count || view->thread;
    const char *const hints[][2] = {
        { "?", "help" },
        { "q", "quit" },
        { "Esc", can_go_back ? "back" : NULL },
        { "Enter", table->of_threads ? "pick" : "callers" },
        { "1-4", "sort" },
        { "/", "filter" },
        { "t", table->of_threads ? NULL : "threads" },
        { "l", view->key == RANK_BY_LINE ? "functions" : "lines" },
        { "p", screen->paused ? "resume" : "pause" },
        { "s", "save" },
        { "r", "reset" },
        { "f", "frames" },
        { "m",
          screen->table->live_totals.profile.recording->sample_types.count > 1 ? "measure" : NULL },
    };
    for (size_t i = 0; i < array_count(hints); i++) {
        if (hints[i][1] && pair_fits(pen, hints[i][0], hints[i][1]))
            pen_put_pair(pen, STYLE_ACCENT, hints[i][0], STYLE_PLAIN, hints[i][1]);
    }
}

static void draw_footer(struct top_screen *screen, int y, int width)
{
    struct pen pen = { y, 0, width };
    if (screen->message.count) {
        pen_put(&pen, screen->message_is_warning ? STYLE_WARNING : STYLE_STRONG,
                buffer_text(&screen->message));
        pen.x += GAP;
    }
    if (screen->prompt) {
        bool saving = screen->prompt == PROMPT_SAVE;
        pen_put(&pen, STYLE_ACCENT, saving ? "Save as: " : "Filter: ");
        pen.x += terminal_put(y, pen.x, width - pen.x - 1, STYLE_PLAIN,
                              buffer_text(saving ? &screen->file_name : &screen->table->filter));
        pen_put(&pen, STYLE_TITLE, " ");
    } else if (screen->page != PAGE_TABLE) {
        pen_put_pair(&pen, STYLE_ACCENT, "Esc", STYLE_PLAIN, "back");
        pen_put_pair(&pen, STYLE_ACCENT, "Up Down", STYLE_PLAIN, "scroll");
    } else if (!screen->message.count) {
        draw_hints(screen, &pen);
    }
}

void top_screen_draw(struct top_screen *screen, int width, int height)
{
    int y = 0, end_y = height;
    if (height >= HEIGHT_FOR_FIGURES || screen->prompt || screen->message.count)
        draw_footer(screen, --end_y, width);
    if (height >= HEIGHT_FOR_TITLE)
        draw_title(screen, y++, width);
    if (screen->page != PAGE_TABLE) {
        draw_page(screen, y, end_y, width);
        return;
    }
    if (height >= HEIGHT_FOR_FIGURES)
        y += draw_figures(screen, y, width, height >= HEIGHT_FOR_ALL ? 2 : 1);
    if (height >= HEIGHT_FOR_TITLE)
        draw_view(screen, y++, width);
    if (height >= HEIGHT_FOR_ALL)
        end_y -= draw_last_output(screen, end_y - 1, width);
    if (y < end_y)
        draw_table(screen, y, end_y, width);
}
