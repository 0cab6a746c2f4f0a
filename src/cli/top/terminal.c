#include "cli/top/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>
#include <termios.h>

#include "base/scope.h"
#include "cli/record/stop_conditions.h"

enum { ESCAPE_WAIT_MS = 50, CONTROL_L = 12, ESCAPE = 27, DELETE = 127 };

// No signal tells a running job that it has been brought to the foreground.
#define BACKGROUND_CHECK_NS (200 * NS_PER_MS)

static bool can_place_cursor(void)
{
    int problem;
    if (setupterm(NULL, STDOUT_FILENO, &problem) != OK)
        return false;
    bool can = cursor_address != NULL;
    del_curterm(cur_term);
    return can;
}

bool terminal_open(struct terminal *terminal)
{
    *terminal = (struct terminal){ .signal_fd = -1 };
    if (!isatty(STDOUT_FILENO) || !can_place_cursor())
        return false;
    setlocale(LC_CTYPE, "");
    terminal->keys = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    return terminal->keys != NULL;
}

void terminal_close(struct terminal *terminal)
{
    terminal_leave(terminal);
    if (terminal->screen)
        delscreen(take(terminal->screen));
    if (terminal->keys && terminal->keys != stdin)
        fclose(terminal->keys);
    fd_close(&terminal->signal_fd);
}

static bool in_foreground(void)
{
    pid_t group = tcgetpgrp(STDOUT_FILENO);
    return group < 0 || group == getpgrp();
}

static void restore(void)
{
    if (stdscr && !isendwin() && in_foreground())
        endwin();
}

// endwin is not safe in a handler, but we are about to die, and the alternative is a useless
// terminal.
static void restore_and_die(int number)
{
    restore();
    raise(number);
}

static bool has_default_action(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

struct error *terminal_catch_signals(struct terminal *terminal)
{
    static const int fatal[] = { SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT,   SIGTRAP, SIGSYS,
                                 SIGALRM, SIGXCPU, SIGPROF, SIGPOLL, SIGVTALRM, SIGPWR };
    struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };
    for (size_t i = 0; i < array_count(fatal); i++) {
        if (has_default_action(fatal[i]))
            sigaction(fatal[i], &action, NULL);
    }
    atexit(restore);

    static const int wanted[] = { SIGWINCH, SIGTSTP, SIGCONT, SIGQUIT, SIGUSR1, SIGUSR2 };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < array_count(wanted); i++)
        sigaddset(&signals, wanted[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    // Else ncurses takes it over, and discards one that comes while it draws. Being blocked, it
    // still reaches the descriptor.
    terminal->may_suspend = signal(SIGTSTP, SIG_IGN) != SIG_IGN;
    terminal->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return terminal->signal_fd < 0 ? error_from_errno("signalfd") : NULL;
}

static bool start_curses(struct terminal *terminal)
{
    terminal->screen = newterm(NULL, stdout, terminal->keys);
    if (!terminal->screen)
        return false;
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_WAIT_MS);
    curs_set(0);
    typeahead(-1);

    // Ctrl-S would look like a hang.
    struct termios modes;
    if (tcgetattr(STDOUT_FILENO, &modes) == 0) {
        modes.c_iflag &= ~(tcflag_t)IXON;
        tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
        def_prog_mode();
    }
    const char *no_color = getenv("NO_COLOR");
    if (has_colors() && !(no_color && *no_color) && start_color() == OK &&
        use_default_colors() == OK) {
        for (short color = COLOR_RED; color <= COLOR_WHITE; color++)
            init_pair(color, color, -1);
    }
    return true;
}

void terminal_leave(struct terminal *terminal)
{
    if (terminal->taken)
        restore();
    terminal->taken = false;
}

bool terminal_begin(struct terminal *terminal, int *width, int *height)
{
    if (terminal->gone || !in_foreground())
        return false;
    if (!terminal->screen)
        terminal->gone = !start_curses(terminal);
    else if (!terminal->taken)
        def_shell_mode(); // They may have been changed meanwhile.
    if (terminal->gone)
        return false;
    terminal->taken = true;

    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col)) {
        resize_term(size.ws_row, size.ws_col);
        clearok(curscr, TRUE);
    }
    getmaxyx(stdscr, *height, *width);
    erase();
    return true;
}

void terminal_show(void)
{
    refresh();
}

static void suspend(struct terminal *terminal)
{
    terminal_leave(terminal);
    signal(SIGTSTP, SIG_DFL);
    watch_suspend_soon();
}

static void handle_signal(struct terminal *terminal, int number)
{
    if (number == SIGTSTP) {
        if (terminal->may_suspend)
            suspend(terminal);
    } else if (number == SIGCONT || number == SIGWINCH) {
        // After SIGSTOP a shell has had the terminal, and after a resize it may show anything.
        if (terminal->taken && in_foreground()) {
            reset_prog_mode();
            clearok(curscr, TRUE);
        }
    } else {
        terminal->ending_signal = number;
    }
}

bool terminal_wait(struct terminal *terminal, int stop_fd, u64 timeout_ns)
{
    bool listening = terminal->taken && in_foreground();
    struct pollfd fds[] = {
        { stop_fd, POLLIN, 0 },
        { terminal->signal_fd, POLLIN, 0 },
        { fileno(terminal->keys), listening ? POLLIN : 0, 0 },
    };
    timeout_ns = min_u64(timeout_ns, listening ? 60 * NS_PER_S : BACKGROUND_CHECK_NS);
    poll(fds, array_count(fds), (int)((timeout_ns + NS_PER_MS - 1) / NS_PER_MS));
    for (struct signalfd_siginfo info; read(terminal->signal_fd, &info, sizeof(info)) > 0;)
        handle_signal(terminal, (int)info.ssi_signo);
    terminal->gone |= fds[2].revents & (POLLHUP | POLLERR | POLLNVAL);
    return !fds[0].revents;
}

static u32 translate_special(wint_t code)
{
    static const struct {
        wint_t code;
        enum terminal_key key;
    } keys[] = {
        { KEY_UP, PRESS_UP },         { KEY_DOWN, PRESS_DOWN },
        { KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
        { KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
        { KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
        { KEY_ENTER, PRESS_ENTER },   { KEY_BACKSPACE, PRESS_ERASE },
    };
    for (size_t i = 0; i < array_count(keys); i++) {
        if (keys[i].code == code)
            return keys[i].key;
    }
    return PRESS_OTHER;
}

bool terminal_read_key(struct terminal *terminal, u32 *key)
{
    wint_t code;
    int kind = terminal->taken && in_foreground() ? get_wch(&code) : ERR;
    if (kind == ERR)
        return false;
    if (kind == KEY_CODE_YES)
        *key = translate_special(code);
    else if (code == '\r' || code == '\n')
        *key = PRESS_ENTER;
    else if (code == '\b' || code == DELETE)
        *key = PRESS_ERASE;
    else
        *key = code == ESCAPE ? PRESS_ESCAPE : code;
    if (*key == CONTROL_L)
        clearok(curscr, TRUE);
    return true;
}
