#include "cli/common/input.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "analysis/redact/redaction.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/input_time.h"

static struct error *open_input(struct input *input, char *const *paths, size_t count,
                                const struct selection *selection, bool redacts)
{
    static const char *const default_paths[] = { DEFAULT_RECORDING };

    *input = (struct input){ 0 };
    struct selection timed = *selection;
    struct error *err = input_open_in_time(count ? (const char *const *)paths : default_paths,
                                           count ? count : 1, &timed, &input->recording);
    if (err && !count && err->code == ENOENT)
        return error_hint(err, "Name a recording, or make one: stackline record -- COMMAND");
    if (err)
        return err;

    const struct recording *recording = input->recording;
    for (size_t i = recording->first_reader_note; i < recording->notes.count; i++)
        log_warning("%s", tables_text(&recording->tables, recording->notes.items[i]));
    if (redacts)
        recording_redact(input->recording, selection->thread);
    err = profile_open(&input->profile, input->recording, &timed);
    const char *path =
        !err && selection->own_paths[0] ? profile_origins(&input->profile)->unmatched_path : NULL;
    if (path)
        log_warning("--own %s: no code of the recording is there", path);
    u64 skipped = input->profile.counts.undecodable_chunks;
    if (skipped)
        log_warning("%" PRIu64 " chunk%s of samples could not be decoded", skipped,
                    text_plural(skipped));
    return err;
}

struct error *input_open(struct input *input, char *const *paths, size_t count,
                         const struct selection *selection)
{
    return open_input(input, paths, count, selection, false);
}

struct error *input_open_for_export(struct input *input, char *const *paths, size_t count,
                                    const struct selection *selection)
{
    return open_input(input, paths, count, selection, !selection->command_lines);
}

void input_close(struct input *input)
{
    profile_close(&input->profile);
    recording_close(take(input->recording));
}

void input_add_operand(struct buffer *out, const char *path)
{
    buffer_add_text(out, *path == '-' && path[1] ? " ./" : " ");
    text_add_quoted(out, path);
}

static bool is_file(const char *path, const struct stat *wanted)
{
    struct stat file;
    return stat(path, &file) == 0 && file.st_dev == wanted->st_dev && file.st_ino == wanted->st_ino;
}

struct error *input_check_output(const struct input *input, const char *path)
{
    const struct recording *recording = input->recording;
    struct stat output;
    if (stat(path, &output) < 0)
        return NULL;
    bool is_input = false;
    for (size_t i = 0; i < recording->files.count; i++)
        is_input |= is_file(recording->files.items[i].path, &output);
    for (size_t i = 0; i < recording->copies.count; i++)
        is_input |= is_file(recording->copies.items[i].path, &output);
    return is_input ? error_new("cannot write %s: it is the recording that is being read", path)
                    : NULL;
}
