// Before each statement and each function, the C has a comment that starts like
//     /* "pkg/fast.pyx":12
// and quotes the source, with a row of '<' after the line that is meant.
#include "runtime/python/cython.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/interner.h"
#include "base/scope.h"
#include "base/text.h"

enum { SOURCE_MAX_SIZE = 128 << 20, SOURCES_MAX = 8 };

struct mark {
    u32 c_line;
    u32 file;
    u32 line;
};

struct c_function {
    u32 c_name;
    u32 first_c_line;
    u32 last_c_line;
    u32 name;
    struct mark head;
    size_t first_mark;
};

struct source {
    char *wanted_path;
    char *found_path;
    vector(struct mark) marks;
    vector(struct c_function) functions;
};

struct cython {
    const char *module_path;
    const struct root *root;
    struct interner texts;
    vector(struct source) sources;
};

struct parser {
    struct interner *texts;
    struct source *source;
    u32 c_line;
    const char *module; // With the quote that ends it.
    u32 quoted_name;    // Of the function whose head the last comment quotes.
    bool has_traceback;
    struct c_function function;
};

static bool may_own(const char *c_name)
{
    return text_starts_with(c_name, "__pyx_");
}

static bool is_plumbing(const char *c_name)
{
    static const char *const prefixes[] = { "__Pyx_CyFunction_Call", "__Pyx_CyFunction_Vectorcall",
                                            "__Pyx_PyObject_Call",   "__Pyx_PyObject_FastCall",
                                            "__Pyx_Coroutine_Send",  "__Pyx_Generator_Next" };
    for (size_t i = 0; i < array_count(prefixes); i++) {
        if (text_starts_with(c_name, prefixes[i]))
            return true;
    }
    return false;
}

static void *open_map(const char *module_path, const struct root *root)
{
    struct cython *cython = alloc_new(struct cython);
    cython->module_path = module_path;
    cython->root = root;
    return cython;
}

static void close_map(void *map)
{
    struct cython *cython = map;
    for (size_t i = 0; i < cython->sources.count; i++) {
        struct source *source = &cython->sources.items[i];
        free(source->wanted_path);
        free(source->found_path);
        vector_free(&source->marks);
        vector_free(&source->functions);
    }
    vector_free(&cython->sources);
    interner_free(&cython->texts);
    free(cython);
}

