// Makes blocking and long system calls of every family, in an order and with sizes that a seed
// chooses, while ignored signals rain on it. Prints a line for each, with all that it can tell of
// how the call went. Nothing in a line depends on timing, unless someone has interfered.
//
// usage: system_calls SEED ROUNDS. With 0 rounds it repeats until its input ends. It is also a
// library, so that it can run inside Python.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum { MOST_BYTES = 4 << 20, PIECE_BYTES = 1 << 15, MS = 1000000, LIFE_S = 280 };

// A timeout that starts again with each signal lasts for as long as they come.
enum { LATE_MS = 5000 };

static char data[MOST_BYTES];
static unsigned long chance;
static pid_t caller;
static atomic_long call_start_ns;

static long pick(long least, long most)
{
    chance = chance * 6364136223846793005UL + 1442695040888963407UL;
    return least + (long)((chance >> 33) % (unsigned long)(most - least + 1));
}

static long now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static long sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

// So that a profiler finds the thread running, and is about to sample it when the call begins.
__attribute__((noinline)) static void compute(void)
{
    long until_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + pick(0, 2L * MS);
    while (now_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
    }
    call_start_ns = now_ns(CLOCK_MONOTONIC);
    errno = 0;
}

static void *rain(void *unused)
{
    static const int ignored[] = { SIGWINCH, SIGCHLD, SIGURG };
    for (unsigned i = 0; usleep(700) == 0; i++) {
        if (now_ns(CLOCK_MONOTONIC) < call_start_ns + 2L * LATE_MS * MS)
            tgkill(getpid(), caller, ignored[i % 3]);
    }
    return NULL;
}

// The other end of a transfer.
struct peer {
    int fd;
    long size, moved;
    bool sends;
    pthread_t thread;
};

static void *move_pieces(void *context)
{
    struct peer *peer = context;
    char piece[PIECE_BYTES] = { 0 };
    for (long done = 1; peer->moved < peer->size && done > 0; peer->moved += done > 0 ? done : 0) {
        size_t size =
            peer->size - peer->moved < PIECE_BYTES ? peer->size - peer->moved : PIECE_BYTES;
        done =
            peer->sends ? send(peer->fd, piece, size, MSG_NOSIGNAL) : read(peer->fd, piece, size);
    }
    return NULL;
}

static void open_tcp(int ends[2])
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ PIECE_BYTES * 4 }, sizeof(int));
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size) || connect(ends[1], (void *)&address, size))
        exit(2);
    ends[0] = accept(listener, NULL, NULL);
    close(listener);
}

static void open_terminal(int ends[2], int least, int tenths)
{
    struct termios mode;
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    if (unlockpt(ends[0]) || (ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY)) < 0 ||
        tcgetattr(ends[1], &mode))
        exit(2);
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = (cc_t)least;
    mode.c_cc[VTIME] = (cc_t)tenths;
    tcsetattr(ends[1], TCSANOW, &mode);
}

static int open_file(long size)
{
    int fd = memfd_create("file", 0);
    return ftruncate(fd, size) == 0 ? fd : -1;
}

static bool is(const char *name, const char *start)
{
    return strncmp(name, start, strlen(start)) == 0;
}

static long move_data(const char *name, int fd, long size)
{
    struct iovec halves[] = { { data, size / 2 }, { data, size - size / 2 } };
    if (strstr(name, "writev"))
        return writev(fd, halves, 2);
    if (strstr(name, "sendmsg"))
        return sendmsg(fd, &(struct msghdr){ .msg_iov = halves, .msg_iovlen = 2 }, 0);
    if (strstr(name, "recv"))
        return recv(fd, data, size, MSG_WAITALL);
    if (!strstr(name, "sendfile"))
        return write(fd, data, size);
    int file = open_file(size);
    long result = sendfile(fd, file, NULL, size);
    close(file);
    return result;
}

