#include "agent/status.h"

#include <dirent.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define PATIENCE_NS (60 * NS_PER_S)

bool status_write_health(const struct agent_status *status, struct buffer *out)
{
    u64 silence_ns = clock_now_ns() - status->last_interval_ns;
    bool is_stuck = silence_ns > 2 * status->interval_ns + PATIENCE_NS;
    bool is_healthy = !is_stuck && !status->history_is_failing;
    buffer_add_text(out, is_healthy ? "ok\n" : "failing\n");
    if (is_stuck)
        buffer_printf(out, "no interval has ended for %llu s\n", silence_ns / NS_PER_S);
    if (status->history_is_failing)
        buffer_add_text(out, "the last interval could not be kept in the history\n");
    for (u32 kind = 0; kind < BACKEND_COUNT; kind++) {
        const struct backend_counters *backend = &status->delivery.backends[kind];
        if (backend->failing)
            buffer_printf(out, "%s: the last attempt failed, and %lu samples wait\n",
                          backend_name(kind), backend->waiting_samples);
    }
    return is_healthy;
}

static void add_heading(struct buffer *out, const char *name, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
                  text_ends_with(name, "_total") ? "counter" : "gauge");
}

// Times are given in nanoseconds.
static void add_value(struct buffer *out, const char *name, const char *labels, u64 value)
{
    buffer_printf(out, "%s%s ", name, labels);
    if (text_ends_with(name, "_seconds") || text_ends_with(name, "_seconds_total"))
        buffer_add_decimal(out, value / NS_PER_MS, 3);
    else
        buffer_printf(out, "%lu", value);
    buffer_add_byte(out, '\n');
}

static void add_metric(struct buffer *out, const char *name, u64 value, const char *help)
{
    add_heading(out, name, help);
    add_value(out, name, "", value);
}

static u64 count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 0;
    u64 count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1;
}

static u64 resident_bytes(void)
{
    scoped(buffer_free) struct buffer text = { 0 };
    file_read("/proc/self/statm", 256, &text);
    char *second;
    strtoull(buffer_text(&text), &second, 10);
    return strtoull(second, NULL, 10) * (u64)sysconf(_SC_PAGESIZE);
}

static void add_process(const struct agent_status *status, struct buffer *out)
{
    add_metric(out, "process_cpu_seconds_total", clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
               "CPU time of the agent, without that of its program in the kernel.");
    add_metric(out, "process_resident_memory_bytes", resident_bytes(), "Resident memory.");
    add_metric(out, "process_open_fds", count_descriptors(), "Open file descriptors.");
    add_metric(out, "process_start_time_seconds", status->start_unix_ns, "When the agent started.");
}

static void add_sampling(const struct agent_status *status, struct buffer *out)
{
    scoped(memory_free) char *labels =
        text_format("{version=\"" STACKLINE_VERSION "\",engine=\"%s\"}", status->engine);
    add_heading(out, "stackline_info", "The agent's version and engine.");
    add_value(out, "stackline_info", labels, 1);
    add_metric(out, "stackline_rate_hertz", status->rate_hz, "Samples for each second on a CPU.");
    add_metric(out, "stackline_intervals_total", status->intervals, "Intervals that have ended.");
    add_metric(out, "stackline_samples_total", status->samples, "Samples in those intervals.");
    add_metric(out, "stackline_lost_samples_total", status->losses.samples,
               "Samples that were taken but not recorded.");
    add_metric(out, "stackline_lost_events_total", status->losses.events,
               "Notices of mappings, forks and exits that the kernel dropped.");
    add_metric(out, "stackline_recorded_bytes_total", status->recorded_bytes,
               "The size of all recordings so far.");
    add_metric(out, "stackline_tracked_processes", status->census.processes,
               "Processes that are being followed.");
    add_metric(out, "stackline_tracked_threads", status->census.threads, "Their threads.");
    add_metric(out, "stackline_tracked_files", status->census.files, "Their files of code.");
    add_metric(out, "stackline_bpf_process_entries", status->kernel_processes,
               "Entries in the BPF map of processes.");
}

static void add_disk(const struct agent_status *status, struct buffer *out)
{
    add_metric(out, "stackline_disk_limit_bytes", status->max_disk_bytes,
               "The limit on the history and the spool together.");
    add_metric(out, "stackline_history_bytes", status->history_bytes, "The history, on disk.");
    add_metric(out, "stackline_history_files", status->history_files, "Recordings in the history.");
    add_metric(out, "stackline_history_start_time_seconds", status->history_start_unix_ns,
               "How far back the history goes.");
    add_metric(out, "stackline_history_dropped_intervals_total", status->unkept_intervals,
               "Intervals that could not be written to the history.");
    add_metric(out, "stackline_spool_bytes", status->delivery.spool_bytes,
               "What waits to be sent, on disk.");
    add_metric(out, "stackline_delivery_dropped_intervals_total",
               status->delivery.dropped_recordings, "Intervals that never became requests.");
}

#define BACKEND_METRIC(suffix, field, help)                                          \
    {                                                                                \
        "stackline_delivery_" suffix, offsetof(struct backend_counters, field), help \
    }

static void add_backends(const struct backend_counters *backends, struct buffer *out)
{
    static const struct {
        const char *name;
        size_t offset;
        const char *help;
    } metrics[] = {
        BACKEND_METRIC("sent_requests_total", sent_requests, "Requests that were accepted."),
        BACKEND_METRIC("sent_samples_total", sent_samples, "Samples in those."),
        BACKEND_METRIC("sent_bytes_total", sent_bytes, "The size of those."),
        BACKEND_METRIC("failed_attempts_total", failed_attempts, "Attempts that failed."),
        BACKEND_METRIC("dropped_requests_total", dropped_requests, "Requests that were given up."),
        BACKEND_METRIC("dropped_samples_total", dropped_samples, "Samples that were given up."),
        BACKEND_METRIC("waiting_requests", waiting_requests, "Requests in the spool."),
        BACKEND_METRIC("waiting_samples", waiting_samples, "Samples in the spool."),
        BACKEND_METRIC("waiting_bytes", waiting_bytes, "The size of the requests in the spool."),
        BACKEND_METRIC("last_success_time_seconds", last_success_unix_ns,
                       "When a request was last accepted; 0 for never."),
    };
    for (size_t i = 0; i < array_count(metrics); i++) {
        bool has_heading = false;
        for (u32 kind = 0; kind < BACKEND_COUNT; kind++) {
            if (!backends[kind].enabled)
                continue;
            if (!has_heading)
                add_heading(out, metrics[i].name, metrics[i].help);
            has_heading = true;
            scoped(memory_free) char *labels = text_format("{backend=\"%s\"}", backend_name(kind));
            add_value(out, metrics[i].name, labels,
                      *(const u64 *)((const u8 *)&backends[kind] + metrics[i].offset));
        }
    }
}

void status_write_metrics(const struct agent_status *status, struct buffer *out)
{
    add_sampling(status, out);
    add_disk(status, out);
    add_backends(status->delivery.backends, out);
    add_process(status, out);
}
