// What ended a process, before and after its parent has reaped it.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/unit.h"
#include "target/proc/oom.h"

static void check_fate(int signal_number, enum process_fate expected)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) {
        sleep(60);
        _exit(0);
    }
    int fd = process_fate_open((u32)child);
    assert_int_equal(process_fate_of((u32)child, fd), FATE_OTHER);
    kill(child, signal_number);
    siginfo_t info;
    assert_int_equal(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT), 0);
    assert_int_equal(process_fate_of((u32)child, -1), expected);

    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(process_fate_of((u32)child, -1), FATE_UNKNOWN);
    assert_int_equal(process_fate_of((u32)child, fd), fd < 0 ? FATE_UNKNOWN : expected);
    if (fd >= 0)
        close(fd);
}

static void tells_sigkill_from_other_ends(void **state)
{
    check_fate(SIGKILL, FATE_SIGKILL);
    check_fate(SIGTERM, FATE_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(tells_sigkill_from_other_ends) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
