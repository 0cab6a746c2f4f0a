#include "agent/settings.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { DEFAULT_RATE_HZ = 19, LEAST_DISK_BYTES = 64 << 10, CONFIG_MAX_SIZE = 1 << 20 };

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (3600 * NS_PER_S)

enum setting_flag {
    SWITCH = 1,  // Takes no value on the command line, and yes or no in the file.
    REPEATS = 2, // Adds to a list.
    TARGET = 4,  // One on the command line replaces the file's.
    NOT_IN_FILE = 8,
};

struct setting {
    const char *name;
    char letter;
    u32 flags;
    // NULL for one of record's options. `name` is as the user would write it.
    struct error *(*apply)(struct agent_settings *settings, const char *name, const char *value);
};

static void print_help(void)
{
    fputs(
        "usage: stackline agent [OPTIONS] [-p PID | --cgroup DIR | [--] COMMAND...]\n\n"
        "Profiles all the time: the whole system, unless a target is named. Each interval is kept\n"
        "in a folder, sent to a server, or both.\n\n"
        "      --dir DIR          keep the history there, for report, view, export and diff\n"
        "      --max-disk SIZE    for the history and all that waits to be sent (default 1G)\n"
        "      --interval TIME    the length of each recording (default 10s)\n"
        "      --otlp URL         send to an OpenTelemetry Collector, over HTTP\n"
        "      --pyroscope URL    send to Pyroscope\n"
        "      --datadog URL      send to Datadog's agent or intake\n"
        "      --label KEY=VALUE  put it on all that is sent; may be repeated\n"
        "      --flush-timeout TIME\n"
        "                         how long to go on sending at the end (default 10s)\n"
        "      --metrics-port PORT\n"
        "                         serve /health and /metrics on 127.0.0.1; 0 picks a port\n"
        "      --config FILE      read settings from it, as lines like \"max-disk = 2G\"\n"
        "      --check            only check the settings\n"
        "  -q, --quiet            log only warnings and errors\n\n"
        "  -p, --pid PID          only that process and its descendants, until it ends\n"
        "  -a, --all              the whole system (default)\n"
        "      --cgroup DIR       the processes of one cgroup and those below it\n"
        "  -r, --rate HZ          samples for each second on a CPU (default 19)\n"
        "  -d, --duration TIME    stop after that long; a COMMAND then gets SIGTERM\n"
        "  -i, --idle             also record time off the CPU, with stacks\n"
        "  -g, --gil              keep only samples of threads that hold the GIL\n"
        "      --engine ENGINE    auto (default), bpf, perf or ptrace\n"
        "      --pause            without perf events, stop threads to get their native frames;\n"
        "                         that can cut a system call short\n"
        "      --nonblocking      never stop a thread (default)\n"
        "      --user NAME        run COMMAND as that user\n"
        "      --symbol-dir DIR   also look for debug files there; may be repeated\n\n"
        "Examples:\n"
        "  stackline agent --dir /var/lib/stackline\n"
        "  stackline report /var/lib/stackline --from 03:10 --to 03:15\n",
        stdout);
}

static struct error *set_interval(struct agent_settings *settings, const char *name,
                                  const char *value)
{
    u64 *interval_ns = &settings->interval_ns;
    struct error *err = cli_parse_time(name, value, interval_ns);
    if (!err && (*interval_ns < SHORTEST_INTERVAL_NS || *interval_ns > LONGEST_INTERVAL_NS))
        return error_new("%s must be from 100ms to 1h, not \"%s\"", name, value);
    return err;
}

static struct error *set_flush_timeout(struct agent_settings *settings, const char *name,
                                       const char *value)
{
    return cli_parse_time(name, value, &settings->flush_timeout_ns);
}

static struct error *set_dir(struct agent_settings *settings, const char *name, const char *value)
{
    settings->dir = value;
    return *value ? NULL : error_new("%s needs the path of a folder", name);
}

static struct error *set_max_disk(struct agent_settings *settings, const char *name,
                                  const char *value)
{
    struct error *err = cli_parse_size(name, value, &settings->max_disk_bytes);
    if (!err && settings->max_disk_bytes < LEAST_DISK_BYTES)
        return error_new("%s must be at least 64K, not \"%s\"", name, value);
    return err;
}

static struct error *set_url(struct agent_settings *settings, const char *name, const char *value)
{
    for (u32 kind = 0; kind < BACKEND_COUNT; kind++) {
        if (text_ends_with(name, backend_name(kind)))
            settings->urls[kind] = value;
    }
    struct error *err = delivery_check_url(value);
    return err ? error_wrap(err, "%s", name) : NULL;
}

