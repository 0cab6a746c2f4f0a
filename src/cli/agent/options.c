#include "cli/agent/options.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { DEFAULT_RATE_HZ = 19, LEAST_DISK_BYTES = 64 << 10, CONFIG_MAX_SIZE = 1 << 20 };

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (3600 * NS_PER_S)

static struct error *check_interval(void *values, const char *name, const char *text)
{
    u64 interval_ns = ((struct agent_options *)values)->agent.interval_ns;
    if (interval_ns < SHORTEST_INTERVAL_NS || interval_ns > LONGEST_INTERVAL_NS)
        return error_new("%s must be from 100ms to 1h, not \"%s\"", name, text);
    return NULL;
}

static struct error *check_dir(void *values, const char *name, const char *text)
{
    return *text ? NULL : error_new("%s needs the path of a folder", name);
}

static struct error *check_max_disk(void *values, const char *name, const char *text)
{
    if (((struct agent_options *)values)->agent.max_disk_bytes < LEAST_DISK_BYTES)
        return error_new("%s must be at least 64K, not \"%s\"", name, text);
    return NULL;
}

static struct error *check_url(void *values, const char *name, const char *text)
{
    struct error *err = delivery_check_url(text);
    return err ? error_wrap(err, "%s", name) : NULL;
}

static struct error *check_label(void *values, const char *name, const char *text)
{
    size_t key_size = strcspn(text, "= \t");
    if (!key_size || text[key_size] != '=')
        return error_new("%s takes KEY=VALUE, with no blank in the key, not \"%s\"", name, text);
    return NULL;
}

static struct error *set_config(void *values, const char *name, const char *path)
{
    struct agent_options *options = values;
    if (options->config_path)
        return error_new("name only one %s", name);
    options->config_path = path;
    return NULL;
}

#define OPTION_VALUES struct agent_options
const struct option_row agent_option_table[] = {
    { "dir", 0, "DIR", "keep the history there, for report, view, export and diff",
      SETS_FOLDER(agent.dir), .apply = check_dir },
    { "max-disk", 0, "SIZE", "for the history and all that waits to be sent (default 1G)",
      SETS_SIZE(agent.max_disk_bytes), .apply = check_max_disk },
    { "interval", 0, "TIME", "the length of each recording (default 10s)",
      SETS_TIME(agent.interval_ns), .apply = check_interval },
    { "otlp", 0, "URL", "send to an OpenTelemetry Collector, over HTTP",
      SETS_TEXT(agent.urls[BACKEND_OTLP]), .apply = check_url },
    { "pyroscope", 0, "URL", "send to Pyroscope", SETS_TEXT(agent.urls[BACKEND_PYROSCOPE]),
      .apply = check_url },
    { "datadog", 0, "URL", "send to Datadog's agent or intake",
      SETS_TEXT(agent.urls[BACKEND_DATADOG]), .apply = check_url },
    { "label", 0, "KEY=VALUE", "put it on all that is sent; may be repeated", ADDS_TO_LIST(labels),
      .apply = check_label },
    { "flush-timeout", 0, "TIME", "how long to go on sending at the end (default 10s)",
      SETS_TIME(agent.flush_timeout_ns) },
    { "metrics-port", 0, "PORT", "serve /health and /metrics on 127.0.0.1; 0 picks a port",
      SETS_UINT(agent.metrics_port, 0, UINT16_MAX), NOTES_GIVEN(agent.has_metrics) },
    { "config", 0, "FILE", "read settings from it, as lines like \"max-disk = 2G\"",
      .completes = COMPLETE_FILE, .apply = set_config, .command_line_only = true },
    { "check", 0, NULL, "only check the settings", SETS_FLAG(only_checks),
      .command_line_only = true },
    { "quiet", 'q', NULL, "log only warnings and errors", SETS_FLAG(agent.quiet) },
    { "pid", FROM_GROUP(sampling_options, record), .title = "Sampling",
      .help = "only that process and its descendants, until it ends" },
    { "all", FROM_GROUP(sampling_options, record), .help = "the whole system (default)" },
    { "cgroup", FROM_GROUP(sampling_options, record) },
    { "process", FROM_GROUP(sampling_options, record),
      .help = "only the processes whose name or command line matches" },
    { "rate", FROM_GROUP(sampling_options, record),
      .help = "samples for each second on a CPU (default 19)" },
    { FROM_GROUP(sampling_options, record) },
    { 0 },
};
#undef OPTION_VALUES

struct agent_options agent_options_new(void)
{
    return (struct agent_options){
        .record.recorder.rate_hz = DEFAULT_RATE_HZ,
        .agent.interval_ns = 10 * NS_PER_S,
        .agent.max_disk_bytes = 1 << 30,
        .agent.flush_timeout_ns = 10 * NS_PER_S,
    };
}

