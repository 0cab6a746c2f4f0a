#include "base/fd_listener.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/scope.h"

enum { MAX_CALLERS = 256 };

#define CALLER_PATIENCE_NS (5 * NS_PER_S)

static bool watch(const struct fd_listener *listener, int fd)
{
    struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
    return epoll_ctl(listener->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) == 0;
}

bool fd_listener_open(struct fd_listener *listener, const char *name, int epoll_fd)
{
    *listener = (struct fd_listener){
        .fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
        .epoll_fd = epoll_fd,
    };
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    size_t name_size = strnlen(name, sizeof(address.sun_path) - 1);
    memcpy(address.sun_path + 1, name, name_size);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name_size);
    if (listener->fd >= 0 && bind(listener->fd, (struct sockaddr *)&address, size) == 0 &&
        listen(listener->fd, SOMAXCONN) == 0 && watch(listener, listener->fd))
        return true;
    fd_close(&listener->fd);
    return false;
}

void fd_listener_close(struct fd_listener *listener)
{
    fd_close(&listener->fd);
    for (size_t i = 0; i < listener->callers.count; i++)
        close(listener->callers.items[i].fd);
    vector_free(&listener->callers);
}

// False if nothing has come yet. Otherwise out->size is 0 unless it was an offer.
static bool receive(int channel, struct fd_offer *out)
{
    // With room for one descriptor only, the kernel closes any others.
    union {
        struct cmsghdr head;
        char space[CMSG_SPACE(sizeof(int))];
    } control = { .space = { 0 } };
    struct iovec data = { out->message, sizeof(out->message) };
    struct msghdr message = { .msg_iov = &data,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof(int)) };
    *out = (struct fd_offer){ .fd = -1 };
    ssize_t received = recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (received < 0)
        return errno != EAGAIN;
    out->size = (size_t)received;
    struct ucred peer = { 0 };
    socklen_t size = sizeof(peer);
    getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    out->pid = (u32)peer.pid;
    if (control.head.cmsg_len == CMSG_LEN(sizeof(int)) && control.head.cmsg_type == SCM_RIGHTS)
        memcpy(&out->fd, CMSG_DATA(&control.head), sizeof(int));
    return true;
}

// An accept makes a socket before it looks, which at every drain would be a fifth of our time.
static bool has_caller(int listener_fd)
{
    return poll(&(struct pollfd){ .fd = listener_fd, .events = POLLIN }, 1, 0) > 0;
}

bool fd_listener_next(struct fd_listener *listener, u64 now_ns, struct fd_offer *out)
{
    while (listener->callers.count < MAX_CALLERS && has_caller(listener->fd)) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            break;
        watch(listener, fd);
        vector_push(&listener->callers, (struct fd_caller){ fd, now_ns });
    }
    for (size_t i = listener->callers.count; i--;) {
        struct fd_caller *caller = &listener->callers.items[i];
        if (!receive(caller->fd, out) && now_ns < caller->since_ns + CALLER_PATIENCE_NS)
            continue;
        close(caller->fd);
        *caller = listener->callers.items[--listener->callers.count];
        if (out->size || out->fd >= 0)
            return true;
    }
    return false;
}
