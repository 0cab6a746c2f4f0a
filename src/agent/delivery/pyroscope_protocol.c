// Pyroscope's /ingest, within the limits that a server has by default.
#include <ctype.h>
#include <string.h>

#include "agent/delivery/backend.h"
#include "agent/delivery/environment.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/pprof.h"

// A series may have 30 labels. The server adds four, one is the host's name, and five say which
// thread a sample is of. The rest are for the user, and for the program's zone and labels.
enum { MAX_LABELS = 15, MAX_PROGRAM_LABELS = 5, MAX_KEY_SIZE = 1024, MAX_VALUE_SIZE = 2048 };

static const u64 DEFAULT_MAX_AGE_NS = 3600 * NS_PER_S;

static bool is_requested(void)
{
    return environment_text("PYROSCOPE_SERVER_ADDRESS");
}

// The server's parser knows no escapes.
static void set_label(struct attributes *labels, const char *key, const char *value)
{
    scoped(memory_free) char *name = attributes_identifier(key, "");
    scoped(memory_free) char *valid_name = text_format("%s%s", isdigit((u8)*name) ? "_" : "", name);
    scoped(memory_free) char *valid_value = text_copy(value);
    for (char *at = valid_value; (at = strpbrk(at, ",{}"));)
        *at = '_';
    if (*value)
        attributes_set(labels, valid_name, valid_value);
}

static struct error *check_labels(const struct attributes *labels)
{
    if (labels->count > MAX_LABELS)
        return error_new("there is room for %d labels, but --label and OTEL_RESOURCE_ATTRIBUTES "
                         "give %zu",
                         MAX_LABELS, labels->count);
    for (size_t i = 0; i < labels->count; i++) {
        struct attribute label = labels->items[i];
        if (strlen(label.key) > MAX_KEY_SIZE || strlen(label.value) > MAX_VALUE_SIZE)
            return error_new("the label %.40s is too long: a key may have %d bytes, and a value %d",
                             label.key, MAX_KEY_SIZE, MAX_VALUE_SIZE);
        if (text_starts_with(label.key, "__"))
            return error_new("the label %s starts with __, which is for the server", label.key);
    }
    return NULL;
}

static struct error *configure(struct backend *backend, const char *url,
                               const struct attributes *labels)
{
    scoped(attributes_free) struct attributes given = backend->labels;
    attributes_set_all(&given, labels);
    backend->labels = (struct attributes){ 0 };
    for (size_t i = 0; i < given.count; i++)
        set_label(&backend->labels, given.items[i].key, given.items[i].value);

    backend->max_age_ns = DEFAULT_MAX_AGE_NS;
    struct error *err = check_labels(&backend->labels);
    if (!err)
        err = environment_time("STACKLINE_PYROSCOPE_MAX_AGE_S", NS_PER_S, &backend->max_age_ns);
    if (err)
        return err;
    err = endpoint_set_url(&backend->endpoint,
                           url ? url : environment_text("PYROSCOPE_SERVER_ADDRESS"), "/ingest");
    return err && !url ? error_wrap(err, "PYROSCOPE_SERVER_ADDRESS") : err;
}

static struct error *read_credentials(struct credentials *out)
{
    struct error *err = environment_secret("PYROSCOPE_BASIC_AUTH_USER", &out->user);
    if (!err)
        err = environment_secret("PYROSCOPE_BASIC_AUTH_PASSWORD", &out->password);
    if (!err && !out->user != !out->password)
        err = error_new("PYROSCOPE_BASIC_AUTH_USER and PYROSCOPE_BASIC_AUTH_PASSWORD go together, "
                        "but only one is set");
    if (!err)
        err = credentials_read_header(out, "PYROSCOPE_AUTH_TOKEN", "Authorization", "Bearer ");
    return err ? err : credentials_read_header(out, "PYROSCOPE_TENANT_ID", "X-Scope-OrgID", "");
}

