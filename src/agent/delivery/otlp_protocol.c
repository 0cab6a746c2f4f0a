// OTLP over HTTP, with the settings of OpenTelemetry's own exporters.
#include <stdio.h>
#include <string.h>

#include "agent/delivery/backend.h"
#include "agent/delivery/environment.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/otlp/otlp.h"

enum { RESPONSE_PARTIAL_SUCCESS = 1, PARTIAL_REJECTED = 1, PARTIAL_MESSAGE = 2 };
enum { STATUS_MESSAGE = 2 };

static const char profiles_path[] = "/v1development/profiles";

struct variable {
    char name[64];
};

// The variable for profiles where that is set, else the one for all signals.
static struct variable variable_for(const char *setting)
{
    struct variable variable;
    snprintf(variable.name, sizeof(variable.name), "OTEL_EXPORTER_OTLP_PROFILES_%s", setting);
    if (!environment_text(variable.name))
        snprintf(variable.name, sizeof(variable.name), "OTEL_EXPORTER_OTLP_%s", setting);
    return variable;
}

static bool is_requested(void)
{
    return environment_text(variable_for("ENDPOINT").name) &&
           !environment_is("OTEL_SDK_DISABLED", "true") &&
           !environment_is("OTEL_PROFILES_EXPORTER", "none");
}

static struct error *read_address(struct endpoint *endpoint)
{
    struct variable protocol = variable_for("PROTOCOL");
    if (environment_is(protocol.name, "grpc"))
        return error_hint(error_new("%s is grpc, but stackline speaks only HTTP", protocol.name),
                          "Give the collector's HTTP address (port 4318) with --otlp, or set "
                          "OTEL_PROFILES_EXPORTER=none.");
    struct variable variable = variable_for("ENDPOINT");
    const char *url = environment_text(variable.name);
    bool is_whole = strstr(variable.name, "PROFILES") && !text_starts_with(url, "unix:");
    struct error *err = endpoint_set_url(endpoint, url, is_whole ? "" : profiles_path);
    return err ? error_wrap(err, "%s", variable.name) : NULL;
}

static struct error *read_certificates(struct endpoint *endpoint)
{
    struct error *err = environment_file(variable_for("CERTIFICATE").name, &endpoint->authorities);
    if (!err)
        err = environment_file(variable_for("CLIENT_CERTIFICATE").name, &endpoint->certificate);
    return err ? err : environment_file(variable_for("CLIENT_KEY").name, &endpoint->key);
}

static struct error *configure(struct backend *backend, const char *url,
                               const struct attributes *labels)
{
    attributes_set_all(&backend->labels, labels);
    struct variable compression = variable_for("COMPRESSION");
    backend->uncompressed = environment_is(compression.name, "none");
    if (environment_text(compression.name) && !backend->uncompressed &&
        !environment_is(compression.name, "gzip"))
        return error_new("%s takes gzip or none, not \"%s\"", compression.name,
                         environment_text(compression.name));

    struct endpoint *endpoint = &backend->endpoint;
    struct error *err =
        url ? endpoint_set_url(endpoint, url, profiles_path) : read_address(endpoint);
    if (!err)
        err = environment_time(variable_for("TIMEOUT").name, NS_PER_MS, &endpoint->timeout_ns);
    return err ? err : read_certificates(endpoint);
}

static struct error *read_credentials(struct credentials *out)
{
    struct error *err = credentials_read_list(out, "OTEL_EXPORTER_OTLP_PROFILES_HEADERS");
    if (err || out->headers.count)
        return err;
    return credentials_read_list(out, "OTEL_EXPORTER_OTLP_HEADERS");
}

static void encode(const struct backend *backend, const struct part *part, struct buffer *out)
{
    scoped(attributes_free) struct attributes attributes = { 0 };
    attributes_set(&attributes, "service.name", backend->service);
    attributes_set_all(&attributes, &backend->labels);
    struct output output = { .buffer = *out };
    otlp_write_with(part->profile, part->totals, &attributes, &output);
    *out = output.buffer;
}

static void wrap(const struct backend *backend, const struct part *part, struct request *out)
{
    out->content_type = text_copy("application/x-protobuf");
    if (backend->uncompressed) {
        buffer_add(&out->body, part->encoded.data, part->encoded.size);
        return;
    }
    out->content_encoding = text_copy("gzip");
    request_add_gzip(&out->body, part->encoded);
}

static bool is_worth_retrying(long status, struct bytes body)
{
    return status == 429 || (status >= 502 && status <= 504);
}

struct field {
    u64 number;
    struct bytes bytes;
};

// All zeros where the field is missing, or the bytes are no message. The replies have only numbers
// and sized fields.
static struct field find_field(struct bytes message, u32 wanted)
{
    struct field found = { 0 };
    struct cursor in = cursor_over(message);
    while (cursor_left(&in)) {
        u64 tag = cursor_varint(&in);
        struct field field = { 0 };
        if ((tag & 7) == 0)
            field.number = cursor_varint(&in);
        else if ((tag & 7) == 2)
            field.bytes = cursor_bytes(&in, cursor_varint(&in));
        else
            cursor_fail(&in);
        if (tag >> 3 == wanted)
            found = field;
    }
    return in.failed ? (struct field){ 0 } : found;
}

// A failure comes as a google.rpc.Status, or from a proxy as text.
static u64 read_reply(long status, struct bytes body, struct buffer *message)
{
    if (status / 100 != 2) {
        struct bytes text = find_field(body, STATUS_MESSAGE).bytes;
        text = text.size ? text : body;
        buffer_add(message, text.data, text.size);
        return 0;
    }
    struct bytes partial = find_field(body, RESPONSE_PARTIAL_SUCCESS).bytes;
    struct bytes text = find_field(partial, PARTIAL_MESSAGE).bytes;
    buffer_add(message, text.data, text.size);
    return find_field(partial, PARTIAL_REJECTED).number;
}

// The Collector takes 20 MiB, but passes a request on whole, and Pyroscope may be behind it.
const struct protocol otlp_protocol = {
    .max_totals = 16000,
    .max_size = 1 << 20,
    .max_depth = 1000,
    .root = ROOT_NONE,
    .waits_measure = MEASURE_OFF_CPU,
    .takes_any_type = true,
    .takes_many_services = true,
    .is_requested = is_requested,
    .configure = configure,
    .read_credentials = read_credentials,
    .encode = encode,
    .wrap = wrap,
    .is_worth_retrying = is_worth_retrying,
    .read_reply = read_reply,
};
