#include "analysis/source/source_outline.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { STEPS_PER_BYTE = 64, TAB_WIDTH = 8, DECORATORS_MAX_LINES = 100, HEADER_MAX_LINES = 40 };
enum { SPACE_MAX_SIZE = 256 };

void source_outline_init(struct source_outline *outline, const char *path, const char *text)
{
    static const struct source_language unknown = { .syntax = SYNTAX_OTHER };
    *outline = (struct source_outline){
        .language = source_language_of(path, text) ?: &unknown,
        .code = text_copy(text),
        .steps_left = STEPS_PER_BYTE * (strlen(text) + 4096),
    };
    source_code_strip(outline->code, outline->language);
    vector_push(&outline->line_starts, 0);
    for (const char *at = text;; at = strchrnul(at, '\n'), at += *at != 0) {
        vector_push(&outline->line_starts, (u32)(at - text));
        if (!*at)
            break;
        outline->line_count++;
    }
}

void source_outline_free(struct source_outline *outline)
{
    free(outline->code);
    vector_free(&outline->line_starts);
}

struct line {
    const char *start, *end; // Without the white space before, and so equal if it is blank.
    u32 indent;
};

// False beyond the file, or once the steps are used up.
static bool read_line(struct source_outline *outline, u64 number, struct line *out)
{
    if (!number || number > outline->line_count || !outline->steps_left)
        return false;
    *out = (struct line){ outline->code + outline->line_starts.items[number],
                          outline->code + outline->line_starts.items[number + 1], 0 };
    outline->steps_left -= min_u64(outline->steps_left, (u64)(out->end - out->start));
    for (; out->start < out->end && isspace((u8)*out->start); out->start++)
        out->indent +=
            *out->start == '\t' ? TAB_WIDTH - out->indent % TAB_WIDTH : *out->start == ' ';
    return true;
}

static bool is_name_byte(char byte)
{
    return isalnum((u8)byte) || byte == '_' || (u8)byte >= 0x80;
}

// Only so far, since no budget counts these steps.
static const char *skip_space(const char *at)
{
    for (u32 left = SPACE_MAX_SIZE; left && isspace((u8)*at); left--)
        at++;
    return at;
}

// "run" of "Task.run", "Task#run", "shop::Cart<int>::run(int)", "main.(*Cart).run" and
// "run.constprop.0".
static struct bytes last_part(const char *name, enum source_syntax syntax)
{
    struct bytes part = { 0 };
    u32 depth = 0;
    for (const char *at = name; *at; at++) {
        depth += strchr("(<[{", *at) != NULL;
        depth -= depth && strchr(")>]}", *at);
        if (!depth && (*at == ' ' || (*at == '.' && syntax == SYNTAX_C)) && part.size)
            break;
        if (!depth && strchr(".:#", *at))
            part.size = 0;
        if (depth || !is_name_byte(*at))
            continue;
        part.data = part.size ? part.data : (const u8 *)at;
        part.size = (size_t)((const u8 *)at + 1 - part.data);
    }
    return part;
}

// Where the line has that name before a list of parameters, or NULL.
static const char *find_header(struct line line, struct bytes name)
{
    const char *at = line.start;
    for (; name.size && (at = memmem(at, (size_t)(line.end - at), name.data, name.size)); at++) {
        const char *after = skip_space(at + name.size);
        bool is_operator = name.size == strlen("operator") && text_starts_with(at, "operator") &&
                           !is_name_byte(at[name.size]);
        if ((at == line.start || !is_name_byte(at[-1])) &&
            (is_operator || (*after && strchr("(<[", *after))))
            return at;
    }
    return NULL;
}

// Moves the line's start past its first word, if that is in the list.
static bool take_word(struct line *line, const char *list)
{
    const char *end = line->start;
    while (end < line->end && is_name_byte(*end))
        end++;
    bool is_whole = end == line->end || isspace((u8)*end);
    if (!is_whole || !source_words_have(list, line->start, (size_t)(end - line->start)))
        return false;
    while (end < line->end && isspace((u8)*end))
        end++;
    line->start = end;
    return true;
}

enum heading { HEADING_NONE, HEADING_FUNCTION, HEADING_DECLARATION, HEADING_SCOPE };

// Moves the line's start past the keywords.
static enum heading take_heading(struct line *line, const struct source_language *language)
{
    take_word(line, language->modifiers);
    if (take_word(line, language->functions))
        return HEADING_FUNCTION;
    if (take_word(line, language->declarations))
        return take_word(line, language->scopes) ? HEADING_NONE : HEADING_DECLARATION;
    return take_word(line, language->scopes) ? HEADING_SCOPE : HEADING_NONE;
}

