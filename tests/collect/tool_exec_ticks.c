// Records ticks around the end of an exec, a millisecond apart.
// usage: tool_exec_ticks OUTPUT TICK...
//
// A tick has a letter for its saved registers: 'o' for the old program's and 'n' for the new one's.
// With 'k' it is in the kernel. With 'c' it comes as a copy of the stack, and not as a walk.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/collector_events.h"
#include "collect/collector_samples.h"
#include "collect/collector_tables.h"

enum { PID = 1 << 22 }; // Above any that the kernel gives.
enum { OLD_CODE = 0x10000, NEW_CODE = 0x20000, CODE_BYTES = 0x1000 };

static bool name_kernel_address(void *context, u64 address, struct kernel_symbol *out)
{
    *out = (struct kernel_symbol){ .name = "load_elf_binary", .module = "" };
    return true;
}

static void start_program(struct collector *collector, u64 time_ns, u64 code)
{
    collector_exec(collector, time_ns, PID, "program");
    struct mapping_event mapping = {
        .time_ns = time_ns,
        .pid = PID,
        .tid = PID,
        .start = code,
        .size = CODE_BYTES,
        .path = "//anon",
    };
    collector_mapping(collector, &mapping);
}

static void tick(struct collector *collector, u64 time_ns, const char *letters)
{
    static const u64 kernel_address = 0xffffffff81000000;
    u64 pc = strchr(letters, 'o') ? OLD_CODE : NEW_CODE;
    bool is_copy = strchr(letters, 'c');
    struct copied_memory nothing = copied_memory_new();
    struct raw_sample sample = {
        .time_ns = time_ns,
        .pid = PID,
        .tid = PID,
        .kernel = &kernel_address,
        .kernel_count = strchr(letters, 'k') != NULL,
        .native = &(struct native_frame){ .address = pc },
        .native_count = !is_copy,
        .native_status = is_copy ? NATIVE_MORE : NATIVE_ROOT,
        .resume = &(struct native_walk){ .registers.pc = pc, .interrupted = 1 },
        .memory = &nothing.memory,
    };
    collector_sample(collector, &sample);
    copied_memory_free(&nothing);
}

int main(int argc, char **argv)
{
    int fd = argc > 2 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return 2;
    u64 time_ns = clock_now_ns();
    struct session session = { .engine = "synthetic", .rate_hz = 1000, .cpu_count = 1 };
    struct writer *writer = writer_new(fd, argv[1], &session);
    struct collector *collector =
        collector_new(writer, &(struct collector_options){ .start_ns = time_ns });

    collector_lock(collector);
    collector_name_kernel_with(collector, (struct kernel_namer){ name_kernel_address, NULL });
    start_program(collector, time_ns += NS_PER_MS, OLD_CODE);
    start_program(collector, time_ns += NS_PER_MS, NEW_CODE);
    for (int i = 2; i < argc; i++)
        tick(collector, time_ns += NS_PER_MS, argv[i]);
    struct error *err = collector_flush(collector, true);
    collector_unlock(collector);
    collector_free(collector);
    writer_free(writer);
    return err != NULL;
}
