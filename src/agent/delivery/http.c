#include "agent/delivery/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/scope.h"
#include "base/text.h"

// 7.66 was the first to read Retry-After.
enum { OLDEST_VERSION = 0x074200, MAX_REPLY_SIZE = 16 * 1024, MAX_WAIT_MS = 3600 * 1000 };

_Static_assert(HTTP_PROBLEM_SIZE >= CURL_ERROR_SIZE, "libcurl writes its message there");

#define CURL_FUNCTIONS(each)                                                                      \
    each(global_init) each(version_info) each(easy_init) each(easy_setopt) each(easy_getinfo)     \
        each(easy_strerror) each(easy_cleanup) each(slist_append) each(slist_free_all)            \
            each(multi_init) each(multi_add_handle) each(multi_remove_handle) each(multi_perform) \
                each(multi_poll) each(multi_info_read) each(multi_cleanup)

#define DECLARE(name) __typeof__(curl_##name) *(name);
#define RESOLVE(name) complete &= (http->name = dlsym(library, "curl_" #name)) != NULL;

struct http {
    CURLM *multi;
    CURL_FUNCTIONS(DECLARE)
};

static bool resolve(struct http *http, void *library)
{
    bool complete = true;
    CURL_FUNCTIONS(RESOLVE)
    return complete && http->version_info(CURLVERSION_NOW)->version_num >= OLDEST_VERSION;
}

struct error *http_open(struct http **out)
{
    static const char hint[] = "Install the package libcurl4, or libcurl.";
    int flags = RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE;
    void *library = dlopen("libcurl.so.4", flags);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", flags);
    if (!library)
        return error_hint(error_new("sending profiles needs libcurl.so.4, which cannot be loaded"),
                          hint);

    scoped(memory_free) struct http *http = alloc_new(struct http);
    if (!resolve(http, library))
        return error_hint(error_new("sending profiles needs libcurl 7.66 or later"), hint);
    if (http->global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        http->multi = http->multi_init();
    if (!http->multi)
        return error_new("cannot start libcurl");
    *out = take(http);
    return NULL;
}

void http_close(struct http *http)
{
    if (http)
        http->multi_cleanup(http->multi);
    free(http);
}

static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
    struct buffer *reply = context;
    buffer_add(reply, data, min_u64(size * count, MAX_REPLY_SIZE - reply->count));
    return size * count;
}

// A command that the agent starts must not inherit a connection.
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
    return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

static void add_header(struct http *http, struct transfer *transfer, const char *name,
                       const char *value)
{
    if (!value)
        return;
    scoped(memory_free) char *line = text_format("%s: %s", name, value);
    transfer->headers = http->slist_append(transfer->headers, line);
}

static void set_text(struct http *http, CURL *handle, CURLoption option, const char *text)
{
    if (text)
        http->easy_setopt(handle, option, text);
}

// A redirect is not followed: it would take the credentials along.
static void set_endpoint(struct http *http, CURL *handle, const struct endpoint *endpoint,
                         const char *query)
{
    scoped(memory_free) char *url =
        text_format("%s%s%s", endpoint->url, query ? "?" : "", query ? query : "");
    set_text(http, handle, CURLOPT_URL, url);
    set_text(http, handle, CURLOPT_UNIX_SOCKET_PATH, endpoint->socket_path);
    set_text(http, handle, CURLOPT_PROXY, endpoint->is_local ? "" : NULL);
    set_text(http, handle, CURLOPT_CAINFO, endpoint->authorities);
    if (endpoint->authorities || endpoint->authorities_dir)
        http->easy_setopt(handle, CURLOPT_CAPATH, endpoint->authorities_dir);
    set_text(http, handle, CURLOPT_SSLCERT, endpoint->certificate);
    set_text(http, handle, CURLOPT_SSLKEY, endpoint->key);
    // Or a key with a passphrase would make the TLS library ask at the terminal.
    set_text(http, handle, CURLOPT_KEYPASSWD, "");
    http->easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 1L);
    http->easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 2L);
    http->easy_setopt(handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    http->easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(endpoint->timeout_ns / NS_PER_MS));
    http->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    http->easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
