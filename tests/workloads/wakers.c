// Waits that are ended in known ways. usage: wakers (tcp | udp | timers) ADDRESS
//
// With tcp or udp, the main thread waits in ask() for each answer of a thread named "server". With
// timers, it sleeps in nap() on a CPU that spends most of its time delivering another's packets.
#define _GNU_SOURCE
#include <netdb.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "busy.h"

static int near_end, far_end;

static void must(bool succeeded)
{
    if (!succeeded)
        exit(1);
}

static void connect_to(int fd, int other_fd)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof(address);
    must(getsockname(other_fd, (struct sockaddr *)&address, &size) == 0);
    must(connect(fd, (struct sockaddr *)&address, size) == 0);
}

static void make_pair(int type, const char *host)
{
    struct addrinfo *found;
    must(getaddrinfo(host, "0", &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &found) == 0);
    near_end = socket(found->ai_family, type, 0);
    far_end = socket(found->ai_family, type, 0);
    must(bind(far_end, found->ai_addr, found->ai_addrlen) == 0);
    must(type == SOCK_DGRAM || listen(far_end, 1) == 0);
    connect_to(near_end, far_end);
    if (type == SOCK_STREAM)
        far_end = accept(far_end, NULL, NULL);
    else
        connect_to(far_end, near_end);
    freeaddrinfo(found);
}

FRAME void *serve(void *unused)
{
    for (char byte; read(far_end, &byte, 1) == 1;) {
        usleep(10000);
        must(write(far_end, &byte, 1) == 1);
    }
    return NULL;
}

FRAME void ask(void)
{
    char byte = 0;
    must(write(near_end, &byte, 1) == 1 && read(near_end, &byte, 1) == 1);
    KEEP_FRAME();
}

FRAME void *flood(void *unused)
{
    for (char byte = 0; write(near_end, &byte, 1) == 1 && read(far_end, &byte, 1) == 1;)
        continue;
    return NULL;
}

FRAME void nap(void)
{
    usleep(1200);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    alarm(60);
    must(argc == 3);
    bool has_timers = strcmp(argv[1], "timers") == 0;
    make_pair(strcmp(argv[1], "tcp") == 0 ? SOCK_STREAM : SOCK_DGRAM, argv[2]);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    must(!has_timers || sched_setaffinity(0, sizeof(one), &one) == 0);

    pthread_t thread;
    pthread_create(&thread, NULL, has_timers ? flood : serve, NULL);
    pthread_setname_np(thread, "server");
    for (int i = 0; i < (has_timers ? 500 : 20); i++)
        (has_timers ? nap : ask)();
    return 0;
}