static struct error *add_label(struct agent_settings *settings, const char *name, const char *value)
{
    size_t key_size = strcspn(value, "= \t");
    if (!key_size || value[key_size] != '=')
        return error_new("%s takes KEY=VALUE, with no blank in the key, not \"%s\"", name, value);
    vector_push(&settings->labels, value);
    return NULL;
}

static struct error *set_metrics_port(struct agent_settings *settings, const char *name,
                                      const char *value)
{
    settings->has_metrics = true;
    return cli_parse_uint(name, value, 0, UINT16_MAX, &settings->metrics_port);
}

static struct error *set_check(struct agent_settings *settings, const char *name, const char *value)
{
    settings->only_checks = true;
    return NULL;
}

static const struct setting table[] = {
    { "config", 0, NOT_IN_FILE, NULL },
    { "check", 0, SWITCH | NOT_IN_FILE, set_check },
    { "dir", 0, 0, set_dir },
    { "max-disk", 0, 0, set_max_disk },
    { "interval", 0, 0, set_interval },
    { "otlp", 0, 0, set_url },
    { "pyroscope", 0, 0, set_url },
    { "datadog", 0, 0, set_url },
    { "label", 0, REPEATS, add_label },
    { "flush-timeout", 0, 0, set_flush_timeout },
    { "metrics-port", 0, 0, set_metrics_port },
    { "quiet", 'q', SWITCH, NULL },
    { "pid", 'p', TARGET, NULL },
    { "all", 'a', SWITCH | TARGET, NULL },
    { "cgroup", 0, TARGET, NULL },
    { "rate", 'r', 0, NULL },
    { "duration", 'd', 0, NULL },
    { "idle", 'i', SWITCH, NULL },
    { "gil", 'g', SWITCH, NULL },
    { "engine", 0, 0, NULL },
    { "pause", 0, SWITCH, NULL },
    { "nonblocking", 0, SWITCH, NULL },
    { "user", 0, 0, NULL },
    { "symbol-dir", 0, REPEATS, NULL },
};

static const struct setting *const config_setting = &table[0];

struct agent_settings agent_settings_new(void)
{
    return (struct agent_settings){
        .record.recorder.rate_hz = DEFAULT_RATE_HZ,
        .interval_ns = 10 * NS_PER_S,
        .max_disk_bytes = 1 << 30,
        .flush_timeout_ns = 10 * NS_PER_S,
    };
}

void agent_settings_free(struct agent_settings *settings)
{
    record_options_free(&settings->record);
    vector_free(&settings->labels);
    config_entries_free(&settings->config);
}

static struct error *apply(struct agent_settings *settings, const struct setting *setting,
                           const char *prefix, const char *value)
{
    if (!setting->apply)
        return record_options_set(&settings->record, setting->name, value);
    scoped(memory_free) char *name = text_format("%s%s", prefix, setting->name);
    return setting->apply(settings, name, value);
}

// Whether at most two letters are changed, added or left out.
static bool is_near(const char *a, const char *b, u32 edits)
{
    for (; *a && *a == *b; a++)
        b++;
    if (!*a && !*b)
        return true;
    return edits < 2 &&
           ((*a && is_near(a + 1, b, edits + 1)) || (*b && is_near(a, b + 1, edits + 1)) ||
            (*a && *b && is_near(a + 1, b + 1, edits + 1)));
}

static struct error *find_setting(const char *name, const struct setting **out)
{
    const struct setting *near = NULL;
    for (const struct setting *row = table; row < table + array_count(table); row++) {
        *out = row;
        if (text_equal(row->name, name))
            return row->flags & NOT_IN_FILE ? error_new("%s is only for the command line", name)
                                            : NULL;
        if (!near && !(row->flags & NOT_IN_FILE) && is_near(name, row->name, 0))
            near = row;
    }
    struct error *err = error_new("unknown setting \"%s\"", name);
    return near ? error_hint(err, "Did you mean \"%s\"?", near->name)
                : error_hint(err,
                             "The settings are the long options of \"stackline agent --help\".");
}

