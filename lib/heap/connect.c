// Makes the channel, and hands it to the recorder. No descriptor stays open.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "heap/channel.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

// Each of these returns a descriptor, or -errno.

static long connect_to_recorder(void)
{
    struct sockaddr_un name = { AF_UNIX, "\0" HEAP_SOCKET_PREFIX };
    char *end = name.sun_path + sizeof(HEAP_SOCKET_PREFIX);
    for (int shift = 60; shift >= 0; shift -= 4)
        *end++ = "0123456789abcdef"[heap_library.settings.address >> shift & 15];

    long fd = raw_call(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return fd;
    struct ucred peer = { 0 };
    socklen_t peer_size = sizeof(peer);
    long result = raw_call(connect, fd, &name, end - (char *)&name);
    if (result == 0)
        result = raw_call(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size);
    // Once the recorder has gone, anyone can listen there.
    if (result == 0 && peer.uid && peer.uid != (uid_t)raw_call(geteuid, 0) &&
        peer.uid != (uid_t)raw_call(getuid, 0))
        result = -EPERM;
    if (result < 0) {
        raw_call(close, fd);
        return result;
    }
    store(heap_process.recorder_pid, (uint32_t)peer.pid);
    return fd;
}

static long make_file(void)
{
    // Beyond this limit the kernel would send a signal that kills.
    struct rlimit limit = { 0 };
    raw_call(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    if (limit.rlim_cur < sizeof(struct heap_channel))
        return -EFBIG;
    unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    long fd = raw_call(memfd_create, "stackline-heap", flags | MFD_NOEXEC_SEAL);
    if (fd == -EINVAL)
        fd = raw_call(memfd_create, "stackline-heap", flags);
    if (fd < 0)
        return fd;
    long result = raw_call(ftruncate, fd, sizeof(struct heap_channel));
    if (result == 0)
        result = raw_call(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    if (result < 0)
        raw_call(close, fd);
    return result < 0 ? result : fd;
}

// Without a file, it tells the recorder that this process cannot be sampled.
static bool send_hello(long socket_fd, int file_fd)
{
    struct heap_hello hello = {
        .version = HEAP_LAYOUT_VERSION,
        .secret = heap_library.settings.secret,
        .time_ns = heap_now_ns(),
        .pid = heap_process.pid,
        .code_start = heap_library.code_start,
        .code_end = heap_library.code_end,
    };
    union {
        struct cmsghdr head;
        char space[CMSG_SPACE(sizeof(int))];
    } control = { .space = { 0 } };
    control.head = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
    memcpy(CMSG_DATA(&control.head), &file_fd, sizeof(int));
    struct iovec data = { &hello, sizeof(hello) };
    struct msghdr message = { .msg_iov = &data,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = file_fd < 0 ? 0 : sizeof(control) };
    return raw_call(sendmsg, socket_fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(hello);
}

// Of several threads, the one whose channel is first in place sends it. The others use it at once.
static bool share(long socket_fd, struct heap_channel *old)
{
    long fd = make_file();
    size_t size = sizeof(struct heap_channel);
    long address = fd < 0 ? fd : raw_call(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    bool is_shared = address >= 0;
    if (is_shared) {
        raw_call(madvise, address, size, MADV_DONTFORK);
        raw_call(madvise, address, size, MADV_DONTDUMP);
        if (swap_if(heap_process.channel, &old, (struct heap_channel *)address))
            is_shared = send_hello(socket_fd, (int)fd);
        else
            raw_call(munmap, address, size);
    } else if (load(heap_process.channel) == old) {
        send_hello(socket_fd, -1);
    }
    if (fd >= 0)
        raw_call(close, fd);
    return is_shared || (address < 0 && load(heap_process.channel) != old);
}

bool heap_channel_open(void)
{
    struct heap_channel *channel = load(heap_process.channel);
    if (channel) {
        if (load(channel->is_closed))
            store(heap_process.has_ended, true);
        return !load(heap_process.has_ended);
    }
    long fd = connect_to_recorder();
    if (fd == -EMFILE || fd == -ENFILE || fd == -EAGAIN) { // The next sample tries again.
        add(heap_process.unsent_samples, 1);
        return false;
    }
    bool is_open = fd >= 0 && share(fd, NULL);
    if (fd >= 0)
        raw_call(close, fd);
    if (is_open)
        add(heap_process.channel->lost_allocations,
            __atomic_exchange_n(&heap_process.unsent_samples, 0, __ATOMIC_ACQ_REL));
    else
        store(heap_process.has_ended, true);
    return is_open;
}

// A slow thread may still be using the old one, which so stays mapped, and only loses its pages.
bool heap_channel_replace(void)
{
    struct heap_channel *old = load(heap_process.channel);
    long fd = connect_to_recorder();
    bool is_open = fd >= 0 && share(fd, old);
    if (fd >= 0)
        raw_call(close, fd);
    if (!is_open)
        return false;
    if (old)
        raw_call(madvise, old, sizeof(*old), MADV_REMOVE);
    store(heap_process.silent_heartbeat, 0);
    store(heap_process.next_wait_ns, 0);
    store(heap_process.vain_waits, 0);
    store(heap_process.has_ended, false);
    return true;
}

// The letter in /proc/PID/stat, or 0.
static char read_state(uint32_t pid)
{
    char path[32] = "/proc/", text[64] = "";
    char *end = path + strlen(path);
    for (uint32_t unit = 1000000000; unit; unit /= 10) {
        if (pid >= unit)
            *end++ = (char)('0' + pid / unit % 10);
    }
    memcpy(end, "/stat", sizeof("/stat"));
    long fd = raw_call(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return 0;
    raw_call(read, fd, text, sizeof(text) - 3);
    raw_call(close, fd);
    const char *name_end = strrchr(text, ')');
    return name_end ? name_end[2] : 0;
}

enum heap_recorder_state heap_recorder_state(void)
{
    uint32_t pid = load(heap_process.recorder_pid);
    if (!pid)
        return HEAP_RECORDER_RUNS;
    if (raw_call(kill, pid, 0) == -ESRCH)
        return HEAP_RECORDER_GONE;
    char state = read_state(pid);
    if (state == 'Z')
        return HEAP_RECORDER_GONE;
    return state == 'T' ? HEAP_RECORDER_STOPPED : HEAP_RECORDER_RUNS;
}
