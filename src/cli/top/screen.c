#include "cli/top/screen.h"

#include "base/clock.h"
#include "base/scope.h"

// However long the delay, the first rows come as soon as the recorder has written them.
#define FIRST_ROWS_DELAY_NS (300 * NS_PER_MS)

static void top_screen_free(struct top_screen *screen)
{
    for (size_t i = 0; i < screen->trail.count; i++)
        free(screen->trail.items[i].filter);
    vector_free(&screen->trail);
    buffer_free(&screen->file_name);
    buffer_free(&screen->message);
}

void top_screen_say(struct top_screen *screen, bool is_warning, const char *format, ...)
{
    screen->message.count = 0;
    screen->message_is_warning = is_warning;
    va_list args;
    va_start(args, format);
    buffer_vprintf(&screen->message, format, args);
    va_end(args);
}

void top_screen_arrange(struct top_screen *screen)
{
    struct top_table *table = screen->table;
    top_table_arrange(table);
    screen->cursor = 0;
    for (size_t i = 0; screen->has_chosen && i < table->rows.count; i++) {
        if (table->rows.items[i].id == screen->chosen_id)
            screen->cursor = i;
    }
}

void top_screen_update(struct top_screen *screen)
{
    if (!screen->failure)
        screen->failure = live_totals_update(&screen->table->live_totals);
    top_screen_arrange(screen);
}

struct error *top_show_screen(struct top_display *display)
{
    struct terminal *terminal = &display->terminal;
    scoped(top_screen_free) struct top_screen screen = { .table = &display->table,
                                                         .output = &display->output };
    u64 due_ns = clock_now_ns();
    while (!screen.done && !screen.failure && !terminal->gone && !terminal->ending_signal) {
        u64 now_ns = clock_now_ns();
        if (now_ns >= due_ns) {
            if (!screen.paused)
                top_screen_update(&screen);
            bool empty = !display->table.live_totals.threads.items[0].samples;
            due_ns = now_ns + min_u64(display->delay_ns, empty ? FIRST_ROWS_DELAY_NS : UINT64_MAX);
        }
        if (atomic_exchange(&display->command_was_signalled, false))
            top_screen_say(&screen, true,
                           "The command got the signal. Another ends the recording.");

        int width, height;
        if (terminal_begin(terminal, &width, &height)) {
            top_screen_draw(&screen, width, height);
            terminal_show();
        }
        if (!terminal_wait(terminal, display->stop_fd, due_ns - min_u64(due_ns, clock_now_ns())))
            break;
        for (u32 key; !screen.done && terminal_read_key(terminal, &key);)
            top_screen_press(&screen, key);
    }
    terminal_leave(terminal);
    return screen.failure;
}
