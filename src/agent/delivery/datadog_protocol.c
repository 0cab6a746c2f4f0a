// Datadog's profile upload: to its agent, or with an API key straight to its intake.
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "agent/delivery/backend.h"
#include "agent/delivery/environment.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/encode/json.h"
#include "export/pprof.h"

enum { MAX_TAG_SIZE = 200, MAX_DECLARED_LABELS = 32 };

static const char agent_path[] = "/profiling/v1/input";
static const char intake_path[] = "/api/v2/profile";

// A key alone asks for nothing: it is there for other programs too.
static bool is_requested(void)
{
    bool has_address = environment_text("DD_TRACE_AGENT_URL") ||
                       environment_text("DD_AGENT_HOST") ||
                       environment_flag("DD_PROFILING_AGENTLESS", false);
    return environment_flag("DD_PROFILING_ENABLED", has_address);
}

static struct error *read_credentials(struct credentials *out)
{
    return credentials_read_header(out, "DD_API_KEY", "DD-API-KEY", "");
}

static const char *text_or(const char *name, const char *otherwise)
{
    const char *text = environment_text(name);
    return text ? text : otherwise;
}

static char *url_from_environment(bool agentless, const char **source)
{
    *source = "DD_SITE";
    if (agentless)
        return text_format("https://intake.profile.%s", text_or(*source, "datadoghq.com"));
    *source = "DD_TRACE_AGENT_URL";
    if (environment_text(*source))
        return text_copy(environment_text(*source));
    *source = "DD_AGENT_HOST and DD_TRACE_AGENT_PORT";
    const char *host = text_or("DD_AGENT_HOST", "localhost");
    bool is_ipv6 = *host != '[' && strchr(host, ':');
    return text_format("http://%s%s%s:%s", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
                       text_or("DD_TRACE_AGENT_PORT", "8126"));
}

// A URL of the user's is the intake's if there is a key, unless it shows itself to be an agent's.
static bool is_intake(const char *url, bool has_key)
{
    if (text_ends_with(url, intake_path))
        return true;
    return has_key && !text_starts_with(url, "unix:") && !text_ends_with(url, agent_path) &&
           !text_ends_with(url, ":8126") && !text_ends_with(url, ":8126/");
}

static struct error *read_address(struct backend *backend, const char *url)
{
    scoped(credentials_free) struct credentials credentials = { 0 };
    struct error *err = read_credentials(&credentials);
    if (err)
        return err;
    bool has_key = credentials.headers.count;
    bool agentless = environment_flag("DD_PROFILING_AGENTLESS", url && is_intake(url, has_key));
    if (agentless && !has_key)
        return error_new("the intake needs DD_API_KEY or DD_API_KEY_FILE");
    backend->anonymous = !agentless;

    const char *source = NULL;
    scoped(memory_free) char *found = url ? NULL : url_from_environment(agentless, &source);
    err = endpoint_set_url(&backend->endpoint, url ? url : found,
                           agentless ? intake_path : agent_path);
    return err && source ? error_wrap(err, "%s", source) : err;
}

// "a:1,b:2", or with spaces where there is no comma. A tag need not have a value.
static void read_tags(struct attributes *tags, const char *name)
{
    scoped(memory_free) char *list = text_copy(text_or(name, ""));
    const char *separator = strchr(list, ',') ? "," : " ";
    for (char *rest = list; rest;) {
        char *value = strsep(&rest, separator);
        char *key = text_trim(strsep(&value, ":"));
        if (*key)
            attributes_set(tags, key, value ? text_trim(value) : "");
    }
}

static void rename_label(struct attributes *labels, const char *from, const char *to)
{
    attributes_set(labels, to, attributes_get(labels, from));
    attributes_remove(labels, from);
}

static struct error *configure(struct backend *backend, const char *url,
                               const struct attributes *labels)
{
    struct attributes *tags = &backend->labels;
    rename_label(tags, "deployment.environment", "env");
    rename_label(tags, "deployment.environment.name", "env");
    rename_label(tags, "service.version", "version");
    rename_label(tags, "host.name", "host");
    read_tags(tags, "DD_TAGS");
    attributes_set(tags, "env", environment_text("DD_ENV"));
    attributes_set(tags, "version", environment_text("DD_VERSION"));
    attributes_set(tags, "host", environment_text("DD_HOSTNAME"));
    attributes_set_all(tags, labels);
    return read_address(backend, url);
}

static void encode(const struct backend *backend, const struct part *part, struct buffer *out)
{
    struct output output = { .buffer = *out };
    struct pprof_dialect dialect = { .types = PPROF_TYPES_DATADOG };
    pprof_write_with(part->profile, part->totals, dialect, &output);
    *out = output.buffer;
}

// A comma would end the tag. One that is too long is cut between two characters.
static void add_tag(struct buffer *out, const char *key, const char *value)
{
    if (out->count)
        buffer_add_byte(out, ',');
    scoped(memory_free) char *tag = text_format("%s%s%s", key, *value ? ":" : "", value);
    size_t size = min_u64(strlen(tag), MAX_TAG_SIZE);
    while (size && (tag[size] & 0xc0) == 0x80)
        size--;
    text_add_replacing(out, (struct bytes){ (const u8 *)tag, size }, ',', "_");
}

