// What the keys of `top` do.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/fs/safe_path.h"
#include "base/fs/user_credentials.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/input.h"
#include "cli/top/screen.h"
#include "export/format.h"
#include "recording/move.h"

enum { CONTROL_U = 21, TYPED_MAX_SIZE = 4096, NUMBERED_NAMES = 1000 };

const char top_screen_help[] =
    "Up Down j k  move; also PgUp, PgDn, Home and End\n"
    "Enter Right  the callers of a row, and again for theirs\n"
    "Esc Left     back; then drop the filter, then the thread\n"
    "1 2 3 4      sort by that column\n"
    "/            filter by name or module\n"
    "l            lines or functions\n"
    "f            frames: mixed, only those of the language, or all\n"
    "m            the next measure, after --memory or -e; 'new' is the last interval\n"
    "t            threads; Enter picks one\n"
    "Space p      pause the screen; recording goes on\n"
    "r            reset the times\n"
    "s            save all that has been seen as a recording\n"
    "o            the command's output\n"
    "i            what was lost and why, and the recorder's notes\n"
    "q x          quit; a command gets SIGTERM, and any other process runs on\n"
    "\n"
    "Own now      in the function itself, in the last interval; 100% is one thread\n"
    "Total now    the same, with all that it calls\n"
    "Own time     and Total time: the same since the start or the reset\n"
    "Active       on a CPU, in the last interval\n"
    "GIL          on a CPU and holding the interpreter's global lock\n"
    "Threads      that ran in the last interval, of those known to be alive\n";

static void set_text(struct buffer *buffer, const char *text)
{
    buffer->count = 0;
    buffer_add_text(buffer, text);
}

static void propose_file_name(struct buffer *name)
{
    set_text(name, DEFAULT_RECORDING);
    for (u32 number = 2; number < NUMBERED_NAMES && access(buffer_text(name), F_OK) == 0;
         number++) {
        name->count = 0;
        buffer_printf(name, "stackline-%u.sl", number);
    }
}

// False, with errno set, on failure.
static bool write_recording(const struct tail_reader *tail_reader, int fd, bool gzip)
{
    if (!gzip)
        return tail_reader_save(tail_reader, fd);
    scoped(fd_close) int plain_fd = memfd_create("stackline-saved", MFD_CLOEXEC);
    return plain_fd >= 0 && tail_reader_save(tail_reader, plain_fd) &&
           recording_move(plain_fd, 0, (u64)lseek(plain_fd, 0, SEEK_CUR), fd, true);
}

// False if another name is needed.
static bool save(struct top_screen *screen)
{
    const struct live_totals *live_totals = &screen->table->live_totals;
    const char *path = buffer_text(&screen->file_name);
    if (format_by_ending(path)) {
        top_screen_say(screen, true, "Save a .sl file; \"stackline export\" converts it.");
        return false;
    }
    scoped(safe_path_close) struct safe_path place;
    struct error *err = safe_path_find(&place, path, false);
    if (err) {
        top_screen_say(screen, true, "Not saved: %s.",
                       err->code ? strerror(err->code) : err->message);
        error_free(err);
        return false;
    }
    scoped(fd_close) int fd =
        openat(place.folder_fd, place.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        top_screen_say(screen, true, "Not saved: %s.",
                       errno == EEXIST ? "that file exists" : strerror(errno));
        return false;
    }
    user_credentials_hand_over(fd);
    if (!write_recording(&live_totals->tail_reader, fd, text_ends_with(path, ".gz")) ||
        close(take_fd(&fd)) < 0) {
        top_screen_say(screen, true, "Not saved: %s.", strerror(errno));
        unlinkat(place.folder_fd, place.name, 0);
        return false;
    }
    top_screen_say(screen, false, "Saved %lu samples in %s.", live_totals->profile.counts.samples,
                   path);
    if (live_totals->reset_ns)
        buffer_printf(&screen->message, " Since the reset: --from %.3fs",
                      (double)live_totals->reset_ns / NS_PER_S);
    return true;
}

static void press_in_prompt(struct top_screen *screen, u32 key)
{
    bool saving = screen->prompt == PROMPT_SAVE;
    struct buffer *text = saving ? &screen->file_name : &screen->table->filter;
    if (key == PRESS_ESCAPE || key == CONTROL_U)
        text->count = 0;
    if (key == PRESS_ESCAPE || (key == PRESS_ENTER && (!saving || save(screen))))
        screen->prompt = PROMPT_NONE;
    if (key == PRESS_ERASE) {
        while (text->count && (text->items[--text->count] & 0xc0) == 0x80)
            continue;
    }
    if (key >= ' ' && key < PRESS_UP && text->count < TYPED_MAX_SIZE)
        text_add_code_point(text, key);
}

// How far down a key moves; 0 if it is not one that moves.
static s64 steps_of(const struct top_screen *screen, u32 key)
{
    switch (key) {
    case PRESS_UP:
    case 'k':
        return -1;
    case PRESS_DOWN:
    case 'j':
        return 1;
    case PRESS_PAGE_UP:
        return -(s64)screen->visible_rows;
    case PRESS_PAGE_DOWN:
        return (s64)screen->visible_rows;
    case PRESS_HOME:
        return -INT32_MAX;
    case PRESS_END:
        return INT32_MAX;
    default:
        return 0;
    }
}

static size_t moved(size_t position, s64 steps)
{
    return (s64)position + steps < 0 ? 0 : (size_t)((s64)position + steps);
}

