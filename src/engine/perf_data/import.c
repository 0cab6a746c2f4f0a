#include "engine/perf_data/import.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "annotate/markers/reader.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_events.h"
#include "collect/collector_samples.h"
#include "engine/perf_data/ordered_events.h"
#include "engine/perf_data/perf_stream.h"
#include "engine/perf_data/prescan.h"
#include "engine/perf_data/recorded_files.h"
#include "engine/perf_data/sample_stacks.h"
#include "engine/perf_event/record.h"

enum { RECORD_FIRST_OF_PERF = 64, RECORD_END_OF_ROUND = 68 };
enum { SAMPLES_PER_NAMING = 1024, RECORDS_PER_FLUSH = 1 << 16 };

#define KERNEL_PID UINT32_MAX
// perf works on a file for a while after its last sample, and its clock is not the wall's.
#define GUESSED_TIME_DOUBT_NS (600 * NS_PER_S)

struct importer {
    struct perf_data data;
    struct prescan prescan;
    struct recorded_kernel kernel;
    struct recorded_files files;
    struct sample_stacks stacks;
    struct replay replay;
    struct writer *writer;
    struct collector *collector;

    struct map last_counts; // A counter's id, and its thread or 0 -> its value.
    u64 now_ns;
    u64 records, samples;
    struct error *failure;
};

static void deliver(struct importer *importer, u16 misc, const struct perf_data_sample *sample,
                    const struct sample_type *type, u64 weight)
{
    if (type && !weight)
        return;
    if (!sample->pid) {
        writer_note(importer->writer, "samples of the idle task, pid 0, were left out");
        return;
    }
    struct raw_sample raw = {
        .time_ns = importer->now_ns,
        .type = type,
        .weight = weight,
        .pid = sample->pid,
        .tid = sample->tid > INT32_MAX ? sample->pid : sample->tid, // -1 late in a thread's exit.
        .cpu = sample->cpu,
    };
    sample_stacks_fill(&importer->stacks, &importer->data.events.items[sample->event].attr, misc,
                       sample, &raw);
    collector_sample(importer->collector, &raw);
    if (++importer->samples % SAMPLES_PER_NAMING == 0)
        collector_name(importer->collector);
}

// As in perf, what a counter has gained since it was last read goes to the stack that reads it.
static void deliver_counts(struct importer *importer, u16 misc,
                           const struct perf_data_sample *sample)
{
    struct perf_data_count count;
    for (size_t i = 0; perf_sample_count(sample, i, &count); i++) {
        const u32 *index = map_find(&importer->data.event_ids, &count.id);
        const struct event_use *event =
            index ? &importer->prescan.roles.events.items[*index] : NULL;
        if (!event || event->role != EVENT_TYPED)
            continue;
        // Each thread that inherits an event counts by itself, under the same id.
        u64 key[] = { count.id,
                      importer->data.events.items[*index].attr.inherit ? sample->tid : 0 };
        u64 *last = map_insert(&importer->last_counts, key, NULL);
        u64 gain = count.value - (count.value < *last ? 0 : *last);
        *last = count.value;
        deliver(importer, misc, sample, &event->type, gain);
    }
}

static void replay_sample(struct importer *importer, struct perf_data_record record)
{
    struct perf_data_sample sample;
    if (!perf_sample_parse(&importer->data, record, &sample) || sample.pid > INT32_MAX) {
        collector_lost(importer->collector, (struct losses){ .samples = 1 });
        return;
    }
    const struct event_use *event = &importer->prescan.roles.events.items[sample.event];
    if (event->role == EVENT_TIME) {
        if (!sample.time_ns && sample.pid)
            importer->now_ns += NS_PER_S / importer->prescan.rate_hz;
        deliver(importer, record.misc, &sample, NULL, 0);
    } else if (event->role == EVENT_TYPED && !sample.counts.size) {
        deliver(importer, record.misc, &sample, &event->type, sample.period);
    }
    deliver_counts(importer, record.misc, &sample);
}

