#include "annotate/markers/parse.h"

#include <string.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

static void drop(struct bytes *text, size_t size)
{
    text->data += size;
    text->size -= size;
}

// The size of the white space that the text has at that offset, or 0.
static size_t space_at(struct bytes text, size_t at)
{
    if (at < text.size && (text.data[at] == ' ' || text.data[at] == '\t'))
        return 1;
    return at + 2 <= text.size && memcmp(text.data + at, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

static bool skip_spaces(struct bytes *text)
{
    size_t before = text->size;
    for (size_t size; (size = space_at(*text, 0));)
        drop(text, size);
    return text->size < before;
}

static void trim(struct bytes *line)
{
    if (line->size >= 3 && memcmp(line->data, BYTE_ORDER_MARK, 3) == 0)
        drop(line, 3);
    skip_spaces(line);
    for (;;) {
        if (line->size && space_at(*line, line->size - 1))
            line->size--;
        else if (line->size > 1 && space_at(*line, line->size - 2) == 2)
            line->size -= 2;
        else
            return;
    }
}

static bool take_number(struct bytes *text, u64 *out)
{
    size_t before = text->size;
    for (*out = 0; text->size && *text->data >= '0' && *text->data <= '9'; drop(text, 1)) {
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, *text->data - '0', out))
            return false;
    }
    return text->size < before;
}

static bool take_time(struct bytes *line, u64 *out)
{
    return take_number(line, out) && (skip_spaces(line) || !line->size);
}

static const char *parse_fields(struct bytes line, struct marker_line *out)
{
    if (!take_time(&line, &out->start_ns))
        return "its start is not a whole number of nanoseconds";
    if (!take_time(&line, &out->end_ns))
        return "its end is not a whole number of nanoseconds";
    out->name = line;
    if (!line.size)
        return "it has no name";
    return out->end_ns < out->start_ns ? "it ends before it starts" : NULL;
}

static size_t line_size(struct bytes text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] && text.data[size] != '\n' &&
           text.data[size] != '\r')
        size++;
    return size;
}

// Takes one line, or as much as there is of one that is too long. *ending is 0 if it has none.
static bool take_line(struct marker_parser *parser, struct bytes *text, bool is_all,
                      struct bytes *line, u8 *ending)
{
    if (text->size && parser->after_return && *text->data == '\n') {
        drop(text, 1);
        parser->after_return = false;
    }
    *line = (struct bytes){ text->data, line_size(*text) };
    *ending = line->size < text->size ? text->data[line->size] : 0;
    if (!text->size || (!*ending && !is_all && line->size <= MARKER_LINE_MAX_SIZE))
        return false;
    drop(text, line->size + (*ending || (is_all && line->size < text->size)));
    parser->after_return = *ending == '\r';
    return true;
}

bool marker_parser_next(struct marker_parser *parser, struct bytes *text, bool is_all,
                        struct marker_line *out)
{
    struct bytes line;
    for (u8 ending; take_line(parser, text, is_all, &line, &ending);) {
        bool is_rest = parser->in_long_line, is_long = line.size > MARKER_LINE_MAX_SIZE;
        out->number = parser->lines + 1;
        parser->lines += ending != 0;
        parser->in_long_line = !ending && (is_long || is_rest);
        trim(&line);
        if (is_rest || (!is_long && !line.size))
            continue;
        out->problem = is_long ? "it is longer than 64 KB" : parse_fields(line, out);
        if (ending || is_long || !out->problem)
            return true;
    }
    return false;
}

static bool take_id(struct bytes *text, u32 *out)
{
    u64 id = 0;
    if (!text->size || *text->data != '-')
        return false;
    drop(text, 1);
    bool is_valid = take_number(text, &id) && id <= UINT32_MAX;
    *out = (u32)id;
    return is_valid;
}

bool marker_path_parse(const char *path, u32 *pid, u32 *tid)
{
    const char *name = text_base_name(path);
    if (!text_starts_with(name, "marker-"))
        return false;
    name += strlen("marker");
    struct bytes rest = { (const u8 *)name, strlen(name) };
    *tid = 0;
    if (!take_id(&rest, pid) || (*rest.data == '-' && !take_id(&rest, tid)))
        return false;
    const char *ending = (const char *)rest.data;
    return text_equal(ending, ".txt") || text_equal(ending, ".txt (deleted)");
}