// Through a channel that holds less, so that the call blocks and runs in turns.
static void transfer(const char *name)
{
    int ends[2];
    long size = pick(MOST_BYTES / 8, MOST_BYTES) / (is(name, "terminal") ? 16 : 1);
    if (is(name, "tcp"))
        open_tcp(ends);
    else if (is(name, "terminal"))
        open_terminal(ends, 1, 0);
    else if (is(name, "pipe") ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        exit(2);
    struct peer peer = { .fd = ends[0], .size = size, .sends = strstr(name, "recv") };
    pthread_create(&peer.thread, NULL, move_pieces, &peer);
    compute();
    long result = move_data(name, ends[1], size);
    int code = errno;
    if (result != size)
        close(ends[1]);
    pthread_join(peer.thread, NULL);
    printf("%s: %ld of %ld, errno %d, %ld arrived\n", name, result, size, code, peer.moved);
    if (result == size)
        close(ends[1]);
    close(ends[0]);
}

// Calls that never block, but take long.
static void copy(const char *name)
{
    long size = pick(MOST_BYTES / 4, MOST_BYTES);
    int fd = is(name, "/") ? open(name, O_RDONLY) : open_file(size);
    int other = open_file(0);
    compute();
    long result = is(name, "getrandom")       ? getrandom(data, size, 0)
                  : is(name, "file write")    ? write(fd, data, size)
                  : is(name, "file sendfile") ? sendfile(other, fd, NULL, size)
                  : is(name, "file copy")     ? copy_file_range(fd, NULL, other, NULL, size, 0)
                                              : read(fd, data, size);
    printf("%s: %ld of %ld, errno %d\n", name, result, size, errno);
    close(fd);
    close(other);
}

// What a wait that times out needs.
struct props {
    long ms;
    struct timespec span;
    int pair[2], terminal[2], listener, epoll, timer, semaphore;
    aio_context_t aio;
};

static long wait_for_nothing(const char *name, struct props *p)
{
    struct epoll_event event;
    struct io_event done;
    sigset_t none;
    sigemptyset(&none);
    struct pollfd input = { p->pair[0], POLLIN, 0 };
    long word = 0;
    if (is(name, "timerfd"))
        timerfd_settime(p->timer, 0, &(struct itimerspec){ .it_value = p->span }, NULL);
    return is(name, "epoll_wait")     ? epoll_wait(p->epoll, &event, 1, (int)p->ms)
           : is(name, "epoll_pwait")  ? epoll_pwait(p->epoll, &event, 1, (int)p->ms, &none)
           : is(name, "poll")         ? poll(&input, 1, (int)p->ms)
           : is(name, "ppoll")        ? ppoll(&input, 1, &p->span, NULL)
           : is(name, "select")       ? pselect(0, NULL, NULL, NULL, &p->span, NULL)
           : is(name, "recv")         ? recv(p->pair[0], data, 1, 0)
           : is(name, "accept")       ? accept(p->listener, NULL, NULL)
           : is(name, "terminal")     ? read(p->terminal[1], data, 1)
           : is(name, "futex")        ? syscall(SYS_futex, &word, FUTEX_WAIT, 0, &p->span)
           : is(name, "sigtimedwait") ? sigtimedwait(&none, NULL, &p->span)
           : is(name, "semtimedop")
               ? semtimedop(p->semaphore, &(struct sembuf){ 0, -1, 0 }, 1, &p->span)
           : is(name, "io_getevents") ? syscall(SYS_io_getevents, p->aio, 1, 1, &done, &p->span)
           : is(name, "timerfd")      ? read(p->timer, &word, sizeof(word))
                                      : nanosleep(&p->span, NULL);
}

static void time_out(const char *name)
{
    static aio_context_t aio;
    if (!aio)
        syscall(SYS_io_setup, 1, &aio);
    struct props p = { .ms = is(name, "terminal") ? 100 : pick(8, 20), .aio = aio };
    p.span.tv_nsec = p.ms * MS;
    struct timeval limit = { 0, p.ms * 1000 };
    socketpair(AF_UNIX, SOCK_STREAM, 0, p.pair);
    open_terminal(p.terminal, 0, 1);
    p.listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(p.listener, &(struct sockaddr){ AF_UNIX }, sizeof(sa_family_t)) ||
        listen(p.listener, 1))
        exit(2);
    setsockopt(p.pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(p.listener, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    p.epoll = epoll_create1(0);
    p.timer = timerfd_create(CLOCK_MONOTONIC, 0);
    p.semaphore = is(name, "semtimedop") ? semget(IPC_PRIVATE, 1, 0600) : -1;

    compute();
    long before = sleeps();
    long result = wait_for_nothing(name, &p);
    int code = errno;
    long woken = sleeps() - before - 1;
    long took_ms = (now_ns(CLOCK_MONOTONIC) - call_start_ns) / MS;
    // Sockets and terminals count in the kernel's ticks.
    const char *verdict = took_ms < p.ms / 2 ? "early" : took_ms > LATE_MS ? "late" : "on time";
    printf("%s for %ld ms: %ld, errno %d, %s, woken %ld times before\n", name, p.ms, result, code,
           verdict, woken > 0 ? woken : 0);
    int fds[] = {
        p.pair[0], p.pair[1], p.terminal[0], p.terminal[1], p.listener, p.epoll, p.timer
    };
    for (size_t i = 0; i < sizeof(fds) / sizeof(*fds); i++)
        close(fds[i]);
    semctl(p.semaphore, 0, IPC_RMID);
}

static volatile sig_atomic_t handled;

static void count_signal(int number)
{
    handled++;
}

// A signal that has a handler must still arrive, once, and interrupt.
static void interrupt(const char *name)
{
    sigset_t wanted, before;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGRTMIN);
    pthread_sigmask(SIG_BLOCK, &wanted, &before);
    sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = count_signal }, NULL);
    struct sigevent event = { .sigev_signo = SIGRTMIN, .sigev_notify = SIGEV_THREAD_ID };
    event._sigev_un._tid = caller;
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    int epoll = epoll_create1(0);
    handled = 0;
    compute();
    timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = pick(1, 5) * MS }, NULL);
    long result = is(name, "sigsuspend")
                      ? sigsuspend(&before)
                      : epoll_pwait(epoll, &(struct epoll_event){ 0 }, 1, -1, &before);
    printf("%s: %ld, errno %d, handled %d\n", name, result, errno, handled);
    timer_delete(timer);
    close(epoll);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void await_child(const char *name)
{
    int wanted = (int)pick(0, 100), status = 0;
    pid_t child = fork();
    if (!child) {
        usleep(3000);
        _exit(wanted);
    }
    compute();
    bool is_it = waitpid(child, &status, WUNTRACED) == child;
    printf("%s: %d, errno %d, status %d of %d\n", name, is_it, errno, status >> 8, wanted);
}