void agent_options_free(struct agent_options *options)
{
    record_options_free(&options->record);
    vector_free(&options->labels);
    config_entries_free(&options->config);
}

static struct error *unknown_key(const option_list *keys, const char *name)
{
    struct error *err = error_new("unknown setting \"%s\"", name);
    for (size_t i = 0; i < keys->count; i++) {
        const struct option_row *key = &keys->items[i];
        if (!key->command_line_only && option_name_is_near(name, key->name))
            return error_hint(err, "Did you mean \"%s\"?", key->name);
    }
    return error_hint(err, "The settings are the long options of \"stackline agent --help\".");
}

// `lines` has, for each key, the line that set it.
static struct error *apply_entry(struct agent_options *options, const option_list *keys,
                                 const struct config_entry *entry, u32 *lines)
{
    static const char *const answers[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

    const struct option_row *key = option_list_find(keys, entry->name);
    if (!key)
        return unknown_key(keys, entry->name);
    if (key->command_line_only)
        return error_new("%s is only for the command line", key->name);
    u32 *line = &lines[key - keys->items];
    if (*line && key->kind != OPTION_LIST)
        return error_new("%s was already set on line %u", key->name, *line);
    *line = entry->line;
    if (key->argument)
        return option_set(key, options, key->name, entry->value);
    for (size_t i = 0; i < array_count(answers); i++) {
        if (strcasecmp(entry->value, answers[i]) == 0)
            return i % 2 ? option_set(key, options, key->name, NULL) : NULL;
    }
    return error_new("%s takes yes or no, not \"%s\"", key->name, entry->value);
}

struct error *agent_options_read(struct agent_options *options, struct bytes text,
                                 const char *file_name)
{
    struct error *syntax = config_parse(text, file_name, &options->config);
    scoped(vector_release) option_list keys = option_table_flatten(agent_option_table);
    scoped(vector_release) u32_vector lines = { 0 };
    vector_resize(&lines, keys.count);
    for (size_t i = 0; i < options->config.count; i++) {
        const struct config_entry *entry = &options->config.items[i];
        struct error *err = apply_entry(options, &keys, entry, lines.items);
        if (!err && options->record.target_count > 1)
            err = error_new("only one of pid, cgroup and all may be set");
        if (err) {
            error_free(syntax); // That is on a later line.
            return error_wrap(err, "%s:%u", file_name, entry->line);
        }
    }
    return syntax;
}

static struct error *read_file(struct agent_options *options, const char *path)
{
    scoped(buffer_free) struct buffer text = { 0 };
    FILE *file = fopen(path, "re"); // It may be a pipe.
    bool is_read = file && file_read_fd(fileno(file), CONFIG_MAX_SIZE + 1, &text);
    struct error *err = is_read ? NULL : error_from_errno("cannot read %s", path);
    if (file)
        fclose(file);
    if (!err && text.count > CONFIG_MAX_SIZE)
        return error_new("%s is too large for a config file", path);
    return err ? err : agent_options_read(options, buffer_bytes(&text), path);
}

static struct error *complete(struct agent_options *options, struct operands operands)
{
    struct record_options *record = &options->record;
    if (!record->target_count && !operands.count) {
        record->target_count = 1;
        record->recorder.target.kind = TARGET_SYSTEM;
    }
    struct error *err = record_options_complete(record, operands);
    if (err)
        return err;

    struct agent_settings *agent = &options->agent;
    agent->rate_hz = record->recorder.rate_hz;
    agent->labels = options->labels.items;
    agent->label_count = options->labels.count;
    agent->fallback_service = record->command ? text_base_name(*record->command) : NULL;
    if (!agent_has_destination(agent))
        return error_new("say where the profiles go: --dir, --otlp, --pyroscope or --datadog");
    return NULL;
}

// The command line is parsed twice: alone, to find the file, and then on top of what that has set.
bool agent_options_parse(struct agent_options *options, const struct command *command, int argc,
                         char **argv, int *status)
{
    scoped(agent_options_free) struct agent_options given = agent_options_new();
    struct operands operands;
    if (!command_parse(command, argc, argv, &given, &operands, status))
        return false;
    *status = command_fail_usage(command,
                                 given.config_path ? read_file(options, given.config_path) : NULL);
    if (given.record.target_count || operands.count) {
        options->record.target_count = 0;
        options->record.recorder.target = (struct target){ 0 };
    }
    if (*status == STATUS_OK && command_parse(command, argc, argv, options, &operands, status))
        *status = command_fail_usage(command, complete(options, operands));
    return *status == STATUS_OK;
}
