// Sees to it that a new program gets the library if it can take it, and only then.
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <unistd.h>

#include "heap/environment.h"
#include "heap/objects.h"
#include "heap/sampler.h"

typedef int spawn_function(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const *arguments,
                           char *const *environment);

static struct {
    int (*execve)(const char *path, char *const *arguments, char *const *environment);
    int (*execvpe)(const char *name, char *const *arguments, char *const *environment);
    int (*fexecve)(int fd, char *const *arguments, char *const *environment);
    spawn_function *posix_spawn, *posix_spawnp;
    int (*system)(const char *command);
    void *(*popen)(const char *command, const char *mode);
} next;

void heap_resolve_exec(void)
{
    next.execve = heap_find_next("execve", NULL);
    next.execvpe = heap_find_next("execvpe", NULL);
    next.fexecve = heap_find_next("fexecve", NULL);
    next.posix_spawn = heap_find_next("posix_spawn", NULL);
    next.posix_spawnp = heap_find_next("posix_spawnp", NULL);
    next.system = heap_find_next("system", NULL);
    next.popen = heap_find_next("popen", NULL);
}

static struct heap_preload preload_for(int folder_fd, const char *path, bool searches)
{
    if (!load(heap_library.is_configured))
        heap_start();
    bool has_settings = heap_library.settings.interval_bytes;
    struct heap_preload preload = { heap_library.path,
                                    has_settings ? heap_library.settings_text : NULL,
                                    HEAP_PROGRAM_OBJECTS };
    // A seccomp filter is inherited.
    if (path && !load(heap_library.is_sandboxed))
        preload.program = searches ? heap_program_named(path) : heap_program_at(folder_fd, path);
    return preload;
}

// The result lasts until the calling function returns.
#define ADJUSTED(environment, folder_fd, path, searches)                                     \
    ({                                                                                       \
        struct heap_preload preload = preload_for(folder_fd, path, searches);                \
        size_t room = heap_environment_room(environment, &preload);                          \
        room ? heap_environment_adjust(environment, &preload, alloca(room)) : (environment); \
    })

static int run(const char *path, bool searches, char *const *arguments, char *const *environment)
{
    environment = ADJUSTED(environment, AT_FDCWD, path, searches);
    return (searches ? next.execvpe : next.execve)(path, arguments, environment);
}

HOOK(int, execve, (const char *path, char *const *arguments, char *const *environment))
{
    return run(path, false, arguments, environment);
}

HOOK(int, execv, (const char *path, char *const *arguments))
{
    return run(path, false, arguments, environ);
}

HOOK(int, execvpe, (const char *name, char *const *arguments, char *const *environment))
{
    return run(name, true, arguments, environment);
}

HOOK(int, execvp, (const char *name, char *const *arguments))
{
    return run(name, true, arguments, environ);
}

HOOK(int, fexecve, (int fd, char *const *arguments, char *const *environment))
{
    environment = ADJUSTED(environment, fd, "", false);
    return next.fexecve(fd, arguments, environment);
}

// Not every C library has it.
HOOK(int, execveat,
     (int folder_fd, const char *path, char *const *arguments, char *const *environment, int flags))
{
    environment = ADJUSTED(environment, folder_fd, path, false);
    long result = raw_call(execveat, folder_fd, path, arguments, environment, flags);
    errno = (int)-result;
    return -1;
}

enum list_form { PLAIN, SEARCHES, HAS_ENVIRONMENT };

static int run_list(const char *path, enum list_form form, const char *first, va_list list)
{
    size_t count = 1;
    va_list copy;
    va_copy(copy, list);
    for (const char *argument = first; argument; argument = va_arg(copy, const char *))
        count++;
    va_end(copy);
    const char **arguments = alloca(count * sizeof(*arguments));
    for (size_t i = 0; i < count; i++)
        arguments[i] = i ? va_arg(list, const char *) : first;
    return run(path, form == SEARCHES, (char *const *)arguments,
               form == HAS_ENVIRONMENT ? va_arg(list, char **) : environ);
}

#define DEFINE_LIST_HOOK(name, form)                            \
    HOOK(int, name, (const char *path, const char *first, ...)) \
    {                                                           \
        va_list list;                                           \
        va_start(list, first);                                  \
        int result = run_list(path, form, first, list);         \
        va_end(list);                                           \
        return result;                                          \
    }
DEFINE_LIST_HOOK(execl, PLAIN)
DEFINE_LIST_HOOK(execlp, SEARCHES)
DEFINE_LIST_HOOK(execle, HAS_ENVIRONMENT)

HOOK(int, posix_spawn,
     (pid_t * pid, const char *path, const posix_spawn_file_actions_t *actions,
      const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment))
{
    environment = ADJUSTED(environment, AT_FDCWD, path, false);
    return next.posix_spawn(pid, path, actions, attributes, arguments, environment);
}

HOOK(int, posix_spawnp,
     (pid_t * pid, const char *name, const posix_spawn_file_actions_t *actions,
      const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment))
{
    environment = ADJUSTED(environment, AT_FDCWD, name, true);
    return next.posix_spawnp(pid, name, actions, attributes, arguments, environment);
}

// These two take no environment but the process's own. If the shell could not load the library,
// neither can any later program.
static void prepare_for_shell(void)
{
    heap_ensure_started();
    if (load(heap_library.is_sandboxed) ||
        raw_call(faccessat, AT_FDCWD, heap_library.path, R_OK) < 0)
        heap_environment_erase(environ, heap_library.path);
}

HOOK(int, system, (const char *command))
{
    prepare_for_shell();
    return next.system(command);
}

HOOK(void *, popen, (const char *command, const char *mode))
{
    prepare_for_shell();
    return next.popen(command, mode);
}
