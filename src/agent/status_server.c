#include "agent/status_server.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/http_server.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"

struct status_server {
    int listen_fd, stop_fd;
    u16 port;
    pthread_t thread;
    bool has_thread;
    struct agent_status (*get_status)(void *context);
    void *context;
};

// Returns the status line's code and phrase.
static const char *answer(const struct status_server *server, const char *path, struct buffer *body)
{
    struct agent_status status = server->get_status(server->context);
    if (text_equal(path, "/health") || text_equal(path, "/healthz"))
        return status_write_health(&status, body) ? "200 OK" : "503 Service Unavailable";
    if (text_equal(path, "/metrics")) {
        status_write_metrics(&status, body);
        return "200 OK";
    }
    buffer_add_text(body, "There are /health and /metrics.\n");
    return "404 Not Found";
}

static void handle(void *server, const struct http_server_request *request,
                   struct http_server_reply *reply)
{
    bool is_allowed = text_equal(request->method, "GET") || text_equal(request->method, "HEAD");
    reply->status =
        is_allowed ? answer(server, request->path, &reply->body) : "405 Method Not Allowed";
    buffer_add_text(&reply->headers, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                                     "Allow: GET, HEAD\r\n");
}

static void *run(void *context)
{
    struct status_server *server = context;
    struct error *err = http_server_run(server->listen_fd, server->stop_fd, handle, server);
    if (err)
        log_warning("health and metrics are no longer served: %s", err->message);
    error_free(err);
    return NULL;
}

struct error *status_server_open(u32 port, struct status_server **out)
{
    u16 taken = (u16)port;
    scoped(fd_close) int stop_fd = eventfd(0, EFD_CLOEXEC);
    int listen_fd = stop_fd < 0 ? -1 : http_server_listen(&taken);
    if (listen_fd < 0)
        return error_from_errno("cannot serve metrics on 127.0.0.1:%u", port);
    *out = alloc_new(struct status_server);
    **out = (struct status_server){ listen_fd, take_fd(&stop_fd), .port = taken };
    return NULL;
}

u32 status_server_port(const struct status_server *server)
{
    return server->port;
}

struct error *status_server_start(struct status_server *server,
                                  struct agent_status (*get_status)(void *context), void *context)
{
    server->get_status = get_status;
    server->context = context;
    server->has_thread = pthread_create(&server->thread, NULL, run, server) == 0;
    return server->has_thread ? NULL : error_new("cannot start a thread");
}

void status_server_close(struct status_server *server)
{
    if (!server)
        return;
    if (server->has_thread) {
        eventfd_write(server->stop_fd, 1);
        pthread_join(server->thread, NULL);
    }
    fd_close(&server->listen_fd);
    fd_close(&server->stop_fd);
    free(server);
}