// The server refuses a '-' in a sample type. It tells the profiles of a series apart by their
// millisecond, so each part gets its own.
static void encode(const struct backend *backend, const struct part *part, struct buffer *out)
{
    struct pprof_dialect dialect = {
        .types = PPROF_TYPES_SHORT,
        .plain_keys = true,
        .max_program_labels = MAX_PROGRAM_LABELS,
        .max_label_size = MAX_KEY_SIZE - sizeof("label_"),
        .delay_ns = part->number * NS_PER_MS,
    };
    struct output output = { .buffer = *out };
    pprof_write_with(part->profile, part->totals, dialect, &output);
    *out = output.buffer;
}

static void add_escaped(struct buffer *query, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (isalnum((u8)*at) || strchr("-._~", *at))
            buffer_add_byte(query, (u8)*at);
        else
            buffer_printf(query, "%%%02X", (u8)*at);
    }
}

// Like app{key=value,host_name=alpha}. Without the host, a fleet's profiles would be one series.
static void add_name(struct buffer *query, const struct backend *backend, const struct part *part)
{
    enum { POD_LABELS = 3 };
    const struct recording *recording = part->profile->recording;
    const struct process_row *process = &recording->processes.items[part->process];
    scoped(attributes_free) struct attributes labels = { 0 };
    set_label(&labels, "host_name",
              tables_text(&recording->tables, recording->files.items[0].host));
    if (backend->labels.count + POD_LABELS <= MAX_LABELS) {
        set_label(&labels, "namespace", tables_text(&recording->tables, process->pod_namespace));
        set_label(&labels, "pod", tables_text(&recording->tables, process->pod));
        set_label(&labels, "container", tables_text(&recording->tables, process->container_name));
    }
    attributes_set_all(&labels, &backend->labels);

    scoped(memory_free) char *service =
        attributes_identifier(backend_service(backend, part->profile, part->process), "-./");
    scoped(buffer_free) struct buffer name = { 0 };
    buffer_printf(&name, "%.*s{", MAX_VALUE_SIZE, service);
    for (size_t i = 0; i < labels.count; i++)
        buffer_printf(&name, "%s%s=%s", i ? "," : "", labels.items[i].key, labels.items[i].value);
    buffer_add_byte(&name, '}');
    add_escaped(query, buffer_text(&name));
}

static void wrap(const struct backend *backend, const struct part *part, struct request *out)
{
    const struct recording_file *file = &part->profile->recording->files.items[0];
    struct unix_span span = profile_unix_span(part->profile);
    scoped(buffer_free) struct buffer query = { 0 };
    buffer_add_text(&query, "name=");
    add_name(&query, backend, part);
    buffer_printf(&query, "&from=%llu&until=%llu", span.start_ns / NS_PER_S,
                  span.end_ns / NS_PER_S + 1);
    buffer_add_text(&query, "&format=pprof&spyName=stackline");
    if (!part->profile->type)
        buffer_printf(&query, "&sampleRate=%u", file->rate_hz);
    out->query = text_copy(buffer_text(&query));
    out->content_type = text_copy("application/octet-stream");
    request_add_gzip(&out->body, part->encoded);
}

static bool says(struct bytes body, const char *text)
{
    return body.size && memmem(body.data, body.size, text, strlen(text));
}

// The server answers 422 to every push that fails, whoever is at fault. Its message tells a push
// from a profile that could not be parsed, and has the code of the cause, as Connect spells it.
static bool is_worth_retrying(long status, struct bytes body)
{
    if (status != 422)
        return backend_status_is_passing(status, body);
    bool is_our_fault = says(body, "invalid_argument") || says(body, "InvalidArgument") ||
                        says(body, "unauthenticated") || says(body, "parsing IngestInput");
    return !is_our_fault &&
           (says(body, "pushing IngestInput") || says(body, "service is unavailable"));
}

// A profile may have 4 MiB, but the limit of 4 MB a second lets no more than 2 MB through at once.
const struct protocol pyroscope_protocol = {
    .max_totals = 16000,
    .max_size = 1 << 20,
    .max_depth = 1000,
    .max_bytes_per_s = 2 << 20,
    .root = ROOT_EXE,
    .waits_measure = MEASURE_WALL,
    .takes_any_type = true,
    .is_requested = is_requested,
    .configure = configure,
    .read_credentials = read_credentials,
    .encode = encode,
    .wrap = wrap,
    .is_worth_retrying = is_worth_retrying,
};
