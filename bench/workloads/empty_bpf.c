// The floor: runs a command while every CPU's clock calls a BPF program that does nothing.
// usage: empty_bpf HZ COMMAND...
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
                                            { .code = BPF_JMP | BPF_EXIT } };
    static union bpf_attr load;
    load.prog_type = BPF_PROG_TYPE_PERF_EVENT;
    load.insn_cnt = 2;
    load.insns = (unsigned long)return_zero;
    load.license = (unsigned long)"Dual MIT/GPL";
    long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));

    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(clock),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000000 / atoi(argv[1]),
        .exclude_idle = 1,
    };
    for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        int event = (int)syscall(SYS_perf_event_open, &clock, -1, cpu, -1, 0);
        if (program < 0 || event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0) {
            perror("empty_bpf");
            return 1;
        }
    }
    execvp(argv[2], argv + 2); // The command inherits the events, and so they end with it.
    return 127;
}
