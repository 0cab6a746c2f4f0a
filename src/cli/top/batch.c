// `top` without a screen: a table at each interval.
#include <poll.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/text_table.h"
#include "cli/top/display.h"

enum { ROWS_SHOWN = 20 };

static void add_heading(const struct top_table *table, struct buffer *out)
{
    scoped(buffer_free) struct buffer line = { 0 };
    const struct profile *profile = &table->live_totals.profile;
    buffer_printf(&line,
                  "%s: ", tables_text(profile->tables, profile->recording->files.items->command));
    top_table_add_session(table, &line);
    text_add_printable(out, buffer_text(&line));

    struct top_figure figures[TOP_FIGURE_MAX_COUNT];
    size_t count = top_table_figures(table, figures);
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%s %s", i ? "   " : "\n", figures[i].title, figures[i].value);
    buffer_add_byte(out, '\n');
}

static void add_table(const struct top_table *table, size_t line_width, struct buffer *out)
{
    add_heading(table, out);
    scoped(columns_free) struct columns columns = columns_new("rrrrll", line_width);
    for (size_t i = 0; i < TOP_VALUE_COUNT + 2; i++)
        columns_add(&columns, "%s", top_table_titles(table)[i]);

    // No cell is empty, so that a script can count fields.
    scoped(buffer_free) struct buffer text = { 0 };
    for (size_t i = 0; i < min_u64(table->rows.count, ROWS_SHOWN); i++) {
        const struct top_row *row = &table->rows.items[i];
        for (u32 index = 0; index < TOP_VALUE_COUNT; index++) {
            char value[TOP_CELL_SIZE];
            top_table_value(table, row, index, value);
            columns_add(&columns, "%s", *value ? value : top_table_zero(table, index));
        }
        text.count = 0;
        top_table_add_place(table, row, &text);
        columns_add(&columns, "%s", text.count ? buffer_text(&text) : "-");
        text.count = 0;
        top_table_add_name(table, row, &text);
        columns_add(&columns, "%s", buffer_text(&text));
    }
    columns_print(&columns, out);
    buffer_add_byte(out, '\n');
}

// False as soon as the recording is finished.
static bool wait_until(int stop_fd, u64 due_ns)
{
    struct pollfd stop = { stop_fd, POLLIN, 0 };
    do {
        u64 left_ns = due_ns - min_u64(due_ns, clock_now_ns());
        poll(&stop, 1, (int)min_u64((left_ns + NS_PER_MS - 1) / NS_PER_MS, 60000));
    } while (!stop.revents && clock_now_ns() < due_ns);
    return !stop.revents;
}

struct error *top_show_plain(struct top_display *display)
{
    struct top_table *table = &display->table;
    scoped(buffer_free) struct buffer text = { 0 };
    u64 due_ns = clock_now_ns();
    for (bool running = true; running;) {
        due_ns = max_u64(due_ns + display->delay_ns, clock_now_ns());
        running = wait_until(display->stop_fd, due_ns);
        struct error *err = live_totals_update(&table->live_totals);
        if (err)
            return err;
        top_table_arrange(table);
        text.count = 0;
        add_table(table, columns_of_terminal(STDOUT_FILENO), &text);
        if (!file_write_all(STDOUT_FILENO, buffer_bytes(&text)))
            return error_from_errno("cannot write to standard output");
    }
    return NULL;
}
