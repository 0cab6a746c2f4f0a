// stackline diff

#include "analysis/measure.h"
#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands/diff_gate.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/common/text_table.h"
#include "cli/options/command.h"
#include "cli/report/function_tables.h"
#include "cli/report/remarks.h"
#include "cli/report/weights.h"
#include "export/flamegraph/differential.h"

enum { DEFAULT_LIMIT = 15 };

struct diff_options {
    const char *graph_path;
    bool gated;
    double fail_above_percent;
    bool json, normalise, all;
    u32 limit; // Of each table; 0 for none.
    struct selection selection;
    struct selection before_time; // Only its `from` and `to`.
};

static struct error *check_before_time(void *values, const char *name, const char *text)
{
    struct diff_options *options = values;
    struct error *err = selection_check_time(&options->before_time);
    return err ? error_wrap(err, "%s", name) : NULL;
}

#define OPTION_VALUES struct diff_options
static const struct option_row option_table[] = {
    { "fail-above", 0, "PERCENT",
      "exit with status 1 if the total, an own function with the libraries that it calls, or any "
      "function's self time grew beyond noise by over "
      "PERCENT of the earlier total",
      SETS_PERCENT(fail_above_percent), NOTES_GIVEN(gated) },
    { "before-from", 0, "TIME", "where BEFORE begins; --from is then for AFTER",
      SETS_TEXT(before_time.from), .apply = check_before_time },
    { "before-to", 0, "TIME", "where BEFORE ends; --to is then for AFTER",
      SETS_TEXT(before_time.to), .apply = check_before_time },
    { "normalize", 0, NULL, "compare shares: scale AFTER to the total of BEFORE",
      SETS_FLAG(normalise) },
    { "output", 'o', "OUT", "also write a differential flame graph, as .html or .svg",
      SETS_FILE(graph_path) },
    { "limit", 'n', "N", "rows in each table (default 15); 0 for no limit",
      SETS_UINT(limit, 0, INT32_MAX) },
    { "all", 0, NULL, "also list the functions that stayed within noise", SETS_FLAG(all) },
    { "json", 0, NULL, "write every function as JSON", SETS_FLAG(json) },
    { FROM_GROUP(selection_options, selection), .title = "Selection" },
    { 0 },
};
#undef OPTION_VALUES

static void put_change(struct json *json, enum unit unit, const char *key, struct change change)
{
    json_key(json, key);
    json_begin_object(json);
    weight_put(json, unit, "before", change.before_weight);
    weight_put(json, unit, "after", change.after_weight);
    weight_put_estimate(json, unit, "change", change_weight(change));
    json_key(json, "p_value");
    json_double(json, change.p_value);
    json_put_text(json, "verdict", difference_verdict(change));
    json_end_object(json);
}

