// stackline annotate
#include "analysis/source/listing.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/common/input.h"
#include "cli/common/selection_options.h"
#include "cli/options/command.h"
#include "cli/report/assembly.h"
#include "cli/report/report.h"
#include "cli/report/weights.h"

enum { FUNCTIONS_SHOWN = 5, TAB_WIDTH = 4 };

struct options {
    bool json;
    bool assembly;
    u32 limit;
    bool limit_given;
    text_list source_folders;
    struct selection selection;
};

#define OPTION_VALUES struct options
static const struct option_row option_table[] = {
    { "asm", 0, NULL, "show a native function's instructions, in place of its source",
      SETS_FLAG(assembly) },
    { "source-dir", 0, "DIR",
      "also look there for source that is not at its recorded path; may be repeated",
      ADDS_TO_LIST(source_folders), .completes = COMPLETE_FOLDER },
    { "limit", 'n', "N", "keep the N heaviest of the functions that match; 0 for no limit",
      SETS_UINT(limit, 0, INT32_MAX), NOTES_GIVEN(limit_given) },
    { "json", 0, NULL, "write {\"rows\": [...]}", SETS_FLAG(json) },
    { FROM_GROUP(selection_options, selection), .title = "Selection" },
    { 0 },
};
#undef OPTION_VALUES

static void add_source_cell(struct columns *table, const char *text)
{
    scoped(buffer_free) struct buffer cell = { 0 };
    for (; *text; text++) {
        if (*text == '\t')
            buffer_printf(&cell, "%*s", TAB_WIDTH - (int)(cell.count % TAB_WIDTH), "");
        else
            buffer_add_byte(&cell, (u8)*text);
    }
    columns_add(table, "%s", buffer_text(&cell));
}

static void add_path(struct buffer *out, const char *path)
{
    scoped(memory_free) char *here = getcwd(NULL, 0);
    bool is_below = here && text_starts_with(path, here) && path[strlen(here)] == '/';
    text_add_printable(out, is_below ? path + strlen(here) + 1 : path);
}

// Shares are of the function's total.
static void add_listing(const struct profile *profile, const struct listing *listing, u64 whole,
                        struct buffer *out)
{
    if (!*listing->path) {
        buffer_printf(out, "Without a line: %s\n",
                      profile_format(profile, listing->rows.items[0].weight.total).text);
        return;
    }
    add_path(out, listing->found_path ?: listing->path);
    if (listing->missing)
        buffer_printf(out, ": no source, since %s", listing->missing);
    else if (listing->may_differ)
        buffer_printf(out, ": %s, so its lines may differ from those that ran",
                      listing->found_path ? "not the recorded path"
                                          : "changed since the recording");
    buffer_add_byte(out, '\n');

    scoped(columns_free) struct columns table = columns_new("rrrrrl", 0);
    columns_add(&table, "Total");
    columns_add(&table, "%s", weight_title(profile->unit));
    columns_add(&table, "Self");
    columns_add(&table, "%s", weight_title(profile->unit));
    columns_add_titles(&table, "Line|Source");
    for (size_t i = 0; i < listing->rows.count; i++) {
        const struct listing_row *row = &listing->rows.items[i];
        if (i && row->text && row[-1].line + 1 < row->line)
            columns_add_titles(&table, "|||||...");
        weight_add_cells(&table, profile->unit, row->weight.total, whole);
        weight_add_cells(&table, profile->unit, row->weight.self, whole);
        columns_add(&table, "%.0u", row->line);
        add_source_cell(&table, row->text ?: "");
    }
    columns_print(&table, out);
}

static void add_heading(const struct profile *profile, const struct sampled_function *function,
                        struct buffer *out)
{
    scoped(buffer_free) struct buffer label = { 0 };
    profile_function_label(profile, function->function, &label);
    buffer_add_byte(out, '\n');
    text_add_printable(out, buffer_text(&label));
    buffer_printf(out, ": %s in all, %s of its own\n",
                  profile_format(profile, function->weight.total).text,
                  profile_format(profile, function->weight.self).text);
}

static void put_rows(struct json *json, const struct profile *profile, function_id function,
                     const struct listing *listing)
{
    for (size_t i = 0; i < listing->rows.count; i++) {
        const struct listing_row *row = &listing->rows.items[i];
        json_begin_object(json);
        json_put_text(json, "function", profile_function_title(profile, function));
        json_put_text(json, "file", listing->path);
        json_put_uint(json, "line", row->line);
        json_put_text(json, "text", row->text ?: "");
        json_put_bool(json, "has_source", row->text);
        json_put_bool(json, "source_may_differ", row->text && listing->may_differ);
        weight_put(json, profile->unit, "self", row->weight.self);
        weight_put(json, profile->unit, "total", row->weight.total);
        json_put_uint(json, "self_samples", row->weight.self_samples);
        json_put_uint(json, "total_samples", row->weight.total_samples);
        json_end_object(json);
    }
}

static size_t count_shown(const struct options *options, const sampled_functions *functions)
{
    u32 limit = options->limit_given || options->json ? options->limit : FUNCTIONS_SHOWN;
    return limit ? min_u64(limit, functions->count) : functions->count;
}

