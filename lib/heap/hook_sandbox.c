// A seccomp filter may kill a process for a system call that only we would make. So sampling ends
// when the program sets one up.
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "heap/objects.h"
#include "heap/sampler.h"

static struct {
    int (*prctl)(int option, ...);
    long (*syscall)(long number, ...);
} next;

void heap_resolve_sandbox(void)
{
    next.prctl = heap_find_next("prctl", NULL);
    next.syscall = heap_find_next("syscall", NULL);
}

// Programs also probe for seccomp, with arguments that make the call fail.
static bool prctl_restricts(long option, long mode, long filter)
{
    return (int)option == PR_SET_SECCOMP && ((int)mode == SECCOMP_MODE_STRICT || filter);
}

static bool seccomp_restricts(unsigned operation, unsigned flags, long filter)
{
    return operation == SECCOMP_SET_MODE_STRICT ? !flags
                                                : operation == SECCOMP_SET_MODE_FILTER && filter;
}

HOOK(int, prctl, (int option, long a, long b, long c, long d))
{
    heap_ensure_started();
    if (prctl_restricts(option, a, b))
        heap_sampler_stop();
    return next.prctl(option, a, b, c, d);
}

// It must end in a jump, since the child of a clone returns on another stack.
HOOK(long, syscall, (long number, long a, long b, long c, long d, long e, long f))
{
    heap_ensure_started();
    if ((number == SYS_seccomp && seccomp_restricts((unsigned)a, (unsigned)b, c)) ||
        (number == SYS_prctl && prctl_restricts(a, b, c)))
        heap_sampler_stop();
    return next.syscall(number, a, b, c, d, e, f);
}

void heap_redirect_sandbox(void)
{
    const struct heap_redirect redirects[] = {
        HEAP_REDIRECT(prctl, next.prctl),
        HEAP_REDIRECT(syscall, next.syscall),
    };
    heap_redirect_exported(redirects, sizeof(redirects) / sizeof(*redirects));
}