static const struct call {
    void (*make)(const char *name);
    const char *name;
} calls[] = {
    { transfer, "pipe write" },     { transfer, "pipe writev" },
    { transfer, "unix write" },     { transfer, "unix sendmsg" },
    { transfer, "unix recv" },      { transfer, "unix sendfile" },
    { transfer, "tcp write" },      { transfer, "tcp recv" },
    { transfer, "terminal write" }, { copy, "/dev/zero" },
    { copy, "/dev/urandom" },       { copy, "getrandom" },
    { copy, "file read" },          { copy, "file write" },
    { copy, "file sendfile" },      { copy, "file copy" },
    { time_out, "epoll_wait" },     { time_out, "epoll_pwait" },
    { time_out, "poll" },           { time_out, "ppoll" },
    { time_out, "select" },         { time_out, "recv" },
    { time_out, "accept" },         { time_out, "terminal read" },
    { time_out, "futex" },          { time_out, "sigtimedwait" },
    { time_out, "semtimedop" },     { time_out, "io_getevents" },
    { time_out, "timerfd" },        { time_out, "nanosleep" },
    { interrupt, "sigsuspend" },    { interrupt, "interrupted epoll_pwait" },
    { await_child, "waitpid" },
};

enum { CALL_COUNT = sizeof(calls) / sizeof(*calls) };

static void make_round(long seed)
{
    struct call order[CALL_COUNT];
    chance = seed;
    for (long i = 0; i < CALL_COUNT; i++) {
        long other = pick(0, i);
        order[i] = calls[i];
        struct call swapped = order[other];
        order[other] = order[i];
        order[i] = swapped;
    }
    for (long i = 0; i < CALL_COUNT; i++)
        order[i].make(order[i].name);
    puts("");
    fflush(stdout);
}

void make_calls(int seed, int rounds);

void make_calls(int seed, int rounds)
{
    alarm(LIFE_S);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // For machines with Yama.
    signal(SIGPIPE, SIG_IGN);
    caller = gettid();
    pthread_t thread;
    pthread_create(&thread, NULL, rain, NULL);
    for (int i = 0; rounds ? i < rounds : !poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 0); i++)
        make_round(seed);
}

int main(int argc, char **argv)
{
    make_calls(atoi(argv[1]), atoi(argv[2]));
}
