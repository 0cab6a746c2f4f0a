#include "agent/status_server.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/scope.h"
#include "base/text.h"

enum { CLIENT_LIMIT = 16, REQUEST_LIMIT = 8192, ACCEPT_RETRY_MS = 100 };

struct client {
    int fd;
    struct buffer request;
};

struct status_server {
    int listen_fd, stop_fd;
    u32 port;
    pthread_t thread;
    bool has_thread;
    struct agent_status (*get_status)(void *context);
    void *context;
    struct client clients[CLIENT_LIMIT]; // A new one takes the place of the oldest.
    size_t accepted;
};

static void client_close(struct client *client)
{
    fd_close(&client->fd);
    buffer_free(&client->request);
}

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

static void respond(const struct status_server *server, struct client *client)
{
    scoped(memory_free) char *request = text_copy(buffer_text(&client->request));
    char *rest = request;
    const char *method = strsep(&rest, " ");
    const char *path = rest ? strsep(&rest, " ?\r\n") : "";
    bool is_head = text_equal(method, "HEAD");
    scoped(buffer_free) struct buffer body = { 0 };
    const char *outcome = is_head || text_equal(method, "GET") ? answer(server, path, &body)
                                                               : "405 Method Not Allowed";
    scoped(buffer_free) struct buffer reply = { 0 };
    buffer_printf(&reply,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n%s",
                  outcome, body.count, is_head ? "" : buffer_text(&body));
    // A few kilobytes, which fit into the buffer of a new socket.
    send(client->fd, reply.items, reply.count, MSG_NOSIGNAL);
}

static void serve(const struct status_server *server, struct client *client)
{
    char data[REQUEST_LIMIT];
    ssize_t size = recv(client->fd, data, sizeof(data), 0);
    if (size < 0 && errno == EAGAIN)
        return;
    if (size > 0)
        buffer_add(&client->request, data, (size_t)size);
    const char *request = buffer_text(&client->request);
    bool is_whole = strstr(request, "\r\n\r\n") || strstr(request, "\n\n");
    if (is_whole)
        respond(server, client);
    if (is_whole || size <= 0 || client->request.count > REQUEST_LIMIT)
        client_close(client);
}

static void accept_client(struct status_server *server)
{
    int fd = accept4(server->listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        poll(NULL, 0, ACCEPT_RETRY_MS); // Without a descriptor to spare, this would spin.
        return;
    }
    struct client *client = &server->clients[server->accepted++ % CLIENT_LIMIT];
    client_close(client);
    client->fd = fd;
}

static void *run(void *context)
{
    enum { LISTENER = CLIENT_LIMIT, STOP };
    struct status_server *server = context;
    struct pollfd fds[STOP + 1] = {
        [LISTENER] = { server->listen_fd, POLLIN, 0 },
        [STOP] = { server->stop_fd, POLLIN, 0 },
    };
    while (!fds[STOP].revents) {
        for (size_t i = 0; i < CLIENT_LIMIT; i++)
            fds[i] = (struct pollfd){ server->clients[i].fd, POLLIN, 0 };
        if (poll(fds, array_count(fds), -1) < 0)
            continue;
        for (size_t i = 0; i < CLIENT_LIMIT; i++) {
            if (fds[i].revents)
                serve(server, &server->clients[i]);
        }
        if (fds[LISTENER].revents)
            accept_client(server);
    }
    return NULL;
}

struct error *status_server_open(u32 port, struct status_server **out)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((u16)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    socklen_t size = sizeof(address);
    scoped(fd_close) int stop_fd = eventfd(0, EFD_CLOEXEC);
    scoped(fd_close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stop_fd < 0 || fd < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return error_from_errno("cannot serve metrics on 127.0.0.1:%u", port);

    struct status_server *server = *out = alloc_new(struct status_server);
    server->listen_fd = take_fd(&fd);
    server->stop_fd = take_fd(&stop_fd);
    server->port = ntohs(address.sin_port);
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        server->clients[i].fd = -1;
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
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        client_close(&server->clients[i]);
    fd_close(&server->listen_fd);
    fd_close(&server->stop_fd);
    free(server);
}
