// Where programs hand their zone files to the recorder. A file in a socket outlives its program, so
// not even the shortest is missed.
#pragma once

#include "base/vector.h"

struct zone_offer {
    u32 pid; // As the kernel vouches for it.
    int fd;
};

struct zone_caller {
    int fd;
    u64 since_ns;
};

struct zone_offers {
    int listener_fd; // -1 if there is none; programs are then found by their mappings alone.
    char address[64];
    vector(struct zone_caller) callers; // Connected, and yet to send.
};

// Tells a command where to call. It is for the recorder's child, before its exec.
void zone_offers_advertise(u32 recorder_pid);

// A caller makes `epoll_fd` ready, with a `data` of 0.
void zone_offers_open(struct zone_offers *offers, int epoll_fd);
void zone_offers_close(struct zone_offers *offers);

// False when there are no more for now. The caller closes the descriptor, which may be of anything.
bool zone_offers_next(struct zone_offers *offers, u64 now_ns, struct zone_offer *out);
