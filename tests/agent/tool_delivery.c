// Delivers recordings as the agent does, so that a test chooses what is in them.
//
//     tool_delivery [OPTIONS] < COMMANDS
//
// Each line of input is the path of a recording to submit, "limit BYTES" or "count". That, and the
// end of the input, print the counters as a line of JSON.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "agent/delivery/delivery.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/options/command.h"
#include "export/encode/json.h"

struct options {
    struct delivery_settings settings;
    text_list labels;
    u64 flush_ns;
};

#define OPTION_VALUES struct options
static const struct option_row option_table[] = {
    { "otlp", 0, "URL", SETS_TEXT(settings.urls[BACKEND_OTLP]) },
    { "pyroscope", 0, "URL", SETS_TEXT(settings.urls[BACKEND_PYROSCOPE]) },
    { "datadog", 0, "URL", SETS_TEXT(settings.urls[BACKEND_DATADOG]) },
    { "label", 0, "KEY=VALUE", ADDS_TO_LIST(labels) },
    { "spool", 0, "DIR", SETS_TEXT(settings.spool_dir) },
    { "max-disk", 0, "SIZE", SETS_SIZE(settings.max_disk_bytes) },
    { "flush", 0, "TIME", SETS_TIME(flush_ns) },
    { 0 },
};
#undef OPTION_VALUES

static void print_counters(struct delivery_counters counters)
{
    struct output out = { 0 };
    struct json json = { .out = &out };
    json_begin_object(&json);
    json_put_uint(&json, "dropped_recordings", counters.dropped_recordings);
    json_put_uint(&json, "spool_bytes", counters.spool_bytes);
    for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++) {
        struct backend_counters own = counters.backends[kind];
        json_key(&json, backend_name(kind));
        json_begin_object(&json);
        json_put_bool(&json, "enabled", own.enabled);
        json_put_uint(&json, "sent", own.sent_samples);
        json_put_uint(&json, "dropped", own.dropped_samples);
        json_put_uint(&json, "waiting", own.waiting_samples);
        json_put_uint(&json, "failed_attempts", own.failed_attempts);
        json_end_object(&json);
    }
    json_end_object(&json);
    puts(buffer_text(&out.buffer));
    fflush(stdout);
    buffer_free(&out.buffer);
}

static void obey(struct delivery *delivery, const char *command)
{
    if (text_equal(command, "count")) {
        print_counters(delivery_count(delivery));
    } else if (text_starts_with(command, "limit ")) {
        delivery_set_max_disk(delivery, strtoull(command + strlen("limit "), NULL, 10));
    } else {
        scoped(fd_close) int fd = open(command, O_RDONLY | O_CLOEXEC);
        delivery_submit(delivery, fd);
    }
}

int main(int argc, char **argv)
{
    static const struct command agent = { .name = "agent", .options = option_table };
    struct options options = { .settings.max_disk_bytes = 1 << 30, .flush_ns = 100 * NS_PER_S };
    struct operands operands;
    int status;
    if (!command_parse(&agent, argc, argv, &options, &operands, &status))
        return status;
    options.settings.labels = options.labels.items;
    options.settings.label_count = options.labels.count;

    struct delivery *delivery = NULL;
    struct error *err = delivery_start(&options.settings, &delivery);
    vector_free(&options.labels);
    if (err)
        return cli_fail(err);
    for (char command[4096]; fgets(command, sizeof(command), stdin);)
        obey(delivery, text_trim(command));
    print_counters(delivery_finish(delivery, options.flush_ns));
    return STATUS_OK;
}