static void write_source(const struct options *options, const struct profile *profile,
                         const struct sampled_function *function, struct json *json,
                         struct buffer *text)
{
    scoped(listings_free) listing_vector listings;
    listings_make(&listings, profile, function, options->source_folders.items);
    for (size_t i = 0; i < listings.count; i++) {
        if (options->json)
            put_rows(json, profile, function->function, &listings.items[i]);
        else
            add_listing(profile, &listings.items[i], function->weight.total, text);
    }
}

static void write_functions(const struct options *options, const struct profile *profile,
                            const sampled_functions *functions, const struct annotated_code *code,
                            struct output *out)
{
    size_t count = count_shown(options, functions);
    struct report report = { .profile = profile, .complete = count == functions->count };
    struct json json = { 0 };
    if (options->json) {
        json = report_begin_json(&report, out);
        report_begin_rows(&json);
    } else {
        profile_add_headline(profile, &out->buffer);
        buffer_add_byte(&out->buffer, '\n');
    }
    for (size_t i = 0; i < count; i++) {
        if (!options->json)
            add_heading(profile, &functions->items[i], &out->buffer);
        if (!options->assembly)
            write_source(options, profile, &functions->items[i], &json, &out->buffer);
        else if (options->json)
            annotated_code_put_rows(code, i, &json);
        else
            annotated_code_add_text(code, i, &out->buffer);
    }
    if (options->assembly && !options->json)
        buffer_add_text(&out->buffer, "\nA sample lands just after a slow instruction: look at the "
                                      "one that ran before it.\n");
    if (options->json)
        report_end_json(&json);
    else if (!report.complete)
        buffer_printf(&out->buffer, "\n%zu more match; -n 0 shows them all.\n",
                      functions->count - count);
}

static bool any_has_lines(const sampled_functions *functions)
{
    for (size_t i = 0; i < functions->count; i++) {
        if (functions->items[i].lines.items[0].line)
            return true;
    }
    return false;
}

static struct error *check_found(const char *name, const sampled_functions *functions)
{
    if (functions->count)
        return NULL;
    return error_hint(error_new("no function with samples matches \"%s\"", name),
                      "\"stackline report --sort total\" lists those that have some.");
}

static struct error *check_lines(const struct profile *profile, const sampled_functions *functions)
{
    if (any_has_lines(functions))
        return NULL;
    struct error *err = error_new("the recording has no lines of %s",
                                  profile_function_title(profile, functions->items[0].function));
    if (profile->tables->functions.items[functions->items[0].function].kind != FUNCTION_NATIVE)
        return err;
    return error_hint(err,
                      "Compile it with -g, or add its debug file with \"stackline symbolize\". "
                      "--asm needs neither.");
}

static struct error *run(const struct options *options, struct operands operands)
{
    scoped(input_close) struct input input = { 0 };
    scoped(line_weights_free) sampled_functions functions = { 0 };
    scoped(annotated_code_free) struct annotated_code code = { 0 };
    scoped(output_close) struct output out = { 0 };
    struct selection selection = options->selection;
    selection.ends_at_sites = true;
    const char *name = operands.items[0];
    struct error *err = input_open(&input, operands.items + 1, operands.count - 1, &selection);
    err = err ?: line_weights_find(&input.profile, name, &functions);
    err = err ?: check_found(name, &functions);
    if (!err && options->assembly)
        err = annotated_code_open(&code, &input.profile, functions.items,
                                  count_shown(options, &functions));
    else if (!err)
        err = check_lines(&input.profile, &functions);
    err = err ?: output_open(&out, "-", false);
    if (err)
        return err;
    write_functions(options, &input.profile, &functions, &code, &out);
    return output_finish(&out);
}

static struct error *check_usage(const struct options *options, struct operands operands)
{
    if (!operands.count || !*operands.items[0] || text_ends_with(operands.items[0], ".sl"))
        return error_new("annotate needs the name of a function first");
    if (options->selection.lines != LINES_CURRENT)
        return error_new("annotate needs the lines that --function and --nolineno leave out");
    return NULL;
}

static int run_command(const struct command *command, int argc, char **argv)
{
    struct options options = { 0 };
    struct operands operands;
    int status;
    if (command_parse(command, argc, argv, &options, &operands, &status)) {
        vector_push(&options.source_folders, ".");
        vector_push(&options.source_folders, NULL);
        status = command_fail_usage(command, check_usage(&options, operands));
        status = status ?: cli_finish(run(&options, operands));
    }
    vector_free(&options.source_folders);
    return status;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show a function's lines or instructions, with the time of each",
    .usage = "FUNCTION [FILE...] [--asm] [--json] [SELECTION]",
    .description =
        "Shows the source of a function, with the selected measure beside each line. FUNCTION is a "
        "name, with or without its class, a row of a report, or a regular expression.",
    .options = option_table,
    .operands = COMPLETE_FILE,
    .examples = "stackline annotate main\n"
                "stackline annotate work run.sl --measure cpu --json",
    .run = run_command,
};
