#include "app/agent/delivery/delivery.h"

#include "base/text.h"

const char *backend_name(enum backend_kind kind)
{
    static const char *const names[BACKEND_COUNT] = { "otlp", "pyroscope", "datadog" };
    return names[kind];
}

struct error *delivery_check_url(const char *url)
{
    if (text_starts_with(url, "http://") || text_starts_with(url, "https://"))
        return NULL;
    return error_new("a URL must start with http:// or https://");
}

bool delivery_is_configured(const struct delivery_settings *settings)
{
    return settings->urls[BACKEND_OTLP] || settings->urls[BACKEND_PYROSCOPE] ||
           settings->urls[BACKEND_DATADOG];
}

struct error *delivery_start(const struct delivery_settings *settings, struct delivery **out)
{
    *out = NULL;
    return delivery_is_configured(settings) ? error_new("this build has no backends") : NULL;
}

void delivery_submit(struct delivery *delivery, int fd)
{
}

struct delivery_counters delivery_count(struct delivery *delivery)
{
    return (struct delivery_counters){ 0 };
}

void delivery_set_max_disk(struct delivery *delivery, u64 bytes)
{
}

struct delivery_counters delivery_finish(struct delivery *delivery, u64 timeout_ns)
{
    return delivery_count(delivery);
}
