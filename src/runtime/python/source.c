#include "runtime/python/source.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_SOURCE_SIZE = 4 << 20, MAX_REMEMBERED_PATHS = 1 << 16 };

static bool is_package(struct map *packages, const struct root *root, const char *folder,
                       size_t size)
{
    if (packages->count >= MAX_REMEMBERED_PATHS)
        map_free(packages);
    u64 key = hash_bytes(folder, size);
    bool added;
    bool *known = map_insert(packages, &key, &added);
    if (added) {
        scoped(memory_free) char *path = text_format("%.*s/__init__.py", (int)size, folder);
        scoped(fd_close) int fd = root_open_file(root, path, 0);
        *known = fd >= 0;
    }
    return *known;
}

const char *python_short_file(struct map *packages, const struct root *root, const char *file)
{
    // A relative name is from a folder that we do not know, or is no file at all.
    if (file[0] != '/')
        return text_starts_with(file, "./") ? file + 2 : file;
    // This holds for namespace packages too, and for files that are gone.
    static const char *const sites[] = { "/site-packages/", "/dist-packages/" };
    for (size_t i = 0; i < array_count(sites); i++)
        if (strstr(file, sites[i]))
            return strstr(file, sites[i]) + strlen(sites[i]);

    const char *slash = strrchr(file, '/');
    while (slash > file && is_package(packages, root, file, (size_t)(slash - file)))
        slash = memrchr(file, '/', (size_t)(slash - file));
    return slash + 1;
}

// A place in a source text that ends in NUL.
struct scanner {
    const char *at;
    u32 line;
};

static void advance(struct scanner *in)
{
    if (*in->at)
        in->line += *in->at++ == '\n';
}

static void skip_string(struct scanner *in)
{
    const char *quote = in->at;
    size_t size = quote[1] == quote[0] && quote[2] == quote[0] ? 3 : 1;
    for (in->at += size; *in->at; advance(in)) {
        if (*in->at == '\\') {
            advance(in);
        } else if (*in->at == *quote && !strncmp(in->at, quote, size)) {
            in->at += size;
            return;
        }
    }
}

// Moves past the newline that ends a statement.
static void skip_logical_line(struct scanner *in)
{
    for (int depth = 0; *(in->at += strcspn(in->at, "\n\\#'\"()[]{}"));) {
        char c = *in->at;
        if (c == '"' || c == '\'') {
            skip_string(in);
        } else if (c == '#') {
            in->at += strcspn(in->at, "\n");
        } else {
            advance(in);
            if (c == '\n' && depth <= 0)
                return;
            if (c == '\\') {
                in->at += *in->at == '\r';
                advance(in);
            }
            depth += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
        }
    }
}

static bool skip_keyword(const char **at, const char *keyword)
{
    size_t size = strlen(keyword);
    size_t blanks = text_starts_with(*at, keyword) ? strspn(*at + size, " \t") : 0;
    if (blanks)
        *at += size + blanks;
    return blanks;
}

struct definition {
    size_t indent;
    const char *name;
    size_t name_size;
    bool is_class;
};

static bool parse_definition(const char *at, size_t indent, struct definition *out)
{
    skip_keyword(&at, "async");
    bool is_class = skip_keyword(&at, "class");
    if (!is_class && !skip_keyword(&at, "def"))
        return false;
    size_t size = 0;
    while (isalnum((u8)at[size]) || at[size] == '_' || (u8)at[size] >= 0x80)
        size++;
    *out = (struct definition){ indent, at, size, is_class };
    return true;
}

static void add_qualifier(const char *source, u32 first_line, const char *name, struct buffer *out)
{
    scoped(vector_release) vector(struct definition) around = { 0 };
    bool decorated = false; // A definition's first line is that of its first decorator.
    for (struct scanner in = { source, 1 }; *in.at; skip_logical_line(&in)) {
        size_t indent = strspn(in.at, " \t");
        in.at += indent;
        if (strchr("#\r\n\f", *in.at))
            continue;
        if (in.line > first_line && !decorated)
            return;
        while (around.count && vector_last(&around).indent >= indent)
            around.count--;
        struct definition found;
        bool defines = parse_definition(in.at, indent, &found);
        if (in.line < first_line) {
            if (defines)
                vector_push(&around, found);
            continue;
        }
        decorated = *in.at == '@';
        if (!defines)
            continue;
        if (found.name_size != strlen(name) || !text_starts_with(found.name, name))
            return;
        for (size_t i = 0; i < around.count; i++)
            buffer_printf(out, "%.*s.%s", (int)around.items[i].name_size, around.items[i].name,
                          around.items[i].is_class ? "" : "<locals>.");
        return;
    }
}

void python_add_qualifier(const struct root *root, const char *file, u32 first_line,
                          const char *name, struct buffer *out)
{
    if (name[0] == '<' || !text_ends_with(file, ".py"))
        return;
    // A relative name is tried in our folder, which is where a command that we start begins.
    scoped(fd_close) int fd = root_open_file(root, file, 0);
    scoped(buffer_free) struct buffer source = { 0 };
    if (fd >= 0 && file_read_fd(fd, MAX_SOURCE_SIZE, &source))
        add_qualifier(buffer_text(&source), first_line, name, out);
}
