// stackline report
#include "cli/report/report.h"

#include <math.h>

#include "analysis/label_ranking.h"
#include "analysis/tree_rows.h"
#include "analysis/waits/task_ranking.h"
#include "analysis/zones/zone_weights.h"
#include "base/scope.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/options/command.h"
#include "cli/report/zones.h"

enum { MOST_SLOWEST = 1000000 };

// 0 is no limit.
struct limits {
    u32 rows;
    u32 levels;
    double min_percent;
};

struct report_options {
    u32 kind; // enum report_kind
    bool kind_given;
    u32 slowest;
    u32 by_total;
    bool json;
    bool all;
    struct limits limits;
    bool rows_given, levels_given, min_given;
    struct selection selection;
};

#define OPTION_VALUES struct report_options
static const struct option_row option_table[] = {
    { "by", 0, "WHAT",
      "function (default), line, tree, callers, module, thread, process, task, zone, label; and "
      "after "
      "record --idle: wait, lock, gil",
      SETS_CHOICE(kind, REPORT_KINDS), NOTES_GIVEN(kind_given) },
    { "slowest", 0, "N", "with --by zone: the N single zones that took longest",
      SETS_UINT(slowest, 1, MOST_SLOWEST) },
    { "sort", 0, "ORDER", "self (default) or total, for the lists",
      SETS_CHOICE(by_total, "self|total") },
    { "limit", 'n', "N", "keep the N heaviest rows; 0 for no limit",
      SETS_UINT(limits.rows, 0, INT32_MAX), NOTES_GIVEN(rows_given) },
    { "min-percent", 0, "P", "leave out rows with under P% of the total",
      SETS_PERCENT(limits.min_percent), NOTES_GIVEN(min_given) },
    { "depth", 0, "N", "keep N levels of tree and callers; 0 for no limit",
      SETS_UINT(limits.levels, 0, INT32_MAX), NOTES_GIVEN(levels_given) },
    { "all", 0, NULL, "no limit but those given", SETS_FLAG(all) },
    { "json", 0, NULL, "write {\"rows\": [...]}", SETS_FLAG(json) },
    { FROM_GROUP(selection_options, selection), .title = "Selection" },
    { 0 },
};
#undef OPTION_VALUES

// Text is cut to what a person reads. JSON is whole, but for callers, which can outgrow any disk.
static struct limits default_limits(const struct report_options *options)
{
    if (options->all || (options->json && options->kind != REPORT_CALLERS))
        return (struct limits){ 0 };
    if (options->json)
        return (struct limits){ .rows = 100000, .levels = 64 };
    if (options->kind == REPORT_CALLERS)
        return (struct limits){ .rows = 80, .levels = 5, .min_percent = 0.5 };
    if (options->kind == REPORT_TREE)
        return (struct limits){ .rows = 120, .min_percent = 1 };
    return (struct limits){ .rows = 30 };
}

static struct limits chosen_limits(const struct report_options *options)
{
    struct limits limits = default_limits(options);
    return (struct limits){
        options->rows_given ? options->limits.rows : limits.rows,
        options->levels_given ? options->limits.levels : limits.levels,
        options->min_given ? options->limits.min_percent : limits.min_percent,
    };
}

static void build_list(struct report *report, bool by_total, u32 max_rows, u64 min_weight)
{
    static const enum ranking_key keys[] = {
        [REPORT_FUNCTION] = RANK_BY_FUNCTION, [REPORT_LINE] = RANK_BY_LINE,
        [REPORT_MODULE] = RANK_BY_MODULE,     [REPORT_THREAD] = RANK_BY_THREAD,
        [REPORT_PROCESS] = RANK_BY_PROCESS,
    };
    struct ranking *ranking = &report->ranking;
    if (report->kind == REPORT_TASK)
        task_ranking_build(ranking, report->profile);
    else if (report->kind == REPORT_LABEL)
        label_ranking_build(ranking, report->profile);
    else if (report->kind == REPORT_ZONE)
        zone_weights_build(ranking, report->profile);
    else
        ranking_build(ranking, report->profile, keys[report->kind]);
    if (by_total)
        ranking_sort_by_total(ranking);

    struct ranking_row *rows = ranking->rows.items;
    while (ranking->rows.count && !vector_last(&ranking->rows).total_samples)
        ranking->rows.count--;
    size_t kept = 0;
    for (size_t i = 0; i < ranking->rows.count && (!max_rows || kept < max_rows); i++) {
        if ((by_total ? rows[i].total_weight : rows[i].self_weight) >= min_weight)
            rows[kept++] = rows[i];
    }
    report->complete = kept == ranking->rows.count;
    ranking->rows.count = kept;
}

