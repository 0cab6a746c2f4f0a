#include "cli/record/control.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "annotate/zones/address.h"
#include "base/scope.h"
#include "base/text.h"

// Takes the message.
static bool say(u32 fd, char *message)
{
    bool is_sent = fd && send((int)fd, message, strlen(message) + 1, MSG_NOSIGNAL) > 0;
    free(message);
    return is_sent;
}

struct error *control_begin(u32 fd)
{
    if (!fd)
        return NULL;
    pid_t child = fork();
    if (child < 0)
        return error_from_errno("fork");
    if (child)
        _exit(0);
    setsid();
    char answer;
    if (!say(fd, text_format("%d", getpid())) || recv((int)fd, &answer, 1, 0) != 1)
        return error_new("nobody answers at --control-fd %u", fd);
    return NULL;
}

void control_say_ready(u32 fd, const struct heap_injection *heap)
{
    scoped(memory_free) char *settings = heap ? heap_settings_text(&heap->settings) : NULL;
    char address[ZONE_ADDRESS_SIZE];
    zone_address_of((u32)getpid(), address);
    say(fd, heap ? text_format("ready %s %s %s", address, settings, heap->library_path)
                 : text_format("ready %s", address));
}

bool control_says_stop(u32 fd)
{
    return fd && poll(&(struct pollfd){ .fd = (int)fd, .events = POLLIN }, 1, 0) > 0;
}

void control_say_done(u32 fd, int status)
{
    say(fd, text_format("done %d", status));
}
