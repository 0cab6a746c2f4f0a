#include "cli/view/file_server.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/signalfd.h>

#include "base/http_server.h"
#include "base/scope.h"
#include "base/text.h"

enum { TOKEN_SIZE = 16 };

struct served_file {
    const struct file_server *server;
    struct bytes contents;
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

    server->port = port;
    server->listener = http_server_listen(&server->port);
    if (server->listener < 0)
        return error_from_errno("cannot listen on 127.0.0.1:%u", port);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    server->signals = signalfd(-1, &signals, SFD_CLOEXEC);
    if (server->signals < 0)
        return error_from_errno("cannot wait for signals");
    sigaddset(&signals, SIGPIPE); // Whoever read the address may have left.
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
static bool host_is_loopback(const char *host)
{
    size_t size = strlen("127.0.0.1");
    if (!text_starts_with(host, "127.0.0.1") && !text_starts_with(host, "localhost"))
        return false;
    if (host[size] == ':')
        size += 1 + strspn(host + size + 1, "0123456789");
    return !host[size];
}

// Takes the same time wherever the first difference is.
static bool path_matches(const char *target, const char *path)
{
    size_t size = strlen(path);
    if (strlen(target) != size)
        return false;
    u8 difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= (u8)(target[i] ^ path[i]);
    return !difference;
}

static const char *refusal(const struct file_server *server,
                           const struct http_server_request *request)
{
    if (!request->host || !host_is_loopback(request->host))
        return "403 Forbidden";
    if (!path_matches(request->path, server->path))
        return "404 Not Found";
    if (!text_equal(request->method, "GET") && !text_equal(request->method, "HEAD") &&
        !text_equal(request->method, "OPTIONS"))
        return "405 Method Not Allowed";
    return NULL;
}

static void handle(void *context, const struct http_server_request *request,
                   struct http_server_reply *reply)
{
    const struct served_file *file = context;
    reply->status = refusal(file->server, request);
    if (reply->status)
        return;
    reply->status = "200 OK";
    buffer_printf(&reply->headers,
                  "Access-Control-Allow-Origin: %s\r\n"
                  "Access-Control-Allow-Private-Network: true\r\n"
                  "Cache-Control: no-store\r\n"
                  "Content-Type: application/octet-stream\r\n"
                  "X-Content-Type-Options: nosniff\r\n",
                  file->server->origin);
    if (!text_equal(request->method, "OPTIONS"))
        reply->shared_body = file->contents;
}

struct error *file_server_serve(const struct file_server *server, int fd)
{
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    void *contents = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : NULL;
    if (contents == MAP_FAILED)
        return error_from_errno("cannot hold the profile in memory");
    struct served_file file = { server, { contents, size } };
    struct error *err = http_server_run(server->listener, server->signals, handle, &file);
    if (contents)
        munmap(contents, size);
    return err;
}
