// The terminal as a full screen, through ncurses. It is ours only while we are in the foreground,
// and is given back as it was on a suspension, at the end, and on a crash.
#pragma once

#include <stdio.h>

#include "base/error.h"

struct terminal {
    FILE *keys;
    struct screen *screen; // NULL until it is first taken.
    int signal_fd;
    bool taken;
    bool may_suspend;
    bool gone;         // It has hung up, or ncurses cannot drive it.
    int ending_signal; // QUIT, USR1 or USR2, once one has come.
};

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_ACCENT,
    STYLE_MANAGED,
    STYLE_KERNEL,
    STYLE_WARNING,
    STYLE_TITLE,
    STYLE_TITLE_STRONG,
    STYLE_SELECTED,
    STYLE_COUNT,
};

// Keys that are no character. They lie above Unicode.
enum terminal_key {
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_ENTER,
    PRESS_ERASE,
    PRESS_ESCAPE,
    PRESS_OTHER,
};

// False unless standard output is a terminal that can show a screen and give keys. It changes
// nothing there yet. Close it in either case.
bool terminal_open(struct terminal *terminal);
void terminal_close(struct terminal *terminal);

// Call it after the command is forked and before any thread starts.
must_use struct error *terminal_catch_signals(struct terminal *terminal);

// Waits for a key or a signal, and deals with the signals. False as soon as `stop_fd` is readable.
bool terminal_wait(struct terminal *terminal, int stop_fd, u64 timeout_ns);

// False if no key is waiting.
bool terminal_read_key(struct terminal *terminal, u32 *key);

// Begins an empty picture. False if there is nothing to draw on, as in the background.
bool terminal_begin(struct terminal *terminal, int *width, int *height);
void terminal_show(void);

// Gives the terminal back.
void terminal_leave(struct terminal *terminal);

// Any text is safe here: what the terminal cannot print is spelled as an escape.
int terminal_text_width(const char *text);

// Draws text in at most `most` cells, without its middle if need be. Returns the cells that it
// took.
int terminal_put(int y, int x, int most, enum style style, const char *text);

// The same, but it is the end that goes.
int terminal_put_start(int y, int x, int most, enum style style, const char *text);

void terminal_fill(int y, enum style style);

// A bar whose whole length is `cells`.
void terminal_put_bar(int y, int x, int cells, enum style style, double share);
