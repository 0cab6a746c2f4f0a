#include "target/privileged_exec.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/cursor.h"
#include "base/scope.h"
#include "target/memory.h"
#include "target/procfs.h"

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80, CODE_SEGMENT_64_BIT = 0x33, VDSO_PAGES = 4 };

bool privileged_exec_was_denied(u32 pid)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/exe", pid);
    struct stat file;
    if (geteuid() == 0 || stat(path, &file) < 0)
        return false;
    return (file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
           (file.st_mode & S_ISGID && file.st_gid != getegid()) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

static u64 auxiliary_value(struct bytes vector, u64 wanted)
{
    for (struct cursor in = cursor_over(vector); !in.failed;) {
        u64 key = cursor_u64(&in);
        u64 value = cursor_u64(&in);
        if (key == wanted)
            return value;
    }
    return 0;
}

static u64 find_system_call_instruction(struct memory *memory, u64 vdso)
{
    u8 page[4096];
    for (u64 at = vdso; at < vdso + VDSO_PAGES * sizeof(page); at += sizeof(page)) {
        if (!memory_read(memory, at, page, sizeof(page)))
            break;
        const u8 *found = memmem(page, sizeof(page), "\x0f\x05", 2);
        if (found)
            return at + (u64)(found - page);
    }
    return 0;
}

// The registers can be set only once the first exec has put its result in them.
static bool finish_exec(u32 pid, struct user_regs_struct *registers)
{
    siginfo_t info = { 0 };
    return ptrace(PTRACE_SYSCALL, (pid_t)pid, NULL, NULL) == 0 &&
           waitid(P_PID, pid, &info, WEXITED | WNOWAIT | __WALL) == 0 &&
           info.si_code == CLD_TRAPPED && info.si_status == SYSTEM_CALL_STOP &&
           ptrace(PTRACE_GETREGS, (pid_t)pid, NULL, registers) == 0;
}

// The name of a script, or of a descriptor that the exec has closed, would not do a second time.
static bool names_program(u32 pid, struct memory *memory, u64 name_address)
{
    char name[4096] = { 0 };
    for (size_t i = 0; i < sizeof(name) - 1; i++) {
        if (!memory_read(memory, name_address + i, &name[i], 1) || !name[i])
            break;
    }
    char path[sizeof(name) + 32];
    struct stat named, running;
    snprintf(path, sizeof(path), "/proc/%u/%s/%s", pid, *name == '/' ? "root" : "cwd", name);
    if (stat(path, &named) < 0)
        return false;
    snprintf(path, sizeof(path), "/proc/%u/exe", pid);
    return stat(path, &running) == 0 && named.st_dev == running.st_dev &&
           named.st_ino == running.st_ino;
}

// The new stack holds all that the call needs: a count, the arguments, then the environment.
bool privileged_exec_repeat(u32 pid)
{
    scoped(buffer_free) struct buffer vector = { 0 };
    procfs_read(pid, "auxv", &vector);
    struct live_memory live = live_memory_of(pid);
    u64 name = auxiliary_value(buffer_bytes(&vector), AT_EXECFN);
    u64 instruction = find_system_call_instruction(
        &live.memory, auxiliary_value(buffer_bytes(&vector), AT_SYSINFO_EHDR));
    struct user_regs_struct registers;
    u64 count;
    if (!instruction || !names_program(pid, &live.memory, name) || !finish_exec(pid, &registers) ||
        registers.cs != CODE_SEGMENT_64_BIT ||
        !memory_read(&live.memory, registers.rsp, &count, sizeof(count)))
        return false;

    registers.rip = instruction;
    registers.rax = SYS_execve;
    registers.rdi = name;
    registers.rsi = registers.rsp + sizeof(u64);
    registers.rdx = registers.rsi + (count + 1) * sizeof(u64);
    return ptrace(PTRACE_SETREGS, (pid_t)pid, NULL, &registers) == 0;
}
