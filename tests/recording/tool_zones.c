// usage: tool_zones FILE COUNT
//
// Writes that many zones through the recorder's writer: frames, each of which holds 999 zones of
// 16 events with long names. Their lengths are spread evenly over the powers from 64 ns to 65 us.
// Prints the true sum of those lengths, and the CPU time that it took, in nanoseconds.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/writer.h"

enum { EVENTS = 16, ZONES_PER_FRAME = 1000, ZONES_PER_FLUSH = 5000000 };

static u64 next_random(u64 *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 24;
}

static zone_event_id add_event(struct writer *writer, const char *name)
{
    return writer_zone_event(writer,
                             (struct zone_event_row){ .subsystem = writer_string(writer, "bench"),
                                                      .name = writer_string(writer, name) });
}

int main(int argc, char **argv)
{
    int fd = argc == 3 ? open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0644) : -1;
    if (fd < 0)
        return 2;
    u64 count = strtoull(argv[2], NULL, 10), time_ns = 0, inner_ns = 0, state = 1;
    struct writer *writer = writer_new(fd, argv[1], &(struct session){ .rate_hz = 999 });
    process_id process = writer_process(writer, 0, &(struct process_row){ .pid = 1 });
    thread_id thread = writer_thread(writer, 0, &(struct thread_row){ process, .tid = 1 });
    zone_event_id frame = add_event(writer, "frame"), events[EVENTS];
    for (int i = 0; i < EVENTS; i++) {
        scoped(memory_free) char *name = text_format("step %d of a task with a name %0200d", i, i);
        events[i] = add_event(writer, name);
    }

    struct zone_writer *zones = writer_zones(writer);
    struct error *err = NULL;
    for (u64 done = 1; done <= count && !err; done++) {
        u64 random = next_random(&state), least_ns = 64ULL << random % 10;
        u64 length_ns = least_ns + (random >> 20) % least_ns;
        time_ns += 20 + (random >> 8) % 64;
        if (done % ZONES_PER_FRAME == 1) {
            zone_writer_begin(zones, thread, time_ns, frame);
        } else {
            zone_writer_begin(zones, thread, time_ns, events[(random >> 14) % EVENTS]);
            zone_writer_end(zones, thread, time_ns += length_ns);
            inner_ns += length_ns;
        }
        if (done % ZONES_PER_FRAME == 0)
            zone_writer_end(zones, thread, time_ns);
        if (done % ZONES_PER_FLUSH == 0 || done == count)
            err = writer_flush(writer, time_ns, (struct losses){ 0 }, done == count);
    }
    writer_free(writer);
    printf("%" PRIu64 " %" PRIu64 "\n", inner_ns, clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
    error_free(err);
    return err != NULL;
}
