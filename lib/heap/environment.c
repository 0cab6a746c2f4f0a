#include "heap/environment.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "heap/processor.h"

#define PRELOAD "LD_PRELOAD="
#define SETTINGS HEAP_VARIABLE "="
#define ADDED_SETTINGS HEAP_VARIABLE "_ADDED="
#define SEPARATORS ": "

// It is taken from the stack.
enum { ROOM_LIMIT = 64 << 10 };

static const char *value_in(const char *entry, const char *prefix)
{
    return entry && strncmp(entry, prefix, strlen(prefix)) == 0 ? entry + strlen(prefix) : NULL;
}

// The last one, as for glibc's loader.
static const char *find(char *const *environment, const char *prefix)
{
    const char *value = NULL;
    for (; environment && *environment; environment++)
        value = value_in(*environment, prefix) ?: value;
    return value;
}

const char *heap_environment_settings(char *const *environment)
{
    return find(environment, SETTINGS) ?: find(environment, ADDED_SETTINGS);
}

// To move the entries would hide what lies after them, which some programs look for.
char **heap_environment_without_additions(char **environment, const char *library_path)
{
    if (!environment || !value_in(*environment, ADDED_SETTINGS))
        return environment;
    const char *list = value_in(*++environment, PRELOAD);
    return list && library_path && strcmp(list, library_path) == 0 ? environment + 1 : environment;
}

void heap_environment_erase(char **environment, const char *library_path)
{
    char *entry = strstr(find(environment, PRELOAD) ?: "", library_path);
    if (entry)
        memset(entry, ' ', strlen(library_path));
}

// Another copy of the library counts too.
static bool is_library(const char *path, size_t size)
{
    size_t name_size = strlen(HEAP_LIBRARY_NAME);
    return size >= name_size && memcmp(path + size - name_size, HEAP_LIBRARY_NAME, name_size) == 0;
}

enum change { KEEP, TAKE_OUT, PUT_FIRST };

static enum change change_for(char *const *environment, const struct heap_preload *preload)
{
    const char *list = find(environment, PRELOAD) ?: "";
    const char *settings = heap_environment_settings(environment);
    bool is_listed = strstr(list, HEAP_LIBRARY_NAME);
    // After a chroot, or for another user, the loader would say that it cannot load the library.
    if (preload->program == HEAP_PROGRAM_OBJECTS || heap_names_sanitizer(list) ||
        (settings && !*settings) || raw_call(faccessat, AT_FDCWD, preload->library_path, R_OK) < 0)
        return is_listed ? TAKE_OUT : KEEP;
    if (!preload->settings || (preload->program == HEAP_PROGRAM_IGNORES && !settings))
        return KEEP;
    return settings && is_library(list, strcspn(list, SEPARATORS)) ? KEEP : PUT_FIRST;
}

static size_t count_entries(char *const *environment)
{
    size_t count = 0;
    while (environment && environment[count])
        count++;
    return count;
}

size_t heap_environment_room(char *const *environment, const struct heap_preload *preload)
{
    if (change_for(environment, preload) == KEEP)
        return 0;
    size_t size = (count_entries(environment) + 3) * sizeof(char *) + sizeof(ADDED_SETTINGS) +
                  strlen(preload->settings ?: "") + sizeof(PRELOAD ":") +
                  strlen(preload->library_path) + strlen(find(environment, PRELOAD) ?: "");
    return size <= ROOM_LIMIT ? size : 0;
}

static char *append(char *end, const char *text, size_t size)
{
    memcpy(end, text, size);
    end[size] = 0;
    return end + size;
}

// Returns where it ends.
static char *write_list(char *start, const char *first, const char *old_list)
{
    char *list = append(start, PRELOAD, strlen(PRELOAD));
    char *end = append(list, first, strlen(first));
    for (size_t size; *old_list; old_list += size + (old_list[size] != 0)) {
        size = strcspn(old_list, SEPARATORS);
        if (size && !is_library(old_list, size))
            end = append(append(end, ":", end > list), old_list, size);
    }
    return end;
}

char **heap_environment_adjust(char *const *environment, const struct heap_preload *preload,
                               void *room)
{
    bool puts_first = change_for(environment, preload) == PUT_FIRST;
    const char *old_list = find(environment, PRELOAD);
    size_t count = count_entries(environment);
    char **out = room;
    char *list = (char *)(out + count + 3);
    char *end = write_list(list, puts_first ? preload->library_path : "", old_list ?: "");

    const char *settings = heap_environment_settings(environment);
    if (puts_first && (!settings || !old_list)) {
        *out++ = ++end;
        end = append(end, ADDED_SETTINGS, strlen(ADDED_SETTINGS));
        append(end, preload->settings, strlen(preload->settings));
    }
    if (list[strlen(PRELOAD)])
        *out++ = list;
    for (size_t i = 0; i < count; i++) {
        if (!value_in(environment[i], PRELOAD))
            *out++ = environment[i];
    }
    *out = NULL;
    return room;
}
