#include "agent/delivery/endpoint.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/un.h>

#include "base/scope.h"
#include "base/text.h"

static const char unix_scheme[] = "unix://";

// A copy of "host:port", or NULL for a URL that is not HTTP's.
static char *copy_authority(const char *url)
{
    if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
        return NULL;
    const char *start = strchr(url, '/') + 2;
    return text_format("%.*s", (int)strcspn(start, "/?#"), start);
}

// Leaves only the host in `authority`. False if what followed it is no port.
static bool cut_port(char *authority)
{
    char *bracket = *authority == '[' ? strchr(authority, ']') : NULL;
    char *rest = bracket ? bracket + 1 : strchrnul(authority, ':');
    if (!*rest)
        return true;
    bool digits = rest[0] == ':' && strspn(rest + 1, "0123456789") == strlen(rest + 1);
    unsigned long port = strtoul(rest + 1, NULL, 10);
    *rest = 0;
    return digits && port >= 1 && port <= UINT16_MAX;
}

static struct error *check_socket_path(const char *path)
{
    if (*path != '/')
        return error_new("a socket's URL is unix:// and an absolute path");
    if (strlen(path) >= sizeof((struct sockaddr_un){ 0 }.sun_path))
        return error_new("the socket's path is too long");
    return NULL;
}

struct error *endpoint_check_url(const char *url, bool may_have_query)
{
    if (text_starts_with(url, unix_scheme))
        return check_socket_path(url + strlen(unix_scheme));
    scoped(memory_free) char *host = copy_authority(url);
    if (!host)
        return error_new("the URL must start with http://, https:// or unix://");
    if (strchr(host, '@'))
        return error_hint(
            error_new("the URL holds a user or a password, which a command line shows to everyone"),
            "Use OTEL_EXPORTER_OTLP_HEADERS, PYROSCOPE_BASIC_AUTH_USER and "
            "PYROSCOPE_BASIC_AUTH_PASSWORD, or DD_API_KEY.");
    for (const char *at = url; *at; at++) {
        if ((u8)*at <= ' ' || *at == 0x7f)
            return error_new("the URL holds a space or a control character");
    }
    if (!cut_port(host))
        return error_new("the URL's port is not a number from 1 to 65535");
    if (!*host)
        return error_new("the URL has no host");
    if (!may_have_query && strpbrk(url, "?#"))
        return error_new("the URL is a base, to which a path is added, so it cannot have ? or #");
    return NULL;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]");
}

struct error *endpoint_set_url(struct endpoint *endpoint, const char *url, const char *path)
{
    struct error *err = endpoint_check_url(url, !*path);
    if (err)
        return err;
    scoped(memory_free) char *host = copy_authority(url);
    if (!host) {
        endpoint->socket_path = text_copy(url + strlen(unix_scheme));
        endpoint->url = text_format("http://localhost%s", path);
        endpoint->shown = text_copy(url);
        endpoint->is_local = true;
        return NULL;
    }

    scoped(memory_free) char *base = text_copy(url);
    while (*path && text_ends_with(base, "/"))
        base[strlen(base) - 1] = 0;
    size_t origin_size = (size_t)(strchr(base, '/') + 2 - base) + strlen(host);
    endpoint->url = text_format("%s%s", base, text_ends_with(base + origin_size, path) ? "" : path);
    endpoint->shown = text_format("%.*s", (int)strcspn(endpoint->url, "?#"), endpoint->url);
    endpoint->is_local = cut_port(host) && is_loopback(host);
    return NULL;
}

void endpoint_free(struct endpoint *endpoint)
{
    free(endpoint->url);
    free(endpoint->shown);
    free(endpoint->socket_path);
    free(endpoint->authorities);
    free(endpoint->authorities_dir);
    free(endpoint->certificate);
    free(endpoint->key);
}
