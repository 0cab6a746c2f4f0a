#include "cli/view/file_server.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"

enum { CLIENTS_AT_MOST = 64, REQUEST_MAX_SIZE = 16 * 1024, TOKEN_SIZE = 16 };

struct client {
    int fd;
    u64 active_ns;
    size_t request_size;
    char request[REQUEST_MAX_SIZE];
    bool answered;
    off_t body_sent;
    off_t body_size;
};

struct error *file_server_open(struct file_server *server, u16 port, const char *origin,
                               const char *file_name)
{
    *server = (struct file_server){ .origin = origin, .listener = -1, .signals = -1 };
    u8 token[TOKEN_SIZE];
    if (getrandom(token, sizeof(token), 0) != sizeof(token))
        return error_from_errno("cannot make a random token");
    scoped(buffer_free) struct buffer hex = { 0 };
    text_add_hex(&hex, (struct bytes){ token, sizeof(token) });
    server->path = text_format("/%s/%s", buffer_text(&hex), file_name);

    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr = { htonl(INADDR_LOOPBACK) },
    };
    socklen_t size = sizeof(address);
    server->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listener < 0 ||
        setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(server->listener, (struct sockaddr *)&address, size) < 0 ||
        listen(server->listener, SOMAXCONN) < 0 ||
        getsockname(server->listener, (struct sockaddr *)&address, &size) < 0)
        return error_from_errno("cannot listen on 127.0.0.1:%u", port);
    server->port = ntohs(address.sin_port);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    server->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    if (server->signals < 0)
        return error_from_errno("cannot wait for signals");
    sigaddset(&signals, SIGPIPE); // sendfile has no flag against it.
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return NULL;
}

void file_server_close(struct file_server *server)
{
    if (!server->origin)
        return;
    fd_close(&server->listener);
    fd_close(&server->signals);
    free(server->path);
    *server = (struct file_server){ 0 };
}

// A site that points its own name at 127.0.0.1 still sends that name. Any port will do, since ssh
// may forward from another.
static bool host_is_loopback(const char *request)
{
    static const char field[] = "\r\nHost:";
    const char *host = strcasestr(request, field);
    if (!host)
        return false;
    host += strlen(field);
    host += strspn(host, " \t");
    size_t size = strlen("127.0.0.1");
    if (!text_starts_with(host, "127.0.0.1") && !text_starts_with(host, "localhost"))
        return false;
    if (host[size] == ':')
        size += 1 + strspn(host + size + 1, "0123456789");
    return host[size] == '\r';
}

// Takes the same time wherever the first difference is.
static bool path_matches(const char *target, const char *path)
{
    size_t size = strlen(path);
    if (strcspn(target, " ?") != size)
        return false;
    u8 difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= (u8)(target[i] ^ path[i]);
    return !difference;
}

static const char *refusal(const struct file_server *server, const char *request)
{
    const char *space = strchr(request, ' ');
    if (!host_is_loopback(request))
        return "403 Forbidden";
    if (!space || !path_matches(space + 1, server->path))
        return "404 Not Found";
    if (!text_starts_with(request, "GET ") && !text_starts_with(request, "HEAD ") &&
        !text_starts_with(request, "OPTIONS "))
        return "405 Method Not Allowed";
    return NULL;
}

static bool send_head(const struct file_server *server, struct client *client, off_t file_size)
{
    const char *refused = refusal(server, client->request);
    bool preflight = text_starts_with(client->request, "OPTIONS ");
    scoped(buffer_free) struct buffer head = { 0 };
    buffer_printf(&head, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %lld\r\n",
                  refused ? refused : "200 OK", refused || preflight ? 0 : (long long)file_size);
    if (!refused)
        buffer_printf(&head,
                      "Access-Control-Allow-Origin: %s\r\n"
                      "Access-Control-Allow-Private-Network: true\r\n"
                      "Cache-Control: no-store\r\n"
                      "Content-Type: application/octet-stream\r\n"
                      "X-Content-Type-Options: nosniff\r\n",
                      server->origin);
    buffer_add_text(&head, "\r\n");

    client->answered = true;
    client->body_size = !refused && text_starts_with(client->request, "GET ") ? file_size : 0;
    // A new socket's buffer always has room for this much.
    return send(client->fd, head.items, head.count, 0) == (ssize_t)head.count;
}

// Does what can be done without waiting. False when the client is finished with.
static bool advance(const struct file_server *server, struct client *client, int fd,
                    off_t file_size)
{
    client->active_ns = clock_now_ns();
    ssize_t moved;
    if (client->answered) {
        moved = sendfile(client->fd, fd, &client->body_sent,
                         (size_t)(client->body_size - client->body_sent));
    } else {
        moved = recv(client->fd, client->request + client->request_size,
                     REQUEST_MAX_SIZE - 1 - client->request_size, 0);
        client->request_size += moved > 0 ? (size_t)moved : 0;
        if (strstr(client->request, "\r\n\r\n") && !send_head(server, client, file_size))
            return false;
    }
    if (moved <= 0)
        return moved < 0 && errno == EAGAIN;
    return !client->answered || client->body_sent < client->body_size;
}

// A free place, or else that of the quietest client, by preference one that has shown no token.
static struct client *place_for_client(struct client *clients)
{
    struct client *best = clients;
    for (struct client *client = clients; client < clients + CLIENTS_AT_MOST; client++) {
        if (client->fd < 0)
            return client;
        if (client->answered == best->answered ? client->active_ns < best->active_ns
                                               : best->answered)
            best = client;
    }
    return best;
}

static void accept_client(const struct file_server *server, struct client *clients)
{
    int fd = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd < 0)
        return;
    struct client *client = place_for_client(clients);
    fd_close(&client->fd);
    *client = (struct client){ .fd = fd, .active_ns = clock_now_ns() };
}

struct error *file_server_serve(const struct file_server *server, int fd)
{
    off_t file_size = lseek(fd, 0, SEEK_END);
    scoped(memory_free) struct client *clients = alloc_zeroed(CLIENTS_AT_MOST, sizeof(*clients));
    for (size_t i = 0; i < CLIENTS_AT_MOST; i++)
        clients[i].fd = -1;

    enum { LISTENER = CLIENTS_AT_MOST, SIGNALS };
    struct pollfd waits[SIGNALS + 1] = {
        [LISTENER] = { server->listener, POLLIN, 0 },
        [SIGNALS] = { server->signals, POLLIN, 0 },
    };
    struct error *err = NULL;
    while (!err && !waits[SIGNALS].revents) {
        for (size_t i = 0; i < CLIENTS_AT_MOST; i++)
            waits[i] = (struct pollfd){ clients[i].fd, clients[i].answered ? POLLOUT : POLLIN, 0 };
        if (poll(waits, array_count(waits), -1) < 0 && errno != EINTR)
            err = error_from_errno("cannot wait for the browser");
        for (size_t i = 0; i < CLIENTS_AT_MOST; i++) {
            if (waits[i].revents && !advance(server, &clients[i], fd, file_size))
                fd_close(&clients[i].fd);
        }
        if (waits[LISTENER].revents)
            accept_client(server, clients);
    }
    for (size_t i = 0; i < CLIENTS_AT_MOST; i++)
        fd_close(&clients[i].fd);
    return err;
}
