// A recording, through one report or export. Mutations would never get past a checksum, so the
// input holds the chunks' bodies in the clear:
//
//     COMMAND SELECTION SELECTION (KIND BODY "\xfe\xfd\xfc")...
//
// The first three bytes choose from the tables below. A kind with its top bit set stands for bytes
// that go into the file as they are.
#include "app/commands.h"
#include "base/scope.h"
#include "export/format.h"
#include "fuzz.h"

#define SEPARATOR "\xfe\xfd\xfc"

static const struct use {
    int (*command)(int argc, char **argv);
    const char *words[3];
} uses[] = {
    { command_info, { "info" } },
    { command_info, { "info", "--json" } },
    { command_report, { "report" } },
    { command_report, { "report", "--json" } },
    { command_report, { "report", "--by=tree" } },
    { command_report, { "report", "--by=callers", "--json" } },
    { command_report, { "report", "--by=line" } },
    { command_report, { "report", "--by=thread" } },
    { command_report, { "report", "--by=module" } },
    { command_report, { "report", "--by=task" } },
    { command_report, { "report", "--by=wait" } },
    { command_report, { "report", "--by=gil" } },
    { command_report, { "report", "--by=gil", "--json" } },
    { command_diff, { "diff" } },
    { command_diff, { "diff", "--json" } },
};

static const char *const selections[] = {
    "--no-source",  "--measure=cpu",    "--measure=off-cpu", "--measure=gil-wait", "--measure=task",
    "--frames=all", "--frames=python",  "--root=process",    "--root=thread",      "--root=none",
    "--pid=100",    "--thread=main",    "--from=2ms",        "--to=9ms",           "--focus=w",
    "--function",   "--full-filenames",
};

static void pack(struct cursor *in, struct buffer *file)
{
    static struct chunk_codec codec;
    struct file_header header = { RECORDING_MAGIC, RECORDING_VERSION, 0 };
    buffer_add(file, &header, sizeof(header));
    while (cursor_left(in)) {
        u8 kind = cursor_u8(in);
        const u8 *end = memmem(in->at, cursor_left(in), SEPARATOR, strlen(SEPARATOR)) ?: in->end;
        struct bytes body = cursor_bytes(in, (size_t)(end - in->at));
        cursor_skip(in, strlen(SEPARATOR));
        if (kind & 0x80)
            buffer_add(file, body.data, body.size);
        else
            fuzz_check(chunk_encode(&codec, kind, body, file));
    }
}

static struct use choose(u8 choice)
{
    size_t format_count = 0;
    while (format_at(format_count))
        format_count++;
    size_t index = choice % (array_count(uses) + format_count);
    if (index < array_count(uses))
        return uses[index];
    return (struct use){ command_export,
                         { "export", "-f", format_at(index - array_count(uses))->name } };
}

void fuzz_one(struct bytes input)
{
    struct cursor in = cursor_over(input);
    struct use use = choose(cursor_u8(&in));
    const char *words[12] = { 0 };
    size_t count = 0;
    for (; count < array_count(use.words) && use.words[count]; count++)
        words[count] = use.words[count];
    for (int i = 0; i < 2; i++) {
        const char *selection = selections[cursor_u8(&in) % array_count(selections)];
        if (use.command != command_info)
            words[count++] = selection;
    }
    if (use.command == command_export) {
        words[count++] = "--no-source";
        words[count++] = "--output=-";
    }

    scoped(buffer_free) struct buffer file = { 0 };
    pack(&in, &file);
    const char *path = fuzz_file_of(buffer_bytes(&file)).path;
    words[count++] = path;
    if (use.command == command_diff)
        words[count++] = path;
    fuzz_command(use.command, words);
}
