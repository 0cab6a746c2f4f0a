// stackline view
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/common/formats.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/options/command.h"
#include "cli/view/browser.h"
#include "cli/view/file_server.h"

// In the order of --in's choices. The built-in one has no origin.
static const struct viewer {
    const char *format;
    const char *origin;
    const char *link; // What stands between the origin and the file's URL.
    bool link_encodes;
    const char *file_name;
    u16 port;
} viewers[] = {
    { .format = "html" },
    { "firefox", "https://profiler.firefox.com", "/from-url/", true, "stackline.json", 0 },
    // Perfetto's content security policy lets it fetch from this local port alone.
    { "perfetto", "https://ui.perfetto.dev", "/#!/?url=", false, "stackline.pftrace", 9001 },
};

struct view_options {
    u32 viewer;
    bool no_open;
    struct selection selection;
};

#define OPTION_VALUES struct view_options
static const struct option_row option_table[] = {
    { "in", 0, "VIEWER",
      "builtin (default), one page that needs no network; or firefox or perfetto, which load the "
      "profile from this machine until Ctrl-C; nothing is uploaded",
      SETS_CHOICE(viewer, "builtin|firefox|perfetto") },
    { "no-open", 0, NULL, "start no browser, and only print the address", SETS_FLAG(no_open) },
    { FROM_GROUP(selection_options, selection), .title = "Selection" },
    { 0 },
};
#undef OPTION_VALUES

static struct error *export_to(int fd, const char *name, const struct view_options *options,
                               struct operands operands)
{
    const struct format *format = NULL;
    scoped(input_close) struct input input = { 0 };
    scoped(output_close) struct output out = { 0 };
    struct error *err = formats_parse(viewers[options->viewer].format, &format);
    if (!err)
        err = input_open_for_export(&input, operands.items, operands.count, &options->selection);
    if (!err)
        err = output_open_fd(&out, fd, name);
    if (!err)
        err = format_write(format, &input.profile, &out);
    if (!err)
        formats_tell_of_source(&options->selection, out.source_files);
    return err;
}

// "user@host", as ssh would reach this machine. The caller frees it.
static char *ssh_destination(void)
{
    char host[HOST_NAME_MAX + 1] = "HOST";
    gethostname(host, sizeof(host) - 1);
    const struct passwd *user = browser_sudo_user();
    if (!user)
        user = getpwuid(getuid());
    return text_format("%s@%s", user ? user->pw_name : "USER", host);
}

// Prints the address, and returns whether a browser has it.
static bool show(const char *address, const struct view_options *options)
{
    puts(address);
    fflush(stdout);
    if (options->no_open)
        return false;
    bool opened = browser_open(address);
    fputs(opened ? "Opened that in your browser.\n" : "No browser could be started here.\n",
          stderr);
    return opened;
}

static struct error *view_page(const struct view_options *options, struct operands operands)
{
    const char *wanted = getenv("TMPDIR");
    if (!wanted || !*wanted)
        wanted = P_tmpdir;
    scoped(memory_free) char *folder = realpath(wanted, NULL);
    scoped(memory_free) char *path =
        folder ? text_format("%s/stackline-XXXXXX.html", folder) : NULL;
    scoped(fd_close) int fd = path ? mkostemps(path, strlen(".html"), O_CLOEXEC) : -1;
    if (fd < 0)
        return error_hint(error_from_errno("cannot write the page in %s", wanted),
                          "Set TMPDIR to a folder that you can write in.");

    struct error *err = export_to(fd, path, options, operands);
    const struct passwd *user = browser_sudo_user();
    if (!err && user && fchown(fd, user->pw_uid, user->pw_gid) < 0)
        err = error_from_errno("cannot give %s to %s", path, user->pw_name);
    if (err) {
        unlink(path);
        return err;
    }

    if (!show(path, options)) {
        scoped(memory_free) char *destination = ssh_destination();
        fprintf(stderr,
                "Open that file in a browser; it needs nothing else. From another machine:\n"
                "  scp %s:%s .\n",
                destination, path);
    }
    return NULL;
}

static char *viewer_link(const struct viewer *viewer, const struct file_server *server)
{
    scoped(memory_free) char *url =
        text_format("http://127.0.0.1:%u%s", server->port, server->path);
    scoped(buffer_free) struct buffer link = { 0 };
    buffer_printf(&link, "%s%s", viewer->origin, viewer->link);
    for (const char *c = url; *c; c++)
        buffer_printf(&link, viewer->link_encodes && strchr(":/", *c) ? "%%%02X" : "%c", *c);
    return text_copy(buffer_text(&link));
}

static struct error *view_hosted(const struct view_options *options, struct operands operands)
{
    const struct viewer *viewer = &viewers[options->viewer];
    scoped(fd_close) int fd = memfd_create("profile", MFD_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot hold the profile in memory");
    struct error *err = export_to(fd, "the profile", options, operands);
    if (err)
        return err;

    scoped(file_server_close) struct file_server server = { 0 };
    err = file_server_open(&server, viewer->port, viewer->origin, viewer->file_name);
    if (err && err->code == EADDRINUSE)
        return error_hint(err,
                          "The viewer accepts no other port. End what uses it, or open the file of "
                          "\"stackline export -f %s\" at %s.",
                          viewer->format, viewer->origin);
    if (err)
        return err;

    scoped(memory_free) char *link = viewer_link(viewer, &server);
    if (!show(link, options) || getenv("SSH_CONNECTION")) {
        scoped(memory_free) char *destination = ssh_destination();
        fprintf(stderr,
                "Open that address in a browser. On another machine, first run:\n"
                "  ssh -N -L %u:127.0.0.1:%u %s\n",
                server.port, server.port, destination);
    }
    fprintf(stderr, "Serving the profile on 127.0.0.1:%u. Press Ctrl-C to stop.\n", server.port);
    return file_server_serve(&server, fd);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct view_options options = { .selection.source = SOURCE_WHOLE };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &options, &operands, &status))
        return status;
    bool hosted = viewers[options.viewer].origin != NULL;
    return cli_fail(hosted ? view_hosted(&options, operands) : view_page(&options, operands));
}

const struct command view_command = {
    .name = "view",
    .summary = "open a recording in your browser",
    .usage = "[FILE...] [--in VIEWER] [--no-open] [SELECTION]",
    .description = "Opens recordings (default " DEFAULT_RECORDING
                   "), merged, in your browser. $BROWSER chooses it.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .examples = "stackline view\n"
                "stackline view run.sl --in firefox",
    .run = run_command,
};