#if LIBCURL_VERSION_NUM >= 0x075700
    // Giving up on a request then does not wait for a name server.
    http->easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
}

static void set_headers(struct http *http, struct transfer *transfer,
                        const struct credentials *credentials, const struct request *request)
{
    add_header(http, transfer, "Content-Type", request->content_type);
    add_header(http, transfer, "Content-Encoding", request->content_encoding);
    add_header(http, transfer, "Datadog-Entity-Id", request->entity);
    transfer->headers = http->slist_append(transfer->headers, "Expect:");
    for (size_t i = 0; i < credentials->headers.count; i++)
        add_header(http, transfer, credentials->headers.items[i].key,
                   credentials->headers.items[i].value);
    http->easy_setopt(transfer->handle, CURLOPT_HTTPHEADER, transfer->headers);
    set_text(http, transfer->handle, CURLOPT_USERAGENT, "stackline/" STACKLINE_VERSION);
    set_text(http, transfer->handle, CURLOPT_USERNAME, credentials->user);
    set_text(http, transfer->handle, CURLOPT_PASSWORD, credentials->password);
}

void http_begin(struct http *http, struct transfer *transfer, const struct endpoint *endpoint,
                const struct credentials *credentials, const struct request *request)
{
    CURL *handle = transfer->handle = http->easy_init();
    if (handle) {
        set_endpoint(http, handle, endpoint, request->query);
        set_headers(http, transfer, credentials, request);
        http->easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.count);
        http->easy_setopt(handle, CURLOPT_POSTFIELDS, request->body.items);
        http->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_reply);
        http->easy_setopt(handle, CURLOPT_WRITEDATA, &transfer->reply);
        http->easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->problem);
        http->easy_setopt(handle, CURLOPT_PRIVATE, transfer);
        transfer->running = http->multi_add_handle(http->multi, handle) == CURLM_OK;
    }
    if (!transfer->running)
        snprintf(transfer->problem, sizeof(transfer->problem), "libcurl cannot make a request");
}

// A status is an answer even if the rest of the reply never came: the server has decided.
static void read_result(struct http *http, struct transfer *transfer, CURLcode result)
{
    curl_off_t retry_after_s = 0;
    http->easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &transfer->status);
    http->easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
    transfer->retry_after_s = retry_after_s > 0 ? (u64)retry_after_s : 0;
    if (transfer->status < 200)
        transfer->status = 0;
    if (!transfer->status && !*transfer->problem)
        snprintf(transfer->problem, sizeof(transfer->problem), "%s", http->easy_strerror(result));
    transfer->running = false;
}

void http_abandon(struct http *http, struct transfer *transfer)
{
    if (transfer->running)
        read_result(http, transfer, CURLE_OPERATION_TIMEDOUT);
}

void http_end(struct http *http, struct transfer *transfer)
{
    if (transfer->handle) {
        http->multi_remove_handle(http->multi, transfer->handle);
        http->easy_cleanup(transfer->handle);
        http->slist_free_all(transfer->headers);
    }
    buffer_free(&transfer->reply);
    *transfer = (struct transfer){ 0 };
}

void http_wait(struct http *http, int wake_fd, u64 timeout_ns)
{
    struct curl_waitfd wake = { .fd = wake_fd, .events = CURL_WAIT_POLLIN };
    int timeout_ms = (int)min_u64(timeout_ns / NS_PER_MS + (timeout_ns > 0), MAX_WAIT_MS);
    int count = 0;
    http->multi_poll(http->multi, &wake, 1, timeout_ms, NULL);
    http->multi_perform(http->multi, &count);
    for (CURLMsg *message; (message = http->multi_info_read(http->multi, &count));) {
        void *transfer = NULL;
        http->easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        if (message->msg == CURLMSG_DONE && transfer)
            read_result(http, transfer, message->data.result);
    }
}