// perf describes a process that was already running as a fork, but it has a program of its own.
static void replay_fork(struct importer *importer, struct perf_data_record record)
{
    perf_record_apply(importer->collector, record.type, record.misc, record.body, importer->now_ns);
    struct cursor in = cursor_over(record.body);
    u32 pid = cursor_u32(&in);
    cursor_u32(&in);
    if (pid && cursor_u32(&in) == pid && importer->now_ns == importer->replay.start_ns)
        collector_exec(importer->collector, importer->now_ns, pid, "");
}

static void replay_record(void *context, struct perf_data_record record, u64 time_ns)
{
    struct importer *importer = context;
    importer->now_ns = max_u64(importer->now_ns, time_ns);
    struct mapping_event mapping;
    if (record.type == PERF_RECORD_SAMPLE)
        replay_sample(importer, record);
    else if (record.type == PERF_RECORD_FORK)
        replay_fork(importer, record);
    else if (perf_record_mapping(record.type, record.misc, record.body, &mapping) &&
             mapping.pid == KERNEL_PID)
        recorded_kernel_map(&importer->kernel, &mapping);
    else if (record.type != PERF_RECORD_LOST) // The prescan has counted those.
        perf_record_apply(importer->collector, record.type, record.misc, record.body,
                          importer->now_ns);

    if (++importer->records % RECORDS_PER_FLUSH == 0 && !importer->failure) {
        collector_advance(importer->collector, importer->now_ns);
        importer->failure = collector_flush(importer->collector, false);
    }
}

static void report_losses(struct importer *importer)
{
    collector_lost(importer->collector,
                   (struct losses){ .samples = importer->prescan.lost_samples });
    if (importer->stacks.kernel_names_lost)
        writer_note(importer->writer,
                    importer->kernel.is_running_build
                        ? "some kernel frames have no names: /proc/kallsyms hides their addresses, "
                          "or their code may have moved since"
                        : "kernel frames have no names: that kernel is not the one running here");
    u64 gaps = collector_progress(importer->collector).stacks_with_gaps;
    if (!gaps)
        return;
    scoped(memory_free) char *note =
        text_format("frame pointers skip a caller, shown as [unknown frames], in %" PRIu64
                    " of %" PRIu64 " stacks; --call-graph dwarf does not need them",
                    gaps, importer->samples);
    writer_note(importer->writer, note);
}

static struct error *replay_all(struct importer *importer)
{
    struct ordered_events order = { .deliver = replay_record, .context = importer };
    scoped(perf_stream_free) struct perf_stream in = perf_stream_of(&importer->data);
    for (struct perf_data_record record; !importer->failure && perf_stream_next(&in, &record);) {
        if (record.type == RECORD_END_OF_ROUND)
            ordered_events_end_round(&order);
        else if (record.type < RECORD_FIRST_OF_PERF)
            ordered_events_add(&order, record, perf_record_time(&importer->data, record));
    }
    ordered_events_finish(&order);
    if (importer->failure || in.failure)
        return importer->failure ? take(importer->failure) : take(in.failure);

    report_losses(importer);
    collector_advance(importer->collector, importer->now_ns + NS_PER_S / importer->prescan.rate_hz);
    return collector_flush(importer->collector, true);
}

// When the last event happened, by the wall clock. perf notes that only if it was given a clock.
// Otherwise it was before the file was last written, and before what the uptime here makes of it.
static u64 end_unix_ns(const struct importer *importer, const struct stat *file)
{
    const struct perf_data *data = &importer->data;
    u64 last_ns = importer->prescan.last_ns;
    if (data->clock_unix_ns && last_ns)
        return data->clock_unix_ns + last_ns - data->clock_ns;
    u64 written_ns = timespec_to_ns(file->st_mtim);
    if (!importer->kernel.is_running_build || !last_ns)
        return written_ns;
    u64 uptime_ns = clock_now_ns();
    u64 drift_ns = NS_PER_S / 4 + uptime_ns / 2000; // NTP slews by up to 500 parts in a million.
    return min_u64(written_ns,
                   clock_read_ns(CLOCK_REALTIME) - excess_u64(uptime_ns, last_ns) + drift_ns);
}