static void put_rows(struct json *json, const struct comparison *comparison, const char *key,
                     const function_changes *functions)
{
    json_key(json, key);
    json_begin_array(json);
    for (size_t i = 0; i < functions->count; i++) {
        const struct function_change *function = &functions->items[i];
        json_begin_object(json);
        json_put_text(json, "name", function->name);
        put_change(json, comparison->unit, "self", function->self);
        put_change(json, comparison->unit, "total", function->total);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_json(const struct comparison *comparison, bool failed, struct output *out)
{
    struct json json = { .out = out };
    json_begin_object(&json);
    json_put_text(&json, "measure", profile_measure_name(comparison->matching.profiles[BEFORE]));
    json_put_text(&json, "unit", unit_name(comparison->unit));
    put_change(&json, comparison->unit, "total", comparison->whole);
    weight_put_estimate(&json, comparison->unit, "resolution", comparison_resolution(comparison));
    json_key(&json, "after_scale");
    json_double(&json, comparison->after_scale);
    if (profile_heap_measure(comparison->matching.profiles[BEFORE])) {
        json_put_uint(&json, "before_lost_frees",
                      comparison->matching.profiles[BEFORE]->heap.lost_frees);
        json_put_uint(&json, "after_lost_frees",
                      comparison->matching.profiles[AFTER]->heap.lost_frees);
    }
    json_put_bool(&json, "failed", failed);
    put_rows(&json, comparison, "own_rows", &comparison->own_functions);
    put_rows(&json, comparison, "rows", &comparison->functions);
    json_end_object(&json);
    buffer_add_byte(&out->buffer, '\n');
}

// After the own ones, each function is listed in the first of these that fits. One whose self time
// and total went opposite ways, as when a loop of its own has become a call, is listed for both.
static const struct section {
    const char *of_time, *of_others; // Titles.
    const char *verdict;
    bool by_total, is_own;
} sections[] = {
    { "Slower: own code, with the libraries it calls",
      "More: own code, with the libraries it calls", "slower", false, true },
    { "Faster: own code, with the libraries it calls",
      "Less: own code, with the libraries it calls", "faster", false, true },
    { "Slower: self time", "More: self", "slower", false, false },
    { "Faster: self time", "Less: self", "faster", false, false },
    { "Slower in what they call: total time", "More in what they call: total", "slower", true,
      false },
    { "Faster in what they call: total time", "Less in what they call: total", "faster", true,
      false },
    { "Within noise: self time", "Within noise: self", "same", false, false },
};

static void add_section(const struct comparison *comparison, const struct section *section,
                        u32 limit, struct output *out)
{
    scoped(columns_free) struct columns table = columns_new("rrrl", columns_of_terminal(out->fd));
    scoped(buffer_free) struct buffer cell = { 0 };
    columns_add_titles(&table, "Before|After|Change|Function");
    const function_changes *functions =
        section->is_own ? &comparison->own_functions : &comparison->functions;
    size_t count = 0;
    for (size_t i = 0; i < functions->count; i++) {
        const struct function_change *function = &functions->items[i];
        struct change change = section->by_total ? function->total : function->self;
        bool is_elsewhere = section->by_total
                                ? text_equal(difference_verdict(function->self), section->verdict)
                                : !function->self.real && function->total.real;
        if (is_elsewhere || !text_equal(difference_verdict(change), section->verdict))
            continue;
        if (++count > limit && limit)
            continue;
        cell.count = 0;
        difference_add_change(&cell, comparison->unit, change);
        columns_add(&table, "%s", unit_format(comparison->unit, change.before_weight).text);
        columns_add(&table, "%s", unit_format(comparison->unit, change.after_weight).text);
        columns_add(&table, "%s", buffer_text(&cell));
        table_add_name(&table, "", function->name);
    }
    if (!count)
        return;
    buffer_printf(&out->buffer, "\n%s\n",
                  comparison->unit == UNIT_NANOSECONDS ? section->of_time : section->of_others);
    columns_print(&table, &out->buffer);
    if (limit && count > limit)
        buffer_printf(&out->buffer, "  and %zu more, which --limit 0 lists\n", count - limit);
}

static void add_losses(const struct profile *profile, const char *side, struct buffer *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    remarks_add_idle_hint(profile, &text);
    remarks_add_losses(profile, &text);
    if (text.count)
        buffer_printf(out, "\nIn the %s recording:\n%s", side, buffer_text(&text));
}

static bool shares_changed(const struct comparison *comparison)
{
    const struct profile *const *profiles = comparison->matching.profiles;
    scoped(comparison_free) struct comparison shares;
    comparison_build(&shares, profiles[BEFORE], profiles[AFTER], true);
    return shares.real_count;
}

static void add_remark_on_total(const struct comparison *comparison, struct buffer *out)
{
    struct change whole = comparison->whole;
    if (!whole.before_weight || !whole.after_weight || comparison->is_exact)
        return;
    if (!whole.real)
        buffer_printf(out,
                      "With this many samples, the total must change by about %.1f%% to show.\n",
                      100 * comparison_resolution(comparison) / (double)whole.before_weight);
    else if (!shares_changed(comparison))
        buffer_printf(
            out, "No function's share changed beyond noise: the amount of work%s may differ.\n",
            comparison->unit == UNIT_NANOSECONDS ? ", or the machine's speed," : "");
}

static void write_text(const struct comparison *comparison, const struct diff_options *options,
                       struct output *out)
{
    difference_add_headline(&out->buffer, comparison);
    buffer_add_byte(&out->buffer, '\n');
    if (!options->normalise)
        add_remark_on_total(comparison, &out->buffer);
    if (!comparison->real_count)
        buffer_add_text(&out->buffer, "\nNo function changed beyond sampling noise.\n");
    for (size_t i = 0; i < array_count(sections) - !options->all; i++)
        add_section(comparison, &sections[i], options->limit, out);
    add_losses(comparison->matching.profiles[BEFORE], "earlier", &out->buffer);
    add_losses(comparison->matching.profiles[AFTER], "later", &out->buffer);
}

static struct error *write_graph(const struct comparison *comparison, const char *path,
                                 char *const *operands)
{
    scoped(output_close) struct output out = { 0 };
    struct error *err = output_open(&out, path, text_ends_with(path, ".gz"));
    if (err)
        return err;
    scoped(memory_free) char *title = text_format("%s → %s", operands[BEFORE], operands[AFTER]);
    bool svg = text_ends_with(path, ".svg") || text_ends_with(path, ".svg.gz");
    (svg ? difference_write_svg : difference_write_html)(comparison, title, &out);
    return output_finish(&out);
}

static struct error *write_table(const struct comparison *comparison,
                                 const struct diff_options *options, bool failed)
{
    scoped(output_close) struct output out = { 0 };
    struct error *err = output_open(&out, "-", false);
    if (err)
        return err;
    if (options->json)
        write_json(comparison, failed, &out);
    else
        write_text(comparison, options, &out);
    return output_finish(&out);
}

static struct error *open_side(struct input *input, char *const *operand,
                               const struct diff_options *options, const struct selection *time)
{
    struct selection selection = options->selection;
    if (time->from || time->to) {
        selection.from = time->from;
        selection.to = time->to;
    }
    selection.merges_threads = selection.ends_at_sites = true;
    struct error *err = options->graph_path ? input_open_for_export(input, operand, 1, &selection)
                                            : input_open(input, operand, 1, &selection);
    if (err && input->recording)
        return error_wrap(err, "%s", *operand);
    return err || !options->graph_path ? err : input_check_output(input, options->graph_path);
}

static struct error *reopen_as(struct input *input, const char *measure)
{
    struct selection selection = input->profile.selection;
    selection_set_measure(&selection, measure);
    profile_close(&input->profile);
    return profile_open(&input->profile, input->recording, &selection);
}

// By default each side has its own measure. Two recordings of time are both sure to hold CPU time.
// Where one has only a sample type, the other is asked for that type.
static struct error *agree_on_measure(struct input *before, struct input *after)
{
    const char *earlier = profile_measure_name(&before->profile);
    const char *later = profile_measure_name(&after->profile);
    if (text_equal(earlier, later))
        return NULL;
    if (!before->profile.type && !after->profile.type) {
        log_warning("only one recording was made with --idle, so this compares CPU time");
        return reopen_as(before->profile.selection.measure == MEASURE_WALL ? before : after, "cpu");
    }
    struct error *err = before->profile.type ? reopen_as(after, earlier) : reopen_as(before, later);
    if (!err) {
        log_warning("the recordings differ in their measures, so this compares %s",
                    profile_measure_name(&before->profile));
        return NULL;
    }
    error_free(err);
    return error_hint(error_new("cannot compare %s with %s", earlier, later),
                      "--measure takes one that both have; \"stackline info\" lists them.");
}

static struct error *check_units(const struct profile *before, const struct profile *after)
{
    if (before->unit == after->unit)
        return NULL;
    return error_new("cannot compare unlike units: %s is in %s before, and in %s after",
                     profile_measure_name(before), unit_name(before->unit), unit_name(after->unit));
}

static struct error *run(const struct diff_options *options, char *const *operands)
{
    scoped(input_close) struct input before = { 0 };
    scoped(input_close) struct input after = { 0 };
    struct error *err = open_side(&before, &operands[BEFORE], options, &options->before_time);
    if (!err)
        err = open_side(&after, &operands[AFTER], options, &options->selection);
    if (!err)
        err = agree_on_measure(&before, &after);
    if (!err)
        err = check_units(&before.profile, &after.profile);
    if (err)
        return err;

    scoped(comparison_free) struct comparison comparison;
    comparison_build(&comparison, &before.profile, &after.profile, options->normalise);
    struct error *gate =
        options->gated ? diff_gate_check(&comparison, options->fail_above_percent) : NULL;
    if (options->graph_path)
        err = write_graph(&comparison, options->graph_path, operands);
    if (!err && !(options->graph_path && text_equal(options->graph_path, "-")))
        err = write_table(&comparison, options, gate != NULL);
    if (err)
        error_free(take(gate));
    return err ? err : gate;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct diff_options options = { .limit = DEFAULT_LIMIT, .selection.root = ROOT_NONE };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &options, &operands, &status))
        return status;

    if (operands.count == 1 && (options.before_time.from || options.before_time.to))
        return cli_finish(run(&options, (char *[]){ operands.items[0], operands.items[0] }));
    if (operands.count != SIDE_COUNT)
        return command_fail_usage(command, error_new("name two recordings: BEFORE and AFTER"));
    return cli_finish(run(&options, operands.items));
}

const struct command diff_command = {
    .name = "diff",
    .summary = "say what got slower and faster between two recordings",
    .usage = "BEFORE AFTER [--fail-above PERCENT] [-o OUT.html] [--json] [SELECTION]\n"
             "DIR --before-from TIME --before-to TIME --from TIME [--to TIME]",
    .description = "Says what got slower and faster, beyond what sampling noise explains. BEFORE "
                   "and AFTER are recordings or folders of them.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .notes = "Here --root defaults to none, so that programs may differ in name.",
    .examples = "stackline diff before.sl after.sl\n"
                "stackline diff before.sl after.sl --fail-above 5 -o diff.html",
    .run = run_command,
};
