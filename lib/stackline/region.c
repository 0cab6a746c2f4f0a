#include "stackline/region.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "stackline/library.h"

#ifndef MFD_NOEXEC_SEAL
#define MFD_NOEXEC_SEAL 8U
#endif

enum { DEFAULT_MEGABYTES = 64, PAGES_PER_MEGABYTE = (1 << 20) / ZONE_PAGE_SIZE };

// Out of the way of programs that count on the numbers of their first descriptors.
enum { PREFERRED_FD = 100 };

#define CHECK_INTERVAL_NS 100000000ULL
#define OFFER_PATIENCE_NS 10000000000ULL

static bool is_forbidden;
static uint32_t page_count;
static char address[ZONE_ADDRESS_SIZE]; // Of the recorder to offer the file to.
static struct zone_header *header;      // Private memory until there is a file.

static struct shared_file {
    int fd;
    struct stat identity;
    struct zone_page *pages;
    bool pages_are_writable;
    void *beacon;
    uint64_t offered_ns, next_check_ns;
} file = { .fd = -1 };

static size_t pool_size(void)
{
    return (size_t)page_count * ZONE_PAGE_SIZE;
}

void zone_region_forbid(bool forbidden)
{
    is_forbidden = forbidden;
}

static uint32_t configured_megabytes(void)
{
    const char *text = secure_getenv("STACKLINE_BUFFER_MB");
    if (!text || !*text)
        return DEFAULT_MEGABYTES;
    char *end;
    unsigned long megabytes = strtoul(text, &end, 10);
    if (!*end && megabytes && megabytes <= ZONE_MAX_PAGES / PAGES_PER_MEGABYTE)
        return (uint32_t)megabytes;
    zone_complain("STACKLINE_BUFFER_MB: \"%s\" is not a number from 1 to %d", text,
                  ZONE_MAX_PAGES / PAGES_PER_MEGABYTE);
    return DEFAULT_MEGABYTES;
}

void zone_region_prepare(void)
{
    if (is_forbidden || !(header = zone_map(ZONE_HEADER_SIZE)))
        return;
    header->session = ZONE_SESSION_PENDING;
    page_count = configured_megabytes() * PAGES_PER_MEGABYTE;
    const char *name = secure_getenv(ZONE_ADDRESS_VARIABLE);
    if (name)
        memcpy(address, name, strnlen(name, sizeof(address) - 1));
}

const uint32_t *zone_region_gate(void)
{
    return header ? &header->session : NULL;
}

// The program may have closed our descriptor, and its number may be another file's by now.
static bool fd_is_ours(void)
{
    struct stat now;
    return file.fd >= 0 && fstat(file.fd, &now) == 0 && now.st_ino == file.identity.st_ino &&
           now.st_dev == file.identity.st_dev;
}

static void drop_file(void)
{
    if (file.pages)
        munmap(file.pages, pool_size());
    if (file.beacon)
        munmap(file.beacon, 1);
    if (fd_is_ours())
        close(file.fd);
    file = (struct shared_file){ .fd = -1 };
}