static void set_known(struct attributes *tags, const char *key, const struct part *part,
                      string_id value)
{
    if (value)
        attributes_set(tags, key, tables_text(part->profile->tables, value));
}

// Only a label that is declared can be filtered by.
static void declare_labels(struct buffer *list, const struct part *part)
{
    scoped(attributes_free) struct attributes keys = { 0 };
    attributes_set(&keys, "process_id", "");
    attributes_set(&keys, "process name", "");
    attributes_set(&keys, "thread name", "");
    if (part->profile->recording->processes.items[part->process].container)
        attributes_set(&keys, "container_id", "");
    for (size_t i = 0; i < part->totals->list.count; i++) {
        struct label_list labels = labelled_totals_labels(part->totals, i);
        for (size_t j = 0; j < labels.count && keys.count < MAX_DECLARED_LABELS; j++) {
            if (!attributes_get(&keys, labels.items[j].name))
                attributes_set(&keys, labels.items[j].name, "");
        }
    }
    for (size_t i = 0; i < keys.count; i++)
        add_tag(list, "ddprof.custom_ctx", keys.items[i].key);
}

static void put_tags(struct json *json, const struct backend *backend, const struct part *part)
{
    const struct recording *recording = part->profile->recording;
    scoped(attributes_free) struct attributes tags = { 0 };
    attributes_set(&tags, "service", backend_service(backend, part->profile, part->process));
    const struct process_row *process = &recording->processes.items[part->process];
    set_known(&tags, "container_id", part, process->container);
    set_known(&tags, process->pod ? "kube_container_name" : "container_name", part,
              process->container_name);
    set_known(&tags, "pod_name", part, process->pod);
    set_known(&tags, "kube_namespace", part, process->pod_namespace);
    // Datadog's agent adds its own name for the host, which a container's would contradict.
    if (!backend->anonymous)
        attributes_set(&tags, "host",
                       tables_text(&recording->tables, recording->files.items[0].host));
    attributes_set(&tags, "runtime", "ebpf");
    attributes_set(&tags, "profiler_name", "stackline");
    attributes_set(&tags, "profiler_version", STACKLINE_VERSION);
    attributes_set_all(&tags, &backend->labels);

    scoped(buffer_free) struct buffer list = { 0 };
    for (size_t i = 0; i < tags.count; i++)
        add_tag(&list, tags.items[i].key, tags.items[i].value);
    declare_labels(&list, part);
    json_put_text(json, "tags_profiler", buffer_text(&list));
}

static void put_time(struct json *json, const char *key, u64 unix_ns)
{
    struct tm utc = { 0 };
    gmtime_r(&(time_t){ (time_t)(unix_ns / NS_PER_S) }, &utc);
    char seconds[32];
    strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", &utc);
    scoped(memory_free) char *text = text_format("%s.%09uZ", seconds, (u32)(unix_ns % NS_PER_S));
    json_put_text(json, key, text);
}

static const char *attachment_of(const struct part *part)
{
    return part->profile->type ? "memory.pprof" : "cpu.pprof";
}

static void add_event(struct buffer *out, const struct backend *backend, const struct part *part)
{
    struct unix_span span = profile_unix_span(part->profile);
    struct output output = { .buffer = *out };
    struct json json = { .out = &output };
    json_begin_object(&json);
    json_put_text(&json, "version", "4");
    json_put_text(&json, "family", "ebpf");
    put_time(&json, "start", span.start_ns);
    put_time(&json, "end", span.end_ns);
    json_key(&json, "attachments");
    json_begin_array(&json);
    json_text(&json, attachment_of(part));
    json_end_array(&json);
    put_tags(&json, backend, part);
    json_end_object(&json);
    *out = output.buffer;
}

static void begin_field(struct buffer *out, const char *boundary, const char *name,
                        const char *file, const char *type)
{
    buffer_printf(out,
                  "%s--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\n"
                  "Content-Type: %s\r\n\r\n",
                  out->count ? "\r\n" : "", boundary, name, file, type);
}

// The boundary is a hash of the profile, so no name in the profile can be made to hold it.
static void wrap(const struct backend *backend, const struct part *part, struct request *out)
{
    scoped(memory_free) char *boundary =
        text_format("stackline-%016" PRIx64, hash_bytes(part->encoded.data, part->encoded.size));
    out->content_type = text_format("multipart/form-data; boundary=%s", boundary);
    // By this, Datadog's agent adds the container's own tags.
    const char *container = tables_text(
        part->profile->tables, part->profile->recording->processes.items[part->process].container);
    if (*container && !container[strspn(container, "0123456789abcdef")])
        out->entity = text_format("ci-%s", container);
    begin_field(&out->body, boundary, "event", "event.json", "application/json");
    add_event(&out->body, backend, part);
    const char *attachment = attachment_of(part);
    begin_field(&out->body, boundary, attachment, attachment, "application/octet-stream");
    request_add_zstd(&out->body, part->encoded);
    buffer_printf(&out->body, "\r\n--%s--\r\n", boundary);
}

const struct protocol datadog_protocol = {
    .max_size = 4 << 20,
    .root = ROOT_EXE,
    .is_requested = is_requested,
    .configure = configure,
    .read_credentials = read_credentials,
    .encode = encode,
    .wrap = wrap,
    .is_worth_retrying = backend_status_is_passing,
};
