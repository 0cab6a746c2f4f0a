// The unwind tables of a process that runs another program. The kernel's map is simulated.
#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "collect/collector_events.h"
#include "collect/collector_samples.h"
#include "engine/bpf/tables.h"
#include "support/unit.h"

enum { PID = 1 << 22 }; // Above any that the kernel gives.
enum { START_NS = 100, EXEC_NS = 200 };

static bool has_entry;
static struct kernel_process entry;

int bpf_map_update_elem(int fd, const void *key, const void *value, __u64 flags)
{
    assert_int_equal(*(const u32 *)key, PID);
    entry = *(const struct kernel_process *)value;
    has_entry = true;
    return 0;
}

int bpf_map_lookup_elem(int fd, const void *key, void *value)
{
    if (!has_entry || *(const u32 *)key != PID)
        return -ENOENT;
    *(struct kernel_process *)value = entry;
    return 0;
}

int bpf_map_delete_elem(int fd, const void *key)
{
    has_entry &= *(const u32 *)key != PID;
    return 0;
}

int bpf_map_get_next_key(int fd, const void *key, void *next_key)
{
    return -ENOENT;
}

// Publishes tables that reflect the events up to `as_of_ns`, and then learns of the exec.
static bool outlast_the_exec(u64 as_of_ns)
{
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct writer *writer = writer_new(fd, "/dev/null", &(struct session){ .engine = "synthetic" });
    struct collector *collector = collector_new(writer, &(struct collector_options){ 0 });
    struct shared_tables *shared = alloc_new(struct shared_tables);
    struct kernel_tables tables;
    collector_lock(collector);
    kernel_tables_init(&tables, shared, -1, collector);

    has_entry = false;
    collector_exec(collector, START_NS, PID, "old");
    if (as_of_ns >= EXEC_NS)
        collector_exec(collector, EXEC_NS, PID, "new");
    // A sample that the kernel could not walk makes its process due.
    struct copied_memory nothing = copied_memory_new();
    struct raw_sample sample = {
        .time_ns = as_of_ns,
        .pid = PID,
        .tid = PID,
        .native_status = NATIVE_MORE,
        .resume = &(struct native_walk){ .interrupted = 1 },
        .memory = &nothing.memory,
    };
    collector_sample(collector, &sample);
    kernel_tables_publish(&tables, as_of_ns);
    assert_true(has_entry);
    kernel_tables_note_exec(&tables, PID, EXEC_NS);

    copied_memory_free(&nothing);
    kernel_tables_free(&tables);
    collector_unlock(collector);
    collector_free(collector);
    writer_free(writer);
    free(shared);
    return has_entry;
}

static void tables_of_the_old_program_are_withdrawn(void **state)
{
    assert_false(outlast_the_exec(EXEC_NS - 1));
}

static void tables_of_the_new_program_stay(void **state)
{
    assert_true(outlast_the_exec(EXEC_NS));
    assert_true(outlast_the_exec(EXEC_NS + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_of_the_old_program_are_withdrawn),
        cmocka_unit_test(tables_of_the_new_program_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
