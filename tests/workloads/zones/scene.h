// What the programs of this folder share. Each runs the scene that its first argument names.
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scene {
    const char *name;
    void (*play)(const char *argument);
};

#define SCENE(function) ((struct scene){ #function, function })

#define SCENES(...)                                                                 \
    int main(int argc, char **argv)                                                 \
    {                                                                               \
        struct scene scenes[] = { __VA_ARGS__ };                                    \
        alarm(200);                                                                 \
        for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) { \
            if (strcmp(argv[1], scenes[i].name) == 0) {                             \
                scenes[i].play(argv[2]);                                            \
                return 0;                                                           \
            }                                                                       \
        }                                                                           \
        return 2;                                                                   \
    }

static inline void on_a_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) || pthread_join(thread, NULL))
        abort();
}

static inline long status_kb(const char *key)
{
    char line[256];
    long kb = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof(line), status)) {
        if (strncmp(line, key, strlen(key)) == 0)
            kb = atol(line + strlen(key) + 1);
    }
    fclose(status);
    return kb;
}
