#include "cli/top/child_pty.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/file.h"
#include "base/scope.h"

// A pseudo-terminal holds less than this many reads, and a writer that never pauses must not keep
// us.
enum { READ_SIZE = 4096, READS_TO_CATCH_UP = 64 };

enum { ESCAPE = 0x1b, TAB_WIDTH = 8 };

struct relay {
    int source_fd;
    int file_fd; // -1 once released.
    u64 file_size;
};

static void relay_release(struct relay *relay)
{
    if (relay->file_fd >= 0 && !file_copy_start(relay->file_fd, relay->file_size, STDOUT_FILENO))
        _exit(1);
    fd_close(&relay->file_fd);
}

// False if there was nothing to read.
static bool relay_copy(struct relay *relay)
{
    u8 data[READ_SIZE];
    ssize_t size = read(relay->source_fd, data, sizeof(data));
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            fd_close(&relay->source_fd);
        return false;
    }
    struct bytes bytes = { data, (size_t)size };
    if (relay->file_fd >= 0 && file_write_all(relay->file_fd, bytes)) {
        relay->file_size += bytes.size;
        return true;
    }
    relay_release(relay); // With the disk full, a spoilt screen is the lesser harm.
    if (!file_write_all(STDOUT_FILENO, bytes))
        _exit(1);
    return true;
}

_Noreturn static void relay_run(struct relay relay, int control_fd)
{
    setsid();
    close(STDIN_FILENO);
    close(STDERR_FILENO);
    signal(SIGTERM, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    while (relay.source_fd >= 0 || control_fd >= 0) {
        struct pollfd fds[] = { { relay.source_fd, POLLIN, 0 }, { control_fd, POLLIN, 0 } };
        poll(fds, array_count(fds), -1);
        if (fds[0].revents)
            relay_copy(&relay);
        if (!fds[1].revents)
            continue;
        relay_release(&relay);
        for (int reads = 0; reads < READS_TO_CATCH_UP && relay_copy(&relay);)
            reads++;
        char request;
        if (read(control_fd, &request, 1) != 1 || send(control_fd, "", 1, MSG_NOSIGNAL) != 1)
            fd_close(&control_fd);
    }
    _exit(0);
}

static bool open_pseudo_terminal(int *our_fd, int *command_fd)
{
    *our_fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (*our_fd < 0 || unlockpt(*our_fd) < 0)
        return false;
    *command_fd = ioctl(*our_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    if (*command_fd < 0 || tcgetattr(*command_fd, &modes) < 0)
        return false;
    modes.c_oflag &= ~(tcflag_t)OPOST; // The real terminal will do that.
    tcsetattr(*command_fd, TCSANOW, &modes);
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(*command_fd, TIOCSWINSZ, &size);
    return true;
}

struct error *child_pty_open(struct child_pty *held)
{
    struct error *err = file_open_private(&held->file_fd);
    if (err)
        return err;
    scoped(fd_close) int source_fd = -1;
    int control[2];
    if (!open_pseudo_terminal(&source_fd, &held->command_fd) ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0)
        return error_hint(error_from_errno("cannot open a terminal for the command's output"),
                          "--plain needs none.");
    held->control_fd = control[0];
    scoped(fd_close) int relay_end = control[1];

    // A grandchild, so that the command stays our only child.
    pid_t child = fork();
    if (child == 0) {
        pid_t grandchild = fork();
        if (grandchild)
            _exit(grandchild < 0);
        close(held->command_fd);
        close(held->control_fd);
        relay_run((struct relay){ .source_fd = source_fd, .file_fd = held->file_fd }, relay_end);
    }
    int status = 0;
    if (child > 0)
        waitpid(child, &status, 0);
    return child < 0 || status ? error_new("cannot start a process for the command's output")
                               : NULL;
}

void child_pty_close(struct child_pty *held)
{
    fd_close(&held->command_fd);
    fd_close(&held->file_fd);
    fd_close(&held->control_fd);
}

void child_pty_release(struct child_pty *held, int cancel_fd)
{
    if (held->control_fd < 0 || send(held->control_fd, "", 1, MSG_NOSIGNAL) != 1)
        return;
    struct pollfd fds[] = { { held->control_fd, POLLIN, 0 }, { cancel_fd, POLLIN, 0 } };
    poll(fds, array_count(fds), -1);
    char answer;
    recv(held->control_fd, &answer, 1, MSG_DONTWAIT);
}

// The position of the last byte of the escape sequence that starts at `at`.
static size_t skip_sequence(struct bytes raw, size_t at)
{
    u8 kind = ++at < raw.size ? raw.data[at] : 0;
    if (kind == '[') {
        while (++at < raw.size && raw.data[at] >= ' ' && raw.data[at] < '@')
            continue;
    } else if (kind == ']') {
        while (++at < raw.size && raw.data[at] >= ' ')
            continue;
        at += at < raw.size && raw.data[at] == ESCAPE;
    } else if (kind == '(' || kind == ')') {
        at++;
    }
    return at;
}

void child_pty_tail(const struct child_pty *held, size_t most, struct buffer *out)
{
    out->count = 0;
    struct stat status;
    scoped(buffer_free) struct buffer raw = { 0 };
    if (held->file_fd < 0 || fstat(held->file_fd, &status) < 0)
        return;
    u64 size = min_u64((u64)status.st_size, most);
    if (!file_read_at(held->file_fd, (u64)status.st_size - size, size, &raw))
        return;

    size_t line_start = 0;
    bool returned = false;
    for (size_t at = 0; at < raw.count; at++) {
        u8 byte = raw.items[at];
        if (byte == ESCAPE) {
            at = skip_sequence(buffer_bytes(&raw), at);
            continue;
        }
        if (returned && byte != '\n' && byte != '\r')
            out->count = line_start;
        returned = byte == '\r';
        if (byte == '\t')
            buffer_printf(out, "%*s", (int)(TAB_WIDTH - (out->count - line_start) % TAB_WIDTH), "");
        else if (byte >= ' ' || byte == '\n')
            buffer_add_byte(out, byte);
        if (byte == '\n')
            line_start = out->count;
    }
}
