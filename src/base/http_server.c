#include "base/http_server.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_CLIENTS = 64, MAX_REQUEST_SIZE = 16 * 1024, RETRY_MS = 100 };

struct client {
    int fd;
    u64 active_ns;
    struct buffer request;
    struct buffer reply;  // Empty until the request is whole.
    struct bytes rest[2]; // What is left to send, of the reply and of its shared body.
};

struct server {
    http_server_handler *handler;
    void *context;
    struct client clients[MAX_CLIENTS];
};

int http_server_listen(u16 *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(*port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    socklen_t size = sizeof(address);
    scoped(fd_close) int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return -1;
    *port = ntohs(address.sin_port);
    return take_fd(&fd);
}

static void client_close(struct client *client)
{
    fd_close(&client->fd);
    buffer_free(&client->request);
    buffer_free(&client->reply);
    *client = (struct client){ .fd = -1 };
}

static bool is_answered(const struct client *client)
{
    return client->reply.count;
}

// Cuts `text` into the parts that the request points to.
static struct http_server_request parse_request(char *text)
{
    static const char host_field[] = "Host:";

    char *line = text_trim(strsep(&text, "\n"));
    struct http_server_request request = { .method = strsep(&line, " ") };
    request.path = line ? strsep(&line, " ?") : "";
    while (!request.host && (line = strsep(&text, "\n")) && *line && *line != '\r') {
        if (strncasecmp(line, host_field, strlen(host_field)) == 0)
            request.host = text_trim(line + strlen(host_field));
    }
    return request;
}

static void answer(const struct server *server, struct client *client)
{
    scoped(memory_free) char *text = text_copy(buffer_text(&client->request));
    struct http_server_request request = parse_request(text);
    struct http_server_reply reply = { 0 };
    server->handler(server->context, &request, &reply);

    buffer_printf(&client->reply,
                  "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %zu\r\n%s\r\n", reply.status,
                  reply.body.count + reply.shared_body.size, buffer_text(&reply.headers));
    if (!text_equal(request.method, "HEAD")) {
        buffer_add(&client->reply, reply.body.items, reply.body.count);
        client->rest[1] = reply.shared_body;
    }
    client->rest[0] = buffer_bytes(&client->reply);
    buffer_free(&reply.headers);
    buffer_free(&reply.body);
}

// This and the next do what they can without waiting, and give false when the client is done with.
static bool send_reply(struct client *client)
{
    struct bytes *rest = &client->rest[!client->rest[0].size];
    ssize_t size = send(client->fd, rest->data, rest->size, MSG_NOSIGNAL);
    if (size < 0)
        return errno == EAGAIN;
    *rest = (struct bytes){ rest->data + size, rest->size - (size_t)size };
    return client->rest[0].size || client->rest[1].size;
}

static bool receive_request(const struct server *server, struct client *client)
{
    char data[MAX_REQUEST_SIZE];
    ssize_t size = recv(client->fd, data, sizeof(data) - client->request.count, 0);
    if (size <= 0)
        return size < 0 && errno == EAGAIN;
    buffer_add(&client->request, data, (size_t)size);
    const char *request = buffer_text(&client->request);
    if (!strstr(request, "\n\r\n") && !strstr(request, "\n\n"))
        return client->request.count < sizeof(data);
    answer(server, client);
    return send_reply(client);
}

// A free one, or else the quietest client's, by preference of one that is not being answered.
static struct client *slot_for_new_client(struct server *server)
{
    struct client *best = server->clients;
    for (struct client *client = best; client < server->clients + MAX_CLIENTS; client++) {
        if (client->fd < 0)
            return client;
        if (is_answered(client) == is_answered(best) ? client->active_ns < best->active_ns
                                                     : is_answered(best))
            best = client;
    }
    return best;
}

static void accept_client(struct server *server, int listen_fd)
{
    int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        poll(NULL, 0, RETRY_MS); // Without a descriptor to spare, this would spin.
        return;
    }
    struct client *client = slot_for_new_client(server);
    client_close(client);
    *client = (struct client){ .fd = fd, .active_ns = clock_now_ns() };
}

static void serve_client(const struct server *server, struct client *client)
{
    client->active_ns = clock_now_ns();
    if (!(is_answered(client) ? send_reply(client) : receive_request(server, client)))
        client_close(client);
}

struct error *http_server_run(int listen_fd, int stop_fd, http_server_handler *handler,
                              void *context)
{
    struct server server = { .handler = handler, .context = context };
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        server.clients[i].fd = -1;

    enum { LISTENER = MAX_CLIENTS, STOP };
    struct pollfd waits[STOP + 1] = {
        [LISTENER] = { listen_fd, POLLIN, 0 },
        [STOP] = { stop_fd, POLLIN, 0 },
    };
    struct error *err = NULL;
    while (!err && !waits[STOP].revents) {
        for (size_t i = 0; i < MAX_CLIENTS; i++) {
            const struct client *client = &server.clients[i];
            waits[i] = (struct pollfd){ client->fd, is_answered(client) ? POLLOUT : POLLIN, 0 };
        }
        if (poll(waits, array_count(waits), -1) < 0) {
            if (errno != EINTR && errno != ENOMEM)
                err = error_from_errno("cannot wait for requests");
            continue;
        }
        for (size_t i = 0; i < MAX_CLIENTS; i++) {
            if (waits[i].revents)
                serve_client(&server, &server.clients[i]);
        }
        if (waits[LISTENER].revents)
            accept_client(&server, listen_fd);
    }
    for (size_t i = 0; i < MAX_CLIENTS; i++)
        client_close(&server.clients[i]);
    return err;
}
