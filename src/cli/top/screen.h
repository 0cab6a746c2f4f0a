// The state of `top`'s screen, which keys.c changes and draw.c shows.
#pragma once

#include "cli/top/display.h"

enum top_page { PAGE_TABLE, PAGE_HELP, PAGE_OUTPUT, PAGE_INFO };
enum top_prompt { PROMPT_NONE, PROMPT_FILTER, PROMPT_SAVE };

// A table to come back to.
struct top_position {
    u32 chosen_id;
    char *filter;
};

struct top_screen {
    struct top_table *table;
    const struct child_pty *output;
    enum top_page page;
    enum top_prompt prompt;
    bool paused;
    bool done;
    struct error *failure;

    // The cursor stays on the first row until it is moved, and from then on follows its row.
    bool has_chosen;
    u32 chosen_id;
    size_t cursor;
    size_t first_row;
    size_t visible_rows;
    size_t scroll; // Lines of a page of text: from its end for the output, else from its start.
    vector(struct top_position) trail;

    struct buffer file_name;
    struct buffer message; // Until the next key.
    bool message_is_warning;
};

// Takes in what has been recorded meanwhile.
void top_screen_update(struct top_screen *screen);

// Sorts and filters, and finds the cursor's row again.
void top_screen_arrange(struct top_screen *screen);

printf_like(3) void top_screen_say(struct top_screen *screen, bool is_warning, const char *format,
                                   ...);

void top_screen_press(struct top_screen *screen, u32 key);
void top_screen_draw(struct top_screen *screen, int width, int height);

// The list of keys, for people.
extern const char top_screen_help[];
