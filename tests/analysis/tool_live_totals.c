// tool_live_totals FILE STEP BY FRAMES [reset=SIZE] [thread=ID] [save=PATH] [callee=NAME]...
//
// Lets a copy of a recording grow by STEP bytes at a time, and follows it as `top` does. Prints the
// spans, a line for each thread and a line for each row, with times in nanoseconds.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "analysis/live_totals.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/options.h"

static const char *setting(const char *argument, const char *prefix)
{
    return text_starts_with(argument, prefix) ? argument + strlen(prefix) : NULL;
}

static struct error *follow(struct tally *tally, struct bytes file, size_t step, size_t reset_at)
{
    for (size_t at = 0; at < file.size; at += step) {
        struct bytes part = { file.data + at, min_u64(step, file.size - at) };
        if (!file_write_all(tally->follower.fd, part))
            return error_from_errno("write");
        struct error *err = tally_update(tally);
        if (err)
            return err;
        if (at + part.size == reset_at)
            tally_reset(tally);
    }
    return NULL;
}

static struct error *apply(struct tally *tally, const char *argument)
{
    const char *path = setting(argument, "save=");
    if (path) {
        scoped(fd_close) int fd = creat(path, 0600);
        return follower_save(&tally->follower, fd) ? NULL : error_from_errno("save");
    }
    const char *thread = setting(argument, "thread="), *callee = setting(argument, "callee=");
    if (thread)
        tally->view.thread = (u32)strtoul(thread, NULL, 10);
    for (u32 row = 1; callee && row < tally->rows.count; row++) {
        if (text_equal(tally_row_name(tally, row), callee))
            vector_push(&tally->view.callees, row);
    }
    if (thread || callee)
        tally_recount(tally);
    return NULL;
}

static void print(const struct tally *tally)
{
    printf("span %lu %lu -\n", tally->span_ns[TALLY_RECENT], tally->span_ns[TALLY_ALL]);
    for (size_t i = 0; i < tally->threads.count; i++) {
        const struct tally_thread *thread = &tally->threads.items[i];
        printf("thread %lu %lu %lu %zu\n", thread->cpu_ns[TALLY_ALL], thread->gil_ns[TALLY_ALL],
               thread->gil_wait_ns[TALLY_ALL], i);
    }
    for (u32 i = 0; i < tally->rows.count; i++) {
        const struct tally_row *row = &tally->rows.items[i];
        if (row->total_ns[TALLY_ALL])
            printf("row %lu %lu %lu %lu %s\n", row->own_ns[TALLY_RECENT],
                   row->total_ns[TALLY_RECENT], row->own_ns[TALLY_ALL], row->total_ns[TALLY_ALL],
                   tally_row_name(tally, i));
    }
}

int main(int argc, char **argv)
{
    scoped(buffer_free) struct buffer file = { 0 };
    if (argc < 5 || !file_read(argv[1], 1 << 30, &file))
        return STATUS_USAGE;
    struct selection selection = { 0 };
    scoped(fd_close) int fd = -1;
    if (cli_fail(cli_parse_choice("FRAMES", argv[4], "mixed|python|all", &selection.frames)) ||
        cli_fail(file_open_private(&fd)))
        return STATUS_FAILURE;

    scoped(tally_close) struct tally tally;
    tally_open(&tally, fd, &selection);
    tally.view.key = text_equal(argv[3], "line") ? RANK_BY_LINE : RANK_BY_FUNCTION;
    const char *reset = argc > 5 ? setting(argv[5], "reset=") : NULL;
    struct error *err = follow(&tally, buffer_bytes(&file), strtoul(argv[2], NULL, 10),
                               reset ? strtoul(reset, NULL, 10) : 0);
    for (int i = 5; i < argc && !err; i++)
        err = apply(&tally, argv[i]);
    print(&tally);
    return cli_fail(err);
}