static int open_file(size_t size)
{
    // Beyond this limit the kernel would send a signal that kills.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < size)
        return -1;
    int first = memfd_create(ZONE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_NOEXEC_SEAL);
    if (first < 0 && errno == EINVAL)
        first = memfd_create(ZONE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (first < 0)
        return -1;
    int fd = -1;
    if (ftruncate(first, (off_t)size) == 0 &&
        fcntl(first, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        (fd = fcntl(first, F_DUPFD_CLOEXEC, PREFERRED_FD)) < 0)
        fd = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    return fd;
}

// -1 unless it is there, and root's or our own user's: anyone can listen on an abstract socket.
static int connect_to_recorder(void)
{
    int channel = *address ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0) : -1;
    if (channel < 0)
        return -1;
    struct sockaddr_un name;
    socklen_t name_size = zone_socket_address(address, &name);
    struct ucred peer;
    socklen_t peer_size = sizeof(peer);
    if (connect(channel, (struct sockaddr *)&name, name_size) == 0 &&
        getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 &&
        (peer.uid == 0 || peer.uid == geteuid()))
        return channel;
    close(channel);
    return -1;
}

static bool send_file(int channel)
{
    union {
        struct cmsghdr head;
        char space[CMSG_SPACE(sizeof(int))];
    } control = { .space = { 0 } };
    control.head.cmsg_len = CMSG_LEN(sizeof(int));
    control.head.cmsg_level = SOL_SOCKET;
    control.head.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.head), &file.fd, sizeof(int));
    char byte = 0;
    struct iovec data = { &byte, 1 };
    struct msghdr message = { .msg_iov = &data,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof(control) };
    return sendmsg(channel, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

// Puts the file in the place of the private header. Other threads read the gate meanwhile, and so
// it stays "pending", which makes them wait for the lock.
static bool map_file(void)
{
    file.fd = open_file(ZONE_HEADER_SIZE + pool_size());
    if (file.fd < 0 || fstat(file.fd, &file.identity) < 0)
        return false;
    // Without access, so that mlockall does not fill it.
    void *pages = mmap(NULL, pool_size(), PROT_NONE, MAP_SHARED, file.fd, ZONE_HEADER_SIZE);
    if (pages == MAP_FAILED)
        return false;
    file.pages = pages;
    madvise(pages, pool_size(), MADV_DONTDUMP);

    struct zone_header *fresh =
        mmap(NULL, ZONE_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);
    if (fresh == MAP_FAILED)
        return false;
    fresh->magic = ZONE_MAGIC;
    fresh->version = ZONE_LAYOUT_VERSION;
    fresh->clock = zone_uses_tsc ? ZONE_CLOCK_TSC : ZONE_CLOCK_MONOTONIC;
    fresh->pid = (uint32_t)getpid();
    fresh->session = ZONE_SESSION_PENDING;
    fresh->last_session = header->last_session;
    fresh->made_ticks = zone_ticks();
    if (mremap(fresh, ZONE_HEADER_SIZE, ZONE_HEADER_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, header) !=
        MAP_FAILED)
        return true;
    munmap(fresh, ZONE_HEADER_SIZE);
    return false;
}

// With a recorder that is waiting, the session begins at once, so that not even the first zone of
// the shortest program is missed.
static void share(void)
{
    if (!map_file()) {
        drop_file();
        __atomic_store_n(&header->session, 0, __ATOMIC_RELEASE);
        return;
    }
    uint32_t session = 0;
    int channel = connect_to_recorder();
    if (channel >= 0) {
        header->last_session = session = zone_session_after(header->last_session);
        header->is_offered = 1;
        memcpy(header->address, address, sizeof(address));
        file.offered_ns = zone_read_monotonic();
        if (!send_file(channel))
            header->is_offered = session = 0;
        close(channel);
    }
    uint32_t pending = ZONE_SESSION_PENDING;
    __atomic_compare_exchange_n(&header->session, &pending, session, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
    void *beacon = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.fd,
                        (off_t)ZONE_BEACON_OFFSET(file.fd));
    file.beacon = beacon == MAP_FAILED ? NULL : beacon;
}

uint32_t zone_region_session(void)
{
    uint32_t session = header ? __atomic_load_n(&header->session, __ATOMIC_ACQUIRE) : 0;
    if (session == ZONE_SESSION_PENDING) {
        zone_lock();
        if (!file.pages && header->session == ZONE_SESSION_PENDING)
            share();
        zone_unlock();
        session = __atomic_load_n(&header->session, __ATOMIC_ACQUIRE);
    }
    return session < ZONE_SESSION_NEVER ? session : 0;
}

// Most children exec or exit without a zone, so they get a file of their own only when they need
// it.
void zone_region_forked(void)
{
    if (!header)
        return;
    uint32_t last_session = header->last_session;
    if (file.pages && header->session)
        memcpy(address, header->address, sizeof(address) - 1);
    drop_file();
    if (mmap(header, ZONE_HEADER_SIZE, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        header = NULL;
        zone_events_regate();
        return;
    }
    header->last_session = last_session;
    header->session = ZONE_SESSION_PENDING;
}

// A pool that is full may have a recorder that is slow, or none. Only a live one holds the lock.
static void check_on_recorder(void)
{
    uint64_t now_ns = zone_read_monotonic();
    uint64_t due_ns = __atomic_load_n(&file.next_check_ns, __ATOMIC_ACQUIRE);
    if (now_ns < due_ns || !__atomic_compare_exchange_n(&file.next_check_ns, &due_ns, UINT64_MAX,
                                                        false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;
    bool is_awaited = __atomic_load_n(&header->is_offered, __ATOMIC_RELAXED) &&
                      now_ns < file.offered_ns + OFFER_PATIENCE_NS;
    if (!is_awaited && fd_is_ours() && zone_file_lock(file.fd, F_WRLCK)) {
        zone_pool_clear(file.fd, header, file.pages, page_count);
        zone_file_lock(file.fd, F_UNLCK);
    }
    __atomic_store_n(&file.next_check_ns, now_ns + CHECK_INTERVAL_NS, __ATOMIC_RELEASE);
}

struct zone_page *zone_region_take_page(void)
{
    if (!__atomic_load_n(&file.pages_are_writable, __ATOMIC_ACQUIRE)) {
        if (!file.pages || mprotect(file.pages, pool_size(), PROT_READ | PROT_WRITE) < 0)
            return NULL;
        __atomic_store_n(&file.pages_are_writable, true, __ATOMIC_RELEASE);
    }
    for (uint32_t i = 0; i < page_count / 64; i++) {
        uint64_t taken = __atomic_load_n(&header->taken[i], __ATOMIC_RELAXED);
        while (~taken) {
            int lowest = __builtin_ctzll(~taken);
            taken = __atomic_fetch_or(&header->taken[i], 1ULL << lowest, __ATOMIC_ACQUIRE);
            if (!(taken >> lowest & 1))
                return &file.pages[i * 64 + (uint32_t)lowest];
        }
    }
    check_on_recorder();
    return NULL;
}

void zone_region_count_lost(void)
{
    __atomic_fetch_add(&header->lost, 1, __ATOMIC_RELAXED);
}
