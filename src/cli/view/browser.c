#include "cli/view/browser.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <wordexp.h>

#include "base/fs/user_credentials.h"
#include "base/scope.h"
#include "base/text.h"

// A launcher ends at once, and a browser runs on. One that has not failed by then has started.
enum { PATIENCE_MS = 1000, STEP_MS = 10 };

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool under_sudo(void)
{
    u32 uid, gid;
    return user_credentials_sudo_user(&uid, &gid);
}

const struct passwd *browser_sudo_user(void)
{
    u32 uid, gid;
    return user_credentials_sudo_user(&uid, &gid) ? getpwuid(uid) : NULL;
}

static bool leave_root(void)
{
    const struct passwd *user = browser_sudo_user();
    if (!user)
        return false;
    // sudo removes this, and it is how a browser finds the desktop and its running self.
    scoped(memory_free) char *runtime_folder = text_format("/run/user/%u", user->pw_uid);
    setenv("XDG_RUNTIME_DIR", runtime_folder, true);
    setenv("HOME", user->pw_dir, true);
    setenv("USER", user->pw_name, true);
    setenv("LOGNAME", user->pw_name, true);
    uid_t uid = user->pw_uid;
    gid_t gid = user->pw_gid;
    return initgroups(user->pw_name, gid) == 0 && setgid(gid) == 0 && setuid(uid) == 0;
}

// Away from the terminal, so that Ctrl-C spares the browser and its chatter is not shown.
static bool detach(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return null >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(null, STDOUT_FILENO) >= 0 &&
           dup2(null, STDERR_FILENO) >= 0;
}

// The address takes the place of %s, or else goes last. No shell sees it. Returns only on failure.
static void execute(const char *command, const char *address)
{
    wordexp_t words;
    if (wordexp(command, &words, WRDE_NOCMD) != 0 || !words.we_wordc)
        return;
    char **arguments = alloc_zeroed(words.we_wordc + 2, sizeof(*arguments));
    arguments[words.we_wordc] = (char *)address;
    for (size_t i = 0; i < words.we_wordc; i++) {
        char *word = words.we_wordv[i];
        const char *slot = strstr(word, "%s");
        arguments[i] =
            slot ? text_format("%.*s%s%s", (int)(slot - word), word, address, slot + 2) : word;
        if (slot)
            arguments[words.we_wordc] = NULL;
    }
    execvp(arguments[0], arguments);
    free((void *)arguments);
}

static bool launch(const char *command, const char *address)
{
    int executed[2]; // Closes when the child has run the command or given up.
    if (pipe2(executed, O_CLOEXEC) < 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        if (detach() && (!under_sudo() || leave_root()))
            execute(command, address);
        _exit(127);
    }
    close(executed[1]);
    poll(&(struct pollfd){ .fd = executed[0], .events = POLLIN }, 1, 10 * PATIENCE_MS);
    close(executed[0]);
    if (child < 0)
        return false;

    for (int waited_ms = 0; waited_ms < PATIENCE_MS; waited_ms += STEP_MS) {
        int status = 0;
        if (waitpid(child, &status, WNOHANG) != 0)
            return status == 0;
        poll(NULL, 0, STEP_MS);
    }
    return true;
}

bool browser_open(const char *address)
{
    if (setting("BROWSER")) {
        scoped(memory_free) char *commands = text_copy(setting("BROWSER"));
        for (char *rest = commands; rest;) {
            if (launch(strsep(&rest, ":"), address))
                return true;
        }
        return false;
    }
    // Without a desktop, xdg-open would fall back on a text browser, which cannot draw the page.
    return (setting("DISPLAY") || setting("WAYLAND_DISPLAY")) && launch("xdg-open", address);
}