// A line inside brackets that is indented less than its function ends that too soon. Counting
// brackets would end it too late after one that was miscounted.
static struct line_range indented_block(struct source_outline *outline, u32 first, u32 indent)
{
    struct line_range range = { first, first };
    struct line line;
    for (u32 number = first + 1; read_line(outline, number, &line); number++) {
        if (line.start == line.end)
            continue;
        if (line.indent == indent && take_word(&line, outline->language->closers))
            return (struct line_range){ first, number };
        bool is_inside = line.indent > indent || *line.start == SOURCE_CODE_FILLER ||
                         strchr(")]}", *line.start) ||
                         (line.indent == indent && take_word(&line, outline->language->clauses));
        if (!is_inside)
            break;
        range.last = number;
    }
    return range;
}

bool source_outline_definition(struct source_outline *outline, u32 number, struct line_range *out)
{
    struct line line;
    if (outline->language->syntax != SYNTAX_INDENTED || !read_line(outline, number, &line))
        return false;
    enum heading heading = take_heading(&line, outline->language);
    if (heading != HEADING_FUNCTION && heading != HEADING_SCOPE)
        return false;
    *out = indented_block(outline, number, line.indent);
    return true;
}

// As in "total" and "self.total?", where a language needs no list of parameters.
static bool starts_with_name(struct line line, struct bytes name)
{
    size_t size = strcspn(line.start, " \t\r\n(;?!=");
    if (!name.size || size < name.size || line.start + size > line.end)
        return false;
    const char *last = line.start + size - name.size;
    return !memcmp(last, name.data, name.size) && (last == line.start || last[-1] == '.');
}

static bool indented_function(struct source_outline *outline, struct bytes name, u32 first,
                              struct line_range *out)
{
    struct line line;
    bool is_decorated = outline->language->has_decorators && read_line(outline, first, &line) &&
                        line.start < line.end && *line.start == '@';
    u32 reach = is_decorated ? DECORATORS_MAX_LINES : 1;
    for (u32 i = 0; i < reach && read_line(outline, (u64)first + i, &line); i++) {
        enum heading heading = take_heading(&line, outline->language);
        if (heading == HEADING_SCOPE)
            return false;
        if (heading != HEADING_NONE) {
            *out = indented_block(outline, first + i, line.indent);
            return find_header(line, name) ||
                   (heading == HEADING_FUNCTION && starts_with_name(line, name));
        }
    }
    return false;
}

struct brace_scan {
    u32 braces, brackets; // Those that are open.
    bool allows_initializers, has_parameters, has_initializers, has_body;
};

enum scan_result { SCAN_GOES_ON, SCAN_ENDED, SCAN_NO_FUNCTION };

static enum scan_result scan_line(struct brace_scan *scan, const char *at, const char *end)
{
    for (; at < end; at++) {
        if (scan->braces) {
            scan->braces += (*at == '{') - (*at == '}');
            // As after "member{ 1 }" or "interface{}", the body may be still to come.
            const char *next = scan->braces ? "" : skip_space(at + 1);
            if (!scan->braces && *next != '{' && !(*next == ',' && scan->has_initializers))
                return SCAN_ENDED;
        } else if (*at == '(' || *at == '[') {
            scan->brackets++;
            scan->has_parameters |= *at == '(';
        } else if (scan->brackets) {
            scan->brackets -= *at == ')' || *at == ']';
        } else if (strchr(";)]}", *at) || (*at == '{' && !scan->has_parameters)) {
            return SCAN_NO_FUNCTION;
        } else if (*at == '{') {
            scan->braces = 1;
            scan->has_body = true;
        } else if (*at == ':') {
            scan->has_initializers = scan->allows_initializers;
        }
    }
    return SCAN_GOES_ON;
}

static bool braced_function(struct source_outline *outline, struct bytes name, u32 first,
                            struct line_range *out)
{
    struct line head;
    const char *header = read_line(outline, first, &head) ? find_header(head, name) : NULL;
    struct brace_scan scan = { .allows_initializers = outline->language->syntax == SYNTAX_C };
    struct line line;
    for (u32 number = first; header && read_line(outline, number, &line); number++) {
        if (line.start == line.end)
            continue;
        // The two arms of an #if may each open a brace, and only one is closed.
        bool is_closing = *line.start == '}' && scan.braces > 1 && line.indent <= head.indent;
        scan.braces = is_closing ? 1 : scan.braces;
        enum scan_result result = scan_line(&scan, number == first ? header : line.start, line.end);
        *out = (struct line_range){ first, number };
        if (result != SCAN_GOES_ON)
            return result == SCAN_ENDED;
        if (!scan.has_body && number - first > HEADER_MAX_LINES)
            break;
    }
    return false;
}

bool source_outline_function(struct source_outline *outline, const char *name, u32 line,
                             struct line_range *out)
{
    enum source_syntax syntax = outline->language->syntax;
    if (syntax == SYNTAX_OTHER)
        return false;
    outline->steps_left -= min_u64(outline->steps_left, strlen(name));
    if (!outline->steps_left)
        return false;
    struct bytes part = last_part(name, syntax);
    return syntax == SYNTAX_INDENTED ? indented_function(outline, part, line, out)
                                     : braced_function(outline, part, line, out);
}
