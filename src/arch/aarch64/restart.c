// Starts a system call again that a stop has made fail with EINTR.
//
// The result has taken the place of the first argument, and the kernel has forgotten the call. It
// still has the argument, and shows it in /proc for as long as it takes the thread to be in a call.
// But a thread that is returning from a signal handler looks just the same. Its EINTR is the
// program's to see, and what the kernel has is then the argument of sigreturn.
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "arch/aarch64/register_sets.h"
#include "arch/system_calls.h"
#include "arch/thread.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { SIGNAL_FRAME_REACH = 16 << 10, BLOCK_BYTES = 1024, STATUS_LIMIT = 8192 };

static const char *read_proc(u32 tid, const char *name, struct buffer *out)
{
    scoped(memory_free) char *path = text_format("/proc/%u/%s", tid, name);
    file_read(path, STATUS_LIMIT, out);
    return buffer_text(out);
}

static bool read_first_argument(u32 tid, s32 number, u64 *out)
{
    s32 none = -1;
    if (!register_set_write(tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number)))
        return false;
    scoped(buffer_free) struct buffer text = { 0 };
    char *rest;
    bool is_shown = strtol(read_proc(tid, "syscall", &text), &rest, 10) == number && *rest == ' ';
    *out = strtoull(rest, NULL, 16);
    return register_set_write(tid, NT_ARM_SYSTEM_CALL, &none, sizeof(none)) && is_shown;
}

static u64 mask_of(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? strtoull(line + strlen(key), NULL, 16) : ~0ULL;
}

static bool is_about_to_run_handler(u32 tid)
{
    scoped(buffer_free) struct buffer text = { 0 };
    const char *status = read_proc(tid, "status", &text);
    u64 due = (mask_of(status, "\nSigPnd:") | mask_of(status, "\nShdPnd:")) &
              ~mask_of(status, "\nSigBlk:");
    siginfo_t stop = { 0 };
    ptrace(PTRACE_GETSIGINFO, (pid_t)tid, NULL, &stop);
    if (stop.si_signo > 0 && stop.si_signo <= 64 && stop.si_code >> 8 != PTRACE_EVENT_STOP)
        due |= 1ULL << (stop.si_signo - 1);
    return due & mask_of(status, "\nSigCgt:");
}

// A handler on the thread's own stack has left all of these registers below the stack pointer.
static bool has_left_signal_frame(u32 tid, const struct registers *registers)
{
    scoped(memory_free) u8 *stack = alloc_zeroed(SIGNAL_FRAME_REACH, 1);
    u64 start = registers->general[REGISTER_SP] - SIGNAL_FRAME_REACH;
    for (size_t at = 0; at < SIGNAL_FRAME_REACH; at += BLOCK_BYTES)
        process_vm_readv((pid_t)tid, &(struct iovec){ stack + at, BLOCK_BYTES }, 1,
                         &(struct iovec){ (void *)(start + at), BLOCK_BYTES }, 1, 0);
    return memmem(stack, SIGNAL_FRAME_REACH, registers,
                  offsetof(struct registers, pc) + sizeof(u64));
}

// For a handler on a stack of its own, which cannot be seen.
static bool may_be_argument(u32 tid, s64 number, u64 argument)
{
    if (number == SYS_rt_sigtimedwait || number == SYS_io_getevents)
        return argument >= (u64)getpagesize();
    if (number == SYS_semop || number == SYS_semtimedop)
        return argument <= INT32_MAX;
    bool is_epoll = number == SYS_epoll_pwait || number == SYSTEM_CALL_EPOLL_PWAIT2;
    const char *kind = is_epoll                               ? "anon_inode:[eventpoll]"
                       : number == SYSTEM_CALL_IO_URING_ENTER ? "anon_inode:[io_uring]"
                                                              : "socket:";
    scoped(memory_free) char *path = text_format("/proc/%u/fd/%lu", tid, argument);
    char target[32] = "";
    return readlink(path, target, sizeof(target) - 1) > 0 &&
           (text_starts_with(target, kind) || number == SYS_splice || number == SYS_sendfile);
}

bool thread_restart_system_call(u32 tid, const struct thread_registers *registers)
{
    struct user_regs_struct stored;
    u64 argument;
    if (!register_set_read(tid, NT_PRSTATUS, &stored, sizeof(stored)) ||
        is_about_to_run_handler(tid) || has_left_signal_frame(tid, &registers->registers) ||
        !read_first_argument(tid, (s32)registers->system_call, &argument) ||
        !may_be_argument(tid, registers->system_call, argument))
        return false;
    stored.regs[0] = argument;
    stored.pc -= A64_BYTES;
    return register_set_write(tid, NT_PRSTATUS, &stored, sizeof(stored));
}
