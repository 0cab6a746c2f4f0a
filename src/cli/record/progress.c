#include "cli/record/progress.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/quantity.h"
#include "base/scope.h"
#include "base/text.h"

#define UPDATE_INTERVAL_NS (500 * NS_PER_MS)
#define ERASE_REST "\033[K"

struct progress_line progress_line_new(bool wanted)
{
    const char *terminal = getenv("TERM");
    return (struct progress_line){
        .enabled = wanted && isatty(STDERR_FILENO) && !(terminal && text_equal(terminal, "dumb")),
        .next_ns = UPDATE_INTERVAL_NS,
    };
}

// Not from the background, and not while the command has taken the terminal over, as editors and
// prompts do.
static bool terminal_is_free(void)
{
    struct termios modes;
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && tcgetattr(STDERR_FILENO, &modes) == 0 &&
           modes.c_lflag & ICANON && modes.c_lflag & ECHO;
}

// The command shares the terminal, so the text goes to the right edge of the cursor's line, where
// it covers the least, and the cursor goes back to where it was.
static void draw(const char *text)
{
    struct winsize size = { 0 };
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    size_t width = size.ws_col ? size.ws_col : 80;
    if (strlen(text) < width)
        fprintf(stderr, "\0337" ERASE_REST "\033[%zuG%s\0338", width - strlen(text), text);
}

void progress_line_update(struct progress_line *line, const struct recorder_progress *progress)
{
    if (!line->enabled || progress->elapsed_ns < line->next_ns)
        return;
    line->next_ns = progress->elapsed_ns + UPDATE_INTERVAL_NS;
    if (!terminal_is_free())
        return;

    scoped(buffer_free) struct buffer text = { 0 };
    buffer_printf(&text, "[stackline %.1f s, %lu samples, ", (double)progress->elapsed_ns / 1e9,
                  progress->samples);
    if (progress->losses.samples)
        buffer_printf(&text, "%lu lost, ", progress->losses.samples);
    quantity_add_size(&text, progress->bytes);
    buffer_add_byte(&text, ']');
    draw(buffer_text(&text));
    line->visible = true;
}

void progress_line_clear(struct progress_line *line)
{
    if (line->visible && terminal_is_free())
        fputs(ERASE_REST, stderr);
    line->visible = false;
}
