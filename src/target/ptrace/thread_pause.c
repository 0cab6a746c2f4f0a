#include "target/ptrace/thread_pause.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

bool thread_pause_ask(struct thread_pause *pause, u32 tid)
{
    if (ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, NULL) < 0 ||
        ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL) < 0)
        return false;
    *pause = (struct thread_pause){ .state = PAUSE_ASKED, .tid = tid };
    return true;
}

void thread_pause_poll(struct thread_pause *pause)
{
    if (pause->state != PAUSE_ASKED)
        return;
    // Left unreaped, a signal that the thread has stopped for is delivered even if we are killed.
    siginfo_t event = { 0 };
    int failed = waitid(P_PID, pause->tid, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL);
    if (!failed && !event.si_pid)
        return;
    if (failed || event.si_code != CLD_TRAPPED ||
        !thread_registers_read(pause->tid, &pause->registers)) {
        pause->state = PAUSE_NONE;
        return;
    }
    pause->state = PAUSE_STOPPED;
    if (event.si_status >> 8 != PTRACE_EVENT_STOP)
        pause->signal = event.si_status;
    else if ((event.si_status & 0xff) == SIGTRAP) // Otherwise job control has stopped it.
        ptrace_thread_restart_call(pause->tid, &pause->registers);
}

void thread_pause_end(struct thread_pause *pause)
{
    thread_pause_poll(pause);
    if (pause->state == PAUSE_STOPPED)
        ptrace(PTRACE_DETACH, (pid_t)pause->tid, NULL, (long)pause->signal);
    pause->state = PAUSE_NONE;
}
