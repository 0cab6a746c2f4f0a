#include "annotate/zones/fd_listener.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "stackline/layout.h"

enum { MAX_CALLERS = 256 };

#define CALLER_PATIENCE_NS (5 * NS_PER_S)

// Recorders in other PID namespaces may share our network's.
static void make_address(u32 pid, char address[static ZONE_ADDRESS_SIZE])
{
    struct stat space = { 0 };
    stat("/proc/self/ns/pid", &space);
    snprintf(address, ZONE_ADDRESS_SIZE, "stackline-%lx-%u", (unsigned long)space.st_ino, pid);
}

void zone_offers_advertise(u32 recorder_pid)
{
    char address[ZONE_ADDRESS_SIZE];
    make_address(recorder_pid, address);
    setenv(ZONE_ADDRESS_VARIABLE, address, 1);
}

void zone_offers_open(struct zone_offers *offers, int epoll_fd)
{
    *offers = (struct zone_offers){
        .listener_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
    };
    make_address((u32)getpid(), offers->address);
    struct sockaddr_un name;
    socklen_t size = zone_socket_address(offers->address, &name);
    struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
    if (offers->listener_fd >= 0 &&
        bind(offers->listener_fd, (struct sockaddr *)&name, size) == 0 &&
        listen(offers->listener_fd, SOMAXCONN) == 0 &&
        epoll_ctl(epoll_fd, EPOLL_CTL_ADD, offers->listener_fd, &wanted) == 0)
        return;
    fd_close(&offers->listener_fd);
    memset(offers->address, 0, sizeof(offers->address));
}

void zone_offers_close(struct zone_offers *offers)
{
    fd_close(&offers->listener_fd);
    for (size_t i = 0; i < offers->callers.count; i++)
        close(offers->callers.items[i].fd);
    vector_free(&offers->callers);
}

// False if nothing has come yet. Otherwise out->fd is -1 unless it was an offer.
static bool receive(int channel, struct zone_offer *out)
{
    // With room for one descriptor only, the kernel closes any others.
    union {
        struct cmsghdr head;
        char space[CMSG_SPACE(sizeof(int))];
    } control = { .space = { 0 } };
    char byte;
    struct iovec data = { &byte, 1 };
    struct msghdr message = { .msg_iov = &data,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = CMSG_LEN(sizeof(int)) };
    *out = (struct zone_offer){ .fd = -1 };
    if (recvmsg(channel, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return errno != EAGAIN;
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

bool zone_offers_next(struct zone_offers *offers, u64 now_ns, struct zone_offer *out)
{
    while (offers->callers.count < MAX_CALLERS && has_caller(offers->listener_fd)) {
        int fd = accept4(offers->listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            break;
        vector_push(&offers->callers, (struct zone_caller){ fd, now_ns });
    }
    for (size_t i = offers->callers.count; i--;) {
        struct zone_caller *caller = &offers->callers.items[i];
        if (!receive(caller->fd, out) && now_ns < caller->since_ns + CALLER_PATIENCE_NS)
            continue;
        close(caller->fd);
        *caller = offers->callers.items[--offers->callers.count];
        if (out->fd >= 0)
            return true;
    }
    return false;
}