static void build(struct report *report, const struct report_options *options)
{
    struct limits limits = chosen_limits(options);
    double whole = (double)report->profile->counts.weight;
    u64 min_weight = (u64)ceil(fmin(limits.min_percent, 101) * whole / 100);
    if (!report_is_outline(report->kind)) {
        build_list(report, options->by_total, limits.rows, min_weight);
        return;
    }
    struct tree_rows_request request = {
        .callers = report->kind == REPORT_CALLERS,
        .fold_recursion = report->kind == REPORT_CALLERS || !(options->json || options->all),
        .max_rows = limits.rows,
        .max_levels = limits.levels,
        .min_weight = min_weight,
    };
    report->complete = tree_rows_build(&report->ranking, report->profile, &request);
}

static void write_report(struct report *report, const struct report_options *options,
                         struct output *out)
{
    struct limits limits = chosen_limits(options);
    struct row_limit limit = { limits.rows, limits.min_percent };
    if (report->kind == REPORT_WAIT) {
        report_waits(report, limit, options->json, out);
    } else if (report->kind == REPORT_LOCK) {
        report_locks(report, limit, options->json, out);
    } else if (options->slowest) {
        report_slowest(report, options->slowest, options->json, out);
    } else if (report->kind == REPORT_GIL) {
        report_gil(report, limit, options->json, out);
    } else if (report_times_zones(report)) {
        report_zones(report, limit, options->by_total, options->json, out);
    } else {
        build(report, options);
        (options->json ? report_write_json : report_write_text)(report, out);
    }
}

static struct error *check_waits(const struct profile *profile, enum report_kind kind)
{
    if (!recording_has_waits(profile->recording))
        return error_hint(
            error_new("the recording holds no waits%s%s", kind == REPORT_GIL ? " for the GIL" : "",
                      recording_has_time(profile->recording) ? ", only time on the CPU" : ""),
            "Record with --idle to get the time off the CPU too.");
    enum measure measure = profile->selection.measure;
    if (measure == MEASURE_CPU || measure == MEASURE_TASK || measure == MEASURE_TYPED)
        return error_new("--measure %s leaves out the waits that this report lists",
                         profile_measure_name(profile));
    return NULL;
}

static struct error *check_kind(const struct profile *profile, enum report_kind kind)
{
    if (kind == REPORT_WAIT || kind == REPORT_LOCK || kind == REPORT_GIL)
        return check_waits(profile, kind);
    const struct recording *recording = profile->recording;
    if (kind == REPORT_ZONE && !zones_any_named(&recording->zones) && !recording->losses.zones)
        return error_hint(error_new("the recording holds no zones"),
                          "A program makes them with stackline.h, the Python package stackline, or "
                          "marker files.");
    if (kind == REPORT_LABEL && !recording->zones.chunks.count && !recording->zones.scopes.count)
        return error_hint(error_new("the recording has no labels"),
                          "A program sets them with stackline.h, the Python package stackline, or "
                          "Go's runtime/pprof.");
    return NULL;
}

static struct error *run(const struct report_options *options, struct operands operands)
{
    scoped(input_close) struct input input = { 0 };
    scoped(output_close) struct output out = { 0 };
    struct selection selection = options->selection;
    selection.tasks_only = options->kind == REPORT_TASK;
    selection.merges_threads = options->kind != REPORT_THREAD && options->kind != REPORT_PROCESS;
    selection.ends_at_sites = options->kind != REPORT_TREE;
    struct error *err = input_open(&input, operands.items, operands.count, &selection);
    if (!err)
        err = check_kind(&input.profile, options->kind);
    if (!err)
        err = output_open(&out, "-", false);
    if (err)
        return err;

    scoped(buffer_free) struct buffer names = { 0 };
    for (size_t i = 0; i < operands.count; i++)
        input_add_operand(&names, operands.items[i]);
    struct report report = {
        .profile = &input.profile,
        .kind = options->kind,
        .leads_with_own =
            !options->kind_given && !options->by_total && selection.frames == FRAMES_MIXED,
        .operands = buffer_text(&names),
    };
    write_report(&report, options, &out);
    if (!options->json)
        report_add_warnings(&report, &out.buffer);
    ranking_free(&report.ranking);
    return output_finish(&out);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct report_options options = { 0 };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &options, &operands, &status))
        return status;
    if (options.slowest && options.kind_given && options.kind != REPORT_ZONE)
        return command_fail_usage(command, error_new("--slowest goes only with --by zone"));
    options.kind = options.slowest ? REPORT_ZONE : options.kind;
    return cli_finish(run(&options, operands));
}

const struct command report_command = {
    .name = "report",
    .summary = "say where the time or the memory went",
    .usage = "[FILE...] [--by WHAT] [--json] [SELECTION]",
    .description =
        "Says where the time or the memory of recordings (default " DEFAULT_RECORDING ") went.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .examples = "stackline report\n"
                "stackline report run.sl --by line --frames python\n"
                "stackline report --by tree --frames own\n"
                "stackline report --by callers --focus malloc\n"
                "stackline report --by wait --from 1s --to 2s\n"
                "stackline record --memory -- ./app && stackline report --measure live --by line",
    .run = run_command,
};