static int open_file(void *files, const struct mapping_event *mapping, const char **problem)
{
    return recorded_files_open(files, mapping, problem);
}

static void start_collector(struct importer *importer, int out_fd, const char *out_name,
                            const struct import_options *options)
{
    const struct perf_data *data = &importer->data;
    const struct prescan *prescan = &importer->prescan;
    struct stat file = { 0 };
    fstat(data->fd, &file);
    recorded_kernel_init(&importer->kernel, data);
    importer->files.end_unix_ns = end_unix_ns(importer, &file);
    importer->files.end_ns = prescan->last_ns;
    importer->stacks = sample_stacks_new(&importer->kernel);

    // Just before the first event, which leaves this time to what perf found already running.
    importer->now_ns = max_u64(excess_u64(prescan->first_ns, 1), 1);
    struct session session = {
        .engine = "import",
        .command = *data->command ? data->command : "perf record",
        .host = data->host,
        .kernel = data->kernel,
        .rate_hz = prescan->rate_hz,
        .lacks_time = !prescan->roles.has_time,
        .cpu_count = data->cpu_count,
        .start_unix_ns =
            excess_u64(importer->files.end_unix_ns, prescan->last_ns - prescan->first_ns),
        .start_monotonic_ns = importer->now_ns,
    };
    importer->writer = writer_new(out_fd, out_name, &session);
    for (size_t i = 0; i < prescan->roles.events.count; i++) {
        if (prescan->roles.events.items[i].role == EVENT_TYPED)
            writer_sample_type(importer->writer, &prescan->roles.events.items[i].type);
    }
    for (u32 id = 1; id < interner_count(&prescan->notes); id++)
        writer_note(importer->writer, interner_text(&prescan->notes, id));

    importer->replay = (struct replay){
        .open_file = open_file,
        .context = &importer->files,
        .has_our_vdso = importer->kernel.is_running_build,
        .uid = file.st_uid,
        .root = root_of_folder(NULL, user_credentials_of_user(file.st_uid)),
        .start_ns = importer->now_ns,
        .start_unix_ns =
            excess_u64(session.start_unix_ns, data->clock_ns ? 0 : GUESSED_TIME_DOUBT_NS),
    };
    importer->files.root = importer->replay.root;
    struct collector_options collecting = {
        .start_ns = importer->now_ns,
        .keeps_code = true,
        .symbol_folders = options->symbol_folders,
        .symbol_folder_count = options->symbol_folder_count,
        .replay = &importer->replay,
    };
    importer->collector = collector_new(importer->writer, &collecting);
    marker_reader_start(importer->collector); // It only says that their files are not read.
}

static void importer_free(struct importer *importer)
{
    collector_free(importer->collector);
    if (importer->writer)
        writer_free(importer->writer);
    map_free(&importer->last_counts);
    sample_stacks_free(&importer->stacks);
    recorded_files_free(&importer->files);
    root_release(importer->replay.root);
    recorded_kernel_free(&importer->kernel);
    prescan_free(&importer->prescan);
    perf_data_close(&importer->data);
}

struct error *import_perf_data(int in_fd, int out_fd, const char *out_name,
                               const struct import_options *options)
{
    scoped(importer_free) struct importer importer = { .last_counts = map_of(u64[2], u64) };
    recorded_files_init(&importer.files, &importer.data);
    struct error *err = perf_data_open(&importer.data, in_fd);
    if (!err)
        err = prescan_run(&importer.prescan, &importer.data, &importer.files, options->event);
    if (err)
        return err;

    start_collector(&importer, out_fd, out_name, options);
    collector_lock(importer.collector);
    err = replay_all(&importer);
    collector_unlock(importer.collector);
    return err;
}
