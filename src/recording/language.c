#include "recording/language.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

const char LANGUAGE_OF_FIRST_FILES[] = "python";

static const struct language known[] = {
    { "managed", "managed", "managed", "tasks", NULL, "managed", { 0 } },
    { "python", "Python", "cpython", "asyncio's tasks", "asyncio", "python", { 0 } },
    { "java",
      "Java",
      "jvm",
      "tasks",
      NULL,
      "java",
      { "java/", "javax/", "jdk/", "sun/", "com/sun/" } },
    { "javascript", "JavaScript", "v8js", "tasks", NULL, "node", { "node:" } },
    { "php", "PHP", "php", "tasks", NULL, "php", { "/usr/share/php/" } },
    { "perl", "Perl", "perl", "tasks", NULL, "perl", { "/usr/share/perl" } },
    { "dotnet", ".NET", "dotnet", "tasks", NULL, "dotnet", { 0 } },
    { "beam", "BEAM", "beam", "tasks", NULL, "erlang", { 0 } },
};

struct language language_named(const char *name)
{
    for (size_t i = 0; i < array_count(known); i++) {
        if (!*name || text_equal(name, known[i].name))
            return known[i];
    }
    // The name comes from a file, and the title goes into sentences without escapes.
    struct language language = {
        .name = name, .frame_type = name, .tasks = "tasks", .library_folder = name
    };
    for (size_t i = 0; name[i] && i + 1 < sizeof(language.title); i++) {
        u8 letter = (u8)name[i];
        bool is_plain = letter < 0x80 && (isalnum(letter) || strchr("+#.-", letter));
        language.title[i] = (char)(!is_plain ? '_' : i ? letter : toupper(letter));
    }
    return language;
}

bool language_has_frames(const char *name)
{
    static const char *const native[] = { "go", "julia", "lua", "luajit", "pypy" };
    for (size_t i = 0; i < array_count(native); i++) {
        if (text_equal(name, native[i]))
            return false;
    }
    return true;
}

bool language_is_library(const struct tables *tables, struct function_row function)
{
    const char *file = tables_text(tables, function.file);
    // Built in: without a file, or with one like "<frozen os>" or "<internal:kernel>".
    if ((!*file && !(function.flags & FUNCTION_LOST)) || (*file == '<' && strpbrk(file, " :")))
        return true;
    struct language language = language_of(tables, function);
    for (const char **start = language.library_files; *start; start++) {
        if (text_starts_with(file, *start))
            return true;
    }
    for (const char *at = file; (at = strstr(at, "/lib")); at++) {
        const char *rest = at + strlen(text_starts_with(at, "/lib64") ? "/lib64" : "/lib");
        const char *multiarch = strstr(rest, "-linux-gnu/");
        if (multiarch && *rest == '/' && strchr(rest + 1, '/') > multiarch)
            rest = strchr(multiarch, '/');
        if (*rest == '/' && text_starts_with(rest + 1, language.library_folder) &&
            strchr("/-0123456789", rest[1 + strlen(language.library_folder)]))
            return true;
    }
    return false;
}

bool language_is_importer(const struct tables *tables, struct function_row function)
{
    const char *file = tables_text(tables, function.file);
    return function.kind == FUNCTION_MANAGED &&
           text_starts_with_any(file, TEXTS("<frozen importlib._bootstrap", "<frozen zipimport"));
}

bool language_is_task_library(const struct tables *tables, struct function_row function)
{
    const char *library = language_of(tables, function).task_library;
    const char *file = tables_text(tables, function.short_file);
    return library && text_starts_with(file, library) && file[strlen(library)] == '/';
}

size_t language_size_without_tag(const char *name)
{
    const char *tag = strstr(name, ".cpython-");
    return tag ? (size_t)(tag - name) : strlen(name);
}

const char *function_kind_text(const struct tables *tables, struct function_row function)
{
    static const char *const names[FUNCTION_KIND_COUNT] = {
        "native", "managed", "kernel", "jit", "mark", "root",
    };
    return function.language ? tables_text(tables, function.language) : names[function.kind];
}
