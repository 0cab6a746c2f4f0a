#include "agent/delivery/backend.h"

#include <string.h>

#include "agent/delivery/environment.h"
#include "base/scope.h"
#include "base/text.h"

static const u64 DEFAULT_TIMEOUT_NS = 10 * NS_PER_S;

static const struct {
    const char *name;
    const struct protocol *protocol;
    const char *service_variable;
} kinds[BACKEND_COUNT] = {
    [BACKEND_OTLP] = { "otlp", &otlp_protocol, "OTEL_SERVICE_NAME" },
    [BACKEND_PYROSCOPE] = { "pyroscope", &pyroscope_protocol, "PYROSCOPE_APPLICATION_NAME" },
    [BACKEND_DATADOG] = { "datadog", &datadog_protocol, "DD_SERVICE" },
};

const char *backend_name(enum backend_kind kind)
{
    return kinds[kind].name;
}

bool backend_is_configured(enum backend_kind kind, const struct delivery_settings *settings)
{
    return settings->urls[kind] || kinds[kind].protocol->is_requested();
}

static struct error *read_labels(const struct delivery_settings *settings, struct attributes *out)
{
    for (size_t i = 0; i < settings->label_count; i++) {
        scoped(memory_free) char *key = text_copy(settings->labels[i]);
        char *value = key;
        strsep(&value, "=");
        if (!value || !*key)
            return error_new("a label is KEY=VALUE, not \"%s\"", settings->labels[i]);
        attributes_set(out, key, value);
    }
    return NULL;
}

static void set_service(struct backend *backend, const char *service)
{
    if (!service || !*service)
        return;
    free(backend->service);
    backend->service = text_copy(service);
}

// Each protocol has a place of its own for the service, however the label spells it.
static void take_service(struct backend *backend, struct attributes *labels)
{
    static const char *const keys[] = { "service", "service_name", "service.name" };
    for (size_t i = 0; i < array_count(keys); i++) {
        set_service(backend, attributes_get(labels, keys[i]));
        attributes_remove(labels, keys[i]);
    }
}

static struct error *read_common_settings(struct backend *backend)
{
    for (size_t kind = 0; kind < BACKEND_COUNT; kind++)
        set_service(backend, environment_text(kinds[kind].service_variable));
    backend->endpoint.timeout_ns = DEFAULT_TIMEOUT_NS;
    struct error *err = attributes_read_environment(&backend->labels);
    if (!err)
        err = environment_time("STACKLINE_DELIVERY_TIMEOUT_MS", NS_PER_MS,
                               &backend->endpoint.timeout_ns);
    if (!err)
        err = environment_file("SSL_CERT_FILE", &backend->endpoint.authorities);
    return err ? err : environment_file("SSL_CERT_DIR", &backend->endpoint.authorities_dir);
}

struct error *backend_configure(struct backend *backend, enum backend_kind kind,
                                const struct delivery_settings *settings)
{
    if (!backend_is_configured(kind, settings))
        return NULL;
    backend->protocol = kinds[kind].protocol;
    backend->fallback_service =
        settings->fallback_service ? text_copy(settings->fallback_service) : NULL;

    scoped(attributes_free) struct attributes labels = { 0 };
    struct error *err = read_labels(settings, &labels);
    if (!err)
        err = read_common_settings(backend);
    if (err)
        return err;
    take_service(backend, &backend->labels);
    err = backend->protocol->configure(backend, settings->urls[kind], &labels);
    if (err)
        return error_wrap(err, "%s", backend_name(kind));
    take_service(backend, &backend->labels);
    set_service(backend, environment_text(kinds[kind].service_variable));
    take_service(backend, &labels);

    scoped(credentials_free) struct credentials credentials = { 0 };
    return backend->protocol->read_credentials(&credentials);
}

void backend_free(struct backend *backend)
{
    endpoint_free(&backend->endpoint);
    attributes_free(&backend->labels);
    free(backend->service);
    free(backend->fallback_service);
}

const char *backend_service(const struct backend *backend, const struct profile *profile,
                            process_id process)
{
    string_id own = profile->recording->processes.items[process].service;
    if (backend->service || own)
        return backend->service ?: tables_text(profile->tables, own);
    return backend->fallback_service ?: profile_process_name(profile, process);
}

bool backend_status_is_passing(long status, struct bytes body)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}