static const char *after(const char *text, const char *prefix)
{
    return text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

// The id of the word that ends at `end`.
static u32 word_before(struct parser *parser, const char *line, const char *end)
{
    const char *start = end;
    while (start > line && (isalnum((u8)start[-1]) || start[-1] == '_' || start[-1] & 0x80))
        start--;
    return interner_add(parser->texts, start, (size_t)(end - start));
}

static void read_mark(struct parser *parser, const char *text)
{
    const char *end = strstr(text, "\":");
    if (!end)
        return;
    u32 file = interner_add(parser->texts, text, (size_t)(end - text));
    vector_push(&parser->source->marks,
                (struct mark){ parser->c_line, file, (u32)strtoul(end + 2, NULL, 10) });
    parser->quoted_name = 0;
}

// A function that cannot raise has its name nowhere but in its quoted head.
static void read_quoted_line(struct parser *parser, const char *text)
{
    text += strspn(text, " \t");
    if (!after(text, "cdef ") && !after(text, "cpdef ") && !after(text, "def "))
        return;
    for (const char *open = text; !parser->quoted_name && (open = strchr(open + 1, '('));)
        parser->quoted_name = word_before(parser, text, open);
}

static const char *without_module(const struct parser *parser, const char *name)
{
    size_t size = strcspn(parser->module, "\"");
    return strncmp(name, parser->module, size) == 0 && name[size] == '.' ? name + size + 1 : name;
}

static void read_traceback_name(struct parser *parser, const char *name)
{
    name = without_module(parser, name);
    if (after(name, "init "))
        name = "<module>";
    parser->function.name = interner_add(parser->texts, name, strcspn(name, "\""));
}

// A line at the left margin: a prototype's head is replaced by the next, and a definition's stays.
static void read_head(struct parser *parser, const char *line)
{
    const struct source *source = parser->source;
    const char *open = strchr(line, '(');
    u32 name = open && !isspace((u8)*line) ? word_before(parser, line, open) : 0;
    if (name && source->marks.count)
        parser->function = (struct c_function){ .c_name = name,
                                                .first_c_line = parser->c_line,
                                                .name = parser->quoted_name,
                                                .head = vector_last(&source->marks),
                                                .first_mark = source->marks.count };
}

// A cdef function's C name lists its scopes with their sizes: __pyx_f_3pkg_4fast_4Mill_grind.
static u32 name_with_class(struct parser *parser, const struct c_function *function)
{
    const char *rest = after(interner_text(parser->texts, function->c_name), "__pyx_f_");
    scoped(buffer_free) struct buffer name = { 0 };
    while (rest && isdigit((u8)*rest)) {
        char *scope;
        size_t size = strtoul(rest, &scope, 10);
        if (size >= strlen(scope) || scope[size] != '_')
            return function->name;
        buffer_printf(&name, "%.*s.", (int)size, scope);
        rest = scope + size + 1;
    }
    buffer_add_text(&name, interner_text(parser->texts, function->name));
    const char *own = without_module(parser, buffer_text(&name));
    return own == buffer_text(&name) ? function->name : interner_add_text(parser->texts, own);
}

static void end_function(struct parser *parser)
{
    struct c_function *function = &parser->function;
    struct source *source = parser->source;
    // Cython's own helpers have no comments, and the head that is quoted last is not theirs.
    bool has_marks = function->first_mark < source->marks.count;
    if (function->c_name && function->name && (has_marks || parser->has_traceback)) {
        function->last_c_line = parser->c_line;
        if (!parser->has_traceback)
            function->name = name_with_class(parser, function);
        vector_push(&source->functions, *function);
    }
    *function = (struct c_function){ 0 };
    parser->has_traceback = false;
}

static void read_line(struct parser *parser, const char *line)
{
    const char *text = line + strspn(line, " ");
    const char *rest;
    if ((rest = after(text, "/* \""))) {
        read_mark(parser, rest);
    } else if ((rest = after(text, "* "))) {
        if (strstr(rest, "# <<<<<<<<"))
            read_quoted_line(parser, rest);
    } else if ((rest = after(text, "#define __Pyx_MODULE_NAME \""))) {
        parser->module = rest;
    } else if ((rest = after(text, "__Pyx_AddTraceback(\"")) ||
               (rest = after(text, "__Pyx_WriteUnraisable(\""))) {
        read_traceback_name(parser, rest);
        parser->has_traceback = true;
    } else if (*line == '}') {
        end_function(parser);
    } else if (isalpha((u8)*line)) {
        read_head(parser, line);
    }
}

static bool read_source(struct cython *cython, struct source *source, const char *path)
{
    scoped(fd_close) int fd = root_open_file(cython->root, path, 0);
    scoped(buffer_free) struct buffer content = { 0 };
    if (fd < 0 || !file_read_fd(fd, 64, &content) ||
        !after(buffer_text(&content), "/* Generated by Cython") ||
        !file_read_fd(fd, SOURCE_MAX_SIZE, &content))
        return false;
    fd_close(&fd); // It keeps its mount busy.
    source->found_path = text_copy(path);
    struct parser parser = { .texts = &cython->texts, .source = source, .module = "" };
    for (char *rest = (char *)buffer_text(&content), *line; (line = strsep(&rest, "\n"));) {
        parser.c_line++;
        read_line(&parser, line);
    }
    return true;
}

// The caller frees the path of a file named as `path` is, in the folder of `neighbour`.
static char *beside(const char *neighbour, const char *path)
{
    return text_format("%.*s%s", (int)(text_base_name(neighbour) - neighbour), neighbour,
                       text_base_name(path));
}

static const struct source *source_of(struct cython *cython, const char *path)
{
    for (size_t i = 0; i < cython->sources.count; i++) {
        if (text_equal(cython->sources.items[i].wanted_path, path))
            return &cython->sources.items[i];
    }
    if (cython->sources.count == SOURCES_MAX)
        return NULL;
    struct source source = { .wanted_path = text_copy(path) };
    scoped(memory_free) char *shipped = beside(cython->module_path, path);
    if (*path != '/' || !read_source(cython, &source, path))
        read_source(cython, &source, shipped);
    vector_push(&cython->sources, source);
    return &vector_last(&cython->sources);
}

static const char *full_path(struct cython *cython, const struct source *source, const char *file)
{
    scoped(memory_free) char *path = beside(source->found_path, file);
    scoped(fd_close) int fd = root_open_file(cython->root, path, 0);
    return fd < 0 ? file : interner_keep_text(&cython->texts, path);
}

// Only the C function that does a function's work has its statements in it.
static bool is_wrapper(const struct source *source, const struct c_function *function)
{
    for (size_t i = function->first_mark;
         i < source->marks.count && source->marks.items[i].c_line < function->last_c_line; i++) {
        if (source->marks.items[i].line != function->head.line)
            return false;
    }
    return true;
}

static bool lookup(void *map, const struct symbol_frame *frame, struct managed_symbol *out,
                   bool *only_wraps)
{
    struct cython *cython = map;
    const struct source *source = frame->line ? source_of(cython, frame->file) : NULL;
    const struct interner *texts = &cython->texts;
    for (size_t i = 0; source && i < source->functions.count; i++) {
        const struct c_function *function = &source->functions.items[i];
        if (frame->line < function->first_c_line || frame->line > function->last_c_line)
            continue;
        if (!text_equal(interner_text(texts, function->c_name), frame->name) ||
            (frame->first_line && frame->first_line != function->first_c_line))
            return false;
        struct mark mark = function->head;
        for (size_t j = function->first_mark;
             j < source->marks.count && source->marks.items[j].c_line <= frame->line; j++)
            mark = source->marks.items[j];
        const char *file = interner_text(texts, mark.file);
        const char *name = interner_text(texts, function->name);
        bool is_module = text_equal(name, "<module>");
        *out = (struct managed_symbol){
            .name = name,
            .file = full_path(cython, source, file),
            .short_file = file,
            .line = mark.line,
            .first_line = is_module ? 1 : function->head.line,
        };
        *only_wraps = text_starts_with(frame->name, "__pyx_pw_") ||
                      (text_starts_with(frame->name, "__pyx_pf_") && is_wrapper(source, function));
        return !is_module || mark.c_line > function->first_c_line;
    }
    return false;
}

const struct source_map_ops cython_source_maps = { may_own, is_plumbing, open_map, close_map,
                                                   lookup };