static struct error *apply_entry(struct agent_settings *settings, const struct config_entry *entry,
                                 u32 *lines)
{
    static const char *const answers[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

    const struct setting *setting;
    struct error *err = find_setting(entry->name, &setting);
    if (err)
        return err;
    u32 *line = &lines[setting - table];
    if (*line && !(setting->flags & REPEATS))
        return error_new("%s was already set on line %u", entry->name, *line);
    *line = entry->line;
    if (!(setting->flags & SWITCH))
        return apply(settings, setting, "", entry->value);
    for (size_t i = 0; i < array_count(answers); i++) {
        if (strcasecmp(entry->value, answers[i]) == 0)
            return i % 2 ? apply(settings, setting, "", NULL) : NULL;
    }
    return error_new("%s takes yes or no, not \"%s\"", entry->name, entry->value);
}

struct error *agent_settings_read(struct agent_settings *settings, struct bytes text,
                                  const char *file_name)
{
    struct error *syntax = config_parse(text, file_name, &settings->config);
    u32 lines[array_count(table)] = { 0 };
    for (size_t i = 0; i < settings->config.count; i++) {
        const struct config_entry *entry = &settings->config.items[i];
        struct error *err = apply_entry(settings, entry, lines);
        if (!err && settings->record.target_count > 1)
            err = error_new("only one of pid, cgroup and all may be set");
        if (err) {
            error_free(syntax); // That is on a later line.
            return error_wrap(err, "%s:%u", file_name, entry->line);
        }
    }
    return syntax;
}

static struct error *read_file(struct agent_settings *settings, const char *path)
{
    scoped(buffer_free) struct buffer text = { 0 };
    FILE *file = fopen(path, "re"); // It may be a pipe.
    bool is_read = file && file_read_fd(fileno(file), CONFIG_MAX_SIZE + 1, &text);
    struct error *err = is_read ? NULL : error_from_errno("cannot read %s", path);
    if (file)
        fclose(file);
    if (!err && text.count > CONFIG_MAX_SIZE)
        return error_new("%s is too large for a config file", path);
    return err ? err : agent_settings_read(settings, buffer_bytes(&text), path);
}

// The command line's options wait until the file has been read.
struct given_options {
    const char *config_path;
    bool has_target;
    vector(struct given_option {
        const struct setting *setting;
        const char *value;
    }) list;
};

static int code_of(const struct setting *setting)
{
    return setting->letter ? setting->letter : OPTION_OWN + (int)(setting - table);
}

static struct error *on_option(void *context, int code, const char *value)
{
    struct given_options *given = context;
    const struct setting *setting = table;
    while (code_of(setting) != code)
        setting++;
    given->has_target |= setting->flags & TARGET;
    if (setting != config_setting)
        vector_push(&given->list, (struct given_option){ setting, value });
    else if (given->config_path)
        return error_new("name only one --config");
    else
        given->config_path = value;
    return NULL;
}

static struct error *settle(struct agent_settings *settings, const struct given_options *given,
                            const struct command_line *line)
{
    struct record_options *record = &settings->record;
    struct error *err = given->config_path ? read_file(settings, given->config_path) : NULL;
    if (given->has_target || line->operand_count) {
        record->target_count = 0;
        record->recorder.target = (struct target){ 0 };
    }
    for (size_t i = 0; !err && i < given->list.count; i++)
        err = apply(settings, given->list.items[i].setting, "--", given->list.items[i].value);
    if (!err && !record->target_count && !line->operand_count)
        err = record_options_set(record, "all", NULL);
    if (!err)
        err = record_options_complete(record, line);
    struct delivery_settings delivery = agent_settings_delivery(settings);
    if (!err && !settings->dir && !delivery_is_configured(&delivery))
        return error_new("say where the profiles go: --dir, --otlp, --pyroscope or --datadog");
    return err;
}

bool agent_settings_parse(struct agent_settings *settings, int argc, char **argv, int *status)
{
    struct option options[array_count(table) + 1] = { 0 };
    for (size_t i = 0; i < array_count(table); i++)
        options[i] = (struct option){ table[i].name,
                                      table[i].flags & SWITCH ? no_argument : required_argument,
                                      NULL, code_of(&table[i]) };
    struct given_options given = { 0 };
    struct command_line line = { "agent",   print_help, options,
                                 on_option, &given,     .stop_at_operand = true };
    bool goes_on = cli_parse(&line, argc, argv, status);
    if (goes_on)
        *status = cli_fail_usage(line.command, settle(settings, &given, &line));
    vector_free(&given.list);
    return goes_on && *status == STATUS_OK;
}

struct delivery_settings agent_settings_delivery(const struct agent_settings *settings)
{
    struct delivery_settings delivery = {
        .labels = settings->labels.items,
        .label_count = settings->labels.count,
        .fallback_service =
            settings->record.command ? text_base_name(*settings->record.command) : NULL,
        .max_disk_bytes = settings->max_disk_bytes,
    };
    memcpy(delivery.urls, settings->urls, sizeof(delivery.urls));
    return delivery;
}
