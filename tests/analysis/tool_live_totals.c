// tool_live_totals FILE STEP BY FRAMES [reset=SIZE] [thread=ID] [save=PATH] [callee=NAME]...
//                  [measure=NAME]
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
#include "cli/options/status.h"
#include "cli/options/table.h"

static const char *setting(const char *argument, const char *prefix)
{
    return text_starts_with(argument, prefix) ? argument + strlen(prefix) : NULL;
}

static struct error *follow(struct live_totals *live_totals, struct bytes file, size_t step,
                            size_t reset_at)
{
    for (size_t at = 0; at < file.size; at += step) {
        struct bytes part = { file.data + at, min_u64(step, file.size - at) };
        if (!file_write_all(live_totals->tail_reader.fd, part))
            return error_from_errno("write");
        struct error *err = live_totals_update(live_totals);
        if (err)
            return err;
        if (at + part.size == reset_at)
            live_totals_reset(live_totals);
    }
    return NULL;
}

static struct error *apply(struct live_totals *live_totals, const char *argument)
{
    const char *path = setting(argument, "save=");
    if (path) {
        scoped(fd_close) int fd = creat(path, 0600);
        return tail_reader_save(&live_totals->tail_reader, fd) ? NULL : error_from_errno("save");
    }
    const char *thread = setting(argument, "thread="), *callee = setting(argument, "callee=");
    if (thread)
        live_totals->view.thread = (u32)strtoul(thread, NULL, 10);
    for (u32 row = 1; callee && row < live_totals->rows.count; row++) {
        if (text_equal(live_totals_row_name(live_totals, row), callee))
            vector_push(&live_totals->view.callees, row);
    }
    if (thread || callee)
        live_totals_recount(live_totals);
    return NULL;
}

static void print(const struct live_totals *live_totals)
{
    printf("span %lu %lu -\n", live_totals->span_ns[LIVE_TOTALS_RECENT],
           live_totals->span_ns[LIVE_TOTALS_ALL]);
    for (size_t i = 0; i < live_totals->threads.count; i++) {
        const struct live_totals_thread *thread = &live_totals->threads.items[i];
        printf("thread %lu %lu %lu %zu\n", thread->cpu_ns[LIVE_TOTALS_ALL],
               thread->gil_ns[LIVE_TOTALS_ALL], thread->gil_wait_ns[LIVE_TOTALS_ALL], i);
    }
    for (u32 i = 0; i < live_totals->rows.count; i++) {
        const struct live_totals_row *row = &live_totals->rows.items[i];
        if (row->total_weight[LIVE_TOTALS_ALL])
            printf("row %lu %lu %lu %lu %s\n", row->own_weight[LIVE_TOTALS_RECENT],
                   row->total_weight[LIVE_TOTALS_RECENT], row->own_weight[LIVE_TOTALS_ALL],
                   row->total_weight[LIVE_TOTALS_ALL], live_totals_row_name(live_totals, i));
    }
}

int main(int argc, char **argv)
{
    scoped(buffer_free) struct buffer file = { 0 };
    if (argc < 5 || !file_read(argv[1], 1 << 30, &file))
        return STATUS_USAGE;
    struct selection selection = { 0 };
    scoped(fd_close) int fd = -1;
    if (cli_fail(option_parse_choice("FRAMES", argv[4], "mixed|python|all|managed",
                                     &selection.frames)) ||
        cli_fail(file_open_private(&fd)))
        return STATUS_FAILURE;

    if (argc > 5 && setting(argv[5], "measure="))
        selection_set_measure(&selection, setting(argv[5], "measure="));
    scoped(live_totals_close) struct live_totals live_totals;
    live_totals_open(&live_totals, fd, &selection);
    live_totals.view.key = text_equal(argv[3], "line") ? RANK_BY_LINE : RANK_BY_FUNCTION;
    const char *reset = argc > 5 ? setting(argv[5], "reset=") : NULL;
    struct error *err = follow(&live_totals, buffer_bytes(&file), strtoul(argv[2], NULL, 10),
                               reset ? strtoul(reset, NULL, 10) : 0);
    for (int i = 5; i < argc && !err; i++)
        err = apply(&live_totals, argv[i]);
    print(&live_totals);
    return cli_fail(err);
}
