// An abstract socket on which programs hand us a descriptor, with a short message. A file in a
// socket outlives its program, so not even the shortest is missed. Anyone may call.
#pragma once

#include "base/vector.h"

enum { FD_OFFER_MESSAGE_LIMIT = 64 };

struct fd_offer {
    u32 pid; // As the kernel vouches for it.
    int fd;  // -1 if none came.
    u8 message[FD_OFFER_MESSAGE_LIMIT];
    size_t size;
};

struct fd_caller {
    int fd;
    u64 since_ns;
};

struct fd_listener {
    int fd, epoll_fd;
    vector(struct fd_caller) callers; // Connected, and yet to send.
};

// A caller makes `epoll_fd` ready, with a `data` of 0. After a failure, which sets errno, there are
// no offers.
bool fd_listener_open(struct fd_listener *listener, const char *name, int epoll_fd);
void fd_listener_close(struct fd_listener *listener);

// False when there are no more for now. The caller closes the descriptor, which may be of anything.
bool fd_listener_next(struct fd_listener *listener, u64 now_ns, struct fd_offer *out);
