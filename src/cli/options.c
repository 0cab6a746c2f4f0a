#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

static void print_line(const char *prefix, const char *text)
{
    scoped(buffer_free) struct buffer line = { 0 };
    text_add_printable(&line, text);
    fprintf(stderr, "%s%s\n", prefix, buffer_text(&line));
}

int cli_fail_usage(const char *command, struct error *err)
{
    if (!err)
        return STATUS_OK;
    cli_fail(err->hint ? err : error_hint(err, "See \"stackline %s --help\".", command));
    return STATUS_USAGE;
}

void cli_warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *text = text_vformat(format, args);
    va_end(args);
    print_line("stackline: warning: ", text);
}

static struct error *option_mistake(int code, const char *argument)
{
    if (code == ':')
        return error_new("%s needs a value", argument);
    if (optopt && !text_starts_with(argument, "--"))
        return error_new("unknown option -%c", optopt);
    return error_new(optopt ? "%s: that option takes no value" : "unknown option %s", argument);
}

bool cli_parse(struct command_line *line, int argc, char **argv, int *status)
{
    scoped(vector_release) vector(struct option) options = { 0 };
    scoped(buffer_free) struct buffer letters = { 0 };
    buffer_add_text(&letters, line->stop_at_operand ? "+:h" : ":h");
    for (const struct option *option = line->options; option->name; option++) {
        vector_push(&options, *option);
        if (option->val < 128)
            buffer_printf(&letters, "%c%s", option->val, option->has_arg ? ":" : "");
    }
    vector_push(&options, (struct option){ "help", no_argument, NULL, 'h' });
    vector_push(&options, (struct option){ 0 });

    opterr = 0;
    for (int code;
         (code = getopt_long(argc, argv, buffer_text(&letters), options.items, NULL)) != -1;) {
        if (code == 'h') {
            line->print_help();
            *status = STATUS_OK;
            return false;
        }
        struct error *err = code == '?' || code == ':'
                                ? option_mistake(code, argv[optind - 1])
                                : line->on_option(line->context, code, optarg);
        if (err) {
            *status = cli_fail_usage(line->command, err);
            return false;
        }
    }
    line->operands = argv + optind;
    line->operand_count = (size_t)(argc - optind);
    return true;
}

struct error *cli_parse_uint(const char *option, const char *text, u32 least, u32 most, u32 *out)
{
    char *end;
    errno = 0;
    u64 value = strtoull(text, &end, 10);
    if (!isdigit((u8)*text) || *end || errno || value < least || value > most)
        return error_new("%s takes a whole number from %u to %u, not \"%s\"", option, least, most,
                         text);
    *out = (u32)value;
    return NULL;
}

// What follows the decimal number that starts `text`, or NULL if none does.
static const char *parse_decimal(const char *text, double *out)
{
    char *end;
    *out = strtod(text, &end);
    return end != text && end == text + strspn(text, "0123456789.") ? end : NULL;
}

struct error *cli_parse_percent(const char *option, const char *text, double *out)
{
    const char *end = parse_decimal(text, out);
    if (end && (!*end || text_equal(end, "%")))
        return NULL;
    return error_new("%s takes a percentage such as 5 or 0.5, not \"%s\"", option, text);
}

struct error *cli_parse_time(const char *option, const char *text, u64 *out_ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {
        { "", 1e9 },   { "s", 1e9 },    { "ms", 1e6 },    { "us", 1e3 },
        { "m", 60e9 }, { "h", 3600e9 }, { "d", 86400e9 },
    };

    double value;
    const char *end = parse_decimal(text, &value);
    for (size_t i = 0; end && i < array_count(units); i++) {
        if (text_equal(end, units[i].name) && value * units[i].ns < 1e18) {
            *out_ns = (u64)__builtin_llround(value * units[i].ns);
            return NULL;
        }
    }
    return error_new("%s takes a time such as 2, 1.5s, 200ms or 5m, not \"%s\"", option, text);
}

struct error *cli_parse_size(const char *option, const char *text, u64 *out_bytes)
{
    static const char prefixes[] = "kmgt";

    double value;
    const char *unit = parse_decimal(text, &value);
    unit = unit ? unit + (*unit == ' ') : "?";
    const char *prefix = *unit ? strchr(prefixes, tolower((u8)*unit)) : NULL;
    const char *rest = unit + !!prefix;
    bool is_decimal = strcasecmp(rest, "b") == 0;
    for (const char *step = prefixes; prefix && step <= prefix; step++)
        value *= is_decimal ? 1000 : 1024;
    bool is_binary =
        !*rest || (prefix && (strcasecmp(rest, "i") == 0 || strcasecmp(rest, "ib") == 0));
    if ((!is_decimal && !is_binary) || value >= 1e18)
        return error_new("%s takes a size such as 500M or 2G, not \"%s\"", option, text);
    *out_bytes = (u64)value;
    return NULL;
}

struct error *cli_parse_choice(const char *option, const char *text, const char *choices, u32 *out)
{
    u32 position = 0;
    for (const char *choice = choices; *choice; position++) {
        size_t size = strcspn(choice, "|");
        if (strlen(text) == size && memcmp(text, choice, size) == 0) {
            *out = position;
            return NULL;
        }
        choice += size + (choice[size] == '|');
    }
    return error_new("%s takes %s, not \"%s\"", option, choices, text);
}