static void move_cursor(struct top_screen *screen, s64 steps)
{
    const struct top_table *table = screen->table;
    if (screen->page != PAGE_TABLE) {
        screen->scroll = moved(screen->scroll, screen->page == PAGE_OUTPUT ? -steps : steps);
    } else if (table->rows.count) {
        screen->cursor = min_u64(moved(screen->cursor, steps), table->rows.count - 1);
        screen->chosen_id = table->rows.items[screen->cursor].id;
        screen->has_chosen = screen->cursor > 0;
    }
}

// The next table starts without a filter, and this one gets its own back.
static void leave_trail(struct top_screen *screen)
{
    struct top_table *table = screen->table;
    u32 id = table->rows.count ? table->rows.items[screen->cursor].id : 0;
    vector_push(&screen->trail,
                (struct top_position){ id, text_copy(buffer_text(&table->filter)) });
    table->filter.count = 0;
    screen->has_chosen = false;
}

static void step_back(struct top_screen *screen)
{
    struct top_table *table = screen->table;
    struct top_position position = screen->trail.items[--screen->trail.count];
    set_text(&table->filter, position.filter);
    free(position.filter);
    screen->chosen_id = position.chosen_id;
    screen->has_chosen = !table->of_threads;
    if (table->of_threads)
        table->of_threads = false;
    else
        table->live_totals.view.callees.count--;
}

// Its first table may be that of threads, with nothing behind it.
static void leave_threads(struct top_screen *screen)
{
    if (!screen->trail.count)
        vector_push(&screen->trail, (struct top_position){ 0, text_copy("") });
    step_back(screen);
}

static void go_back(struct top_screen *screen)
{
    struct top_table *table = screen->table;
    if (table->filter.count)
        table->filter.count = 0;
    else if (table->of_threads)
        leave_threads(screen);
    else if (screen->trail.count)
        step_back(screen);
    else
        table->live_totals.view.thread = 0;
}

static void go_into(struct top_screen *screen)
{
    struct top_table *table = screen->table;
    if (!table->rows.count)
        return;
    u32 id = table->rows.items[screen->cursor].id;
    if (table->of_threads) {
        table->live_totals.view.thread = id;
        leave_threads(screen);
    } else if (id) {
        leave_trail(screen);
        vector_push(&table->live_totals.view.callees, id);
    }
}

static void toggle_threads(struct top_screen *screen)
{
    struct top_table *table = screen->table;
    if (table->of_threads) {
        leave_threads(screen);
        return;
    }
    leave_trail(screen);
    table->of_threads = true;
    screen->chosen_id = table->live_totals.view.thread;
    screen->has_chosen = true;
}

// The rows change, so a chain of callers no longer holds.
static void return_to_first_table(struct top_screen *screen)
{
    if (screen->table->of_threads)
        leave_threads(screen);
    while (screen->trail.count)
        step_back(screen);
    screen->has_chosen = false;
}

// False if the key does not change the view of the totals.
static bool change_view(struct top_screen *screen, u32 key)
{
    struct live_totals_view *view = &screen->table->live_totals.view;
    if (key == PRESS_ENTER || key == PRESS_RIGHT || key == 'c') {
        go_into(screen);
    } else if (key == PRESS_ESCAPE || key == PRESS_LEFT || key == PRESS_ERASE) {
        go_back(screen);
    } else if (key == 'l') {
        return_to_first_table(screen);
        view->key = view->key == RANK_BY_LINE ? RANK_BY_FUNCTION : RANK_BY_LINE;
    } else if (key == 'f') {
        return_to_first_table(screen);
        view->frames = view->frames == FRAMES_MIXED ? FRAMES_MANAGED
                       : view->frames == FRAMES_ALL ? FRAMES_MIXED
                                                    : FRAMES_ALL;
    } else {
        return false;
    }
    return true;
}

static void press_on_table(struct top_screen *screen, u32 key)
{
    struct top_table *table = screen->table;
    if (key >= '1' && key < '1' + TOP_VALUE_COUNT) {
        table->sort = key - '1';
        screen->has_chosen = false;
    } else if (key == '/') {
        screen->prompt = PROMPT_FILTER;
    } else if (key == 's') {
        screen->prompt = PROMPT_SAVE;
        propose_file_name(&screen->file_name);
    } else if (key == 't') {
        toggle_threads(screen);
    } else if (key == ' ' || key == 'p') {
        screen->paused = !screen->paused;
        if (!screen->paused)
            top_screen_update(screen);
    } else if (key == 'r') {
        top_screen_update(screen);
        top_table_reset(table);
    } else if (key == 'm' && table->live_totals.profile.recording->sample_types.count > 1) {
        return_to_first_table(screen);
        top_table_next_measure(table);
        top_screen_update(screen);
    } else if (change_view(screen, key)) {
        live_totals_recount(&table->live_totals);
    }
}

static enum top_page page_of(u32 key)
{
    if (key == '?' || key == 'h')
        return PAGE_HELP;
    return key == 'o' ? PAGE_OUTPUT : key == 'i' ? PAGE_INFO : PAGE_TABLE;
}

void top_screen_press(struct top_screen *screen, u32 key)
{
    screen->message.count = 0;
    u32 small = key >= 'A' && key <= 'Z' ? key - 'A' + 'a' : key;
    if (screen->prompt) {
        press_in_prompt(screen, key);
    } else if (steps_of(screen, small)) {
        move_cursor(screen, steps_of(screen, small));
        return;
    } else if (screen->page != PAGE_TABLE || page_of(small) != PAGE_TABLE) {
        // `q` closes a page as it does a pager, and so does not end a command by surprise.
        screen->page = page_of(small) == screen->page ? PAGE_TABLE : page_of(small);
        screen->scroll = 0;
    } else if (small == 'q' || small == 'x') {
        screen->done = true;
    } else {
        press_on_table(screen, small);
    }
    top_screen_arrange(screen);
}
