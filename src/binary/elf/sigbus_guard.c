#include "binary/elf/sigbus_guard.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "binary/elf/lazy_image.h"

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    size_t page_bytes = (size_t)getpagesize();
    void *page = (void *)((uintptr_t)info->si_addr & ~(page_bytes - 1));
    int code = errno;
    bool is_mended = info->si_code == BUS_ADRERR &&
                     (lazy_image_handle_fault(info->si_addr) ||
                      mmap(page, page_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    errno = code;
    if (is_mended)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void sigbus_guard_install(void)
{
    struct sigaction action = { .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO };
    sigaction(SIGBUS, &action, NULL);
}
