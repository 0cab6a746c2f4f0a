#include "analysis/source/source_language.h"

#include <string.h>

#include "base/text.h"

static const struct source_language languages[] = {
    // The first is that of the standard headers.
    { .endings = ".c .h .cc .hh .cpp .hpp .cxx .hxx .C .tcc .inl .ipp .cu .cuh ",
      .syntax = SYNTAX_C },
    { .endings = ".rs ", .syntax = SYNTAX_RUST },
    { .endings = ".go .js .mjs .ts .java .kt .cs .swift .zig .d ", .syntax = SYNTAX_C_LIKE },
    {
        .endings = ".py .pyx .pxd .pxi ",
        .interpreter = "python",
        .syntax = SYNTAX_INDENTED,
        .functions = "def cpdef ",
        .declarations = "cdef ",
        .modifiers = "async ",
        .scopes = "class ",
        .has_decorators = true,
        .has_triple_quotes = true,
    },
    {
        .endings = ".rb .rake ",
        .interpreter = "ruby",
        .syntax = SYNTAX_INDENTED,
        .functions = "def ",
        .modifiers = "private protected public module_function private_class_method ",
        .scopes = "class module ",
        .clauses = "rescue else ensure ",
        .closers = "end ",
    },
    { .endings =
          ".S .s .asm .nim .f .f90 .F90 .adb .ml .hs .jl .lua .pl .pm .php .erl .ex .y .l " },
};

bool source_words_have(const char *list, const char *word, size_t size)
{
    for (; list && *list; list = strchr(list, ' ') + 1) {
        if (strcspn(list, " ") == size && !memcmp(list, word, size))
            return true;
    }
    return false;
}

const struct source_language *source_language_of(const char *path, const char *text)
{
    const char *ending = strrchr(text_base_name(path), '.') ?: "";
    for (size_t i = 0; i < array_count(languages); i++) {
        if (source_words_have(languages[i].endings, ending, strlen(ending)))
            return &languages[i];
    }
    for (size_t i = 0; i < array_count(languages) && text_starts_with(text, "#!"); i++) {
        const char *program = languages[i].interpreter;
        if (program && memmem(text, strcspn(text, "\n"), program, strlen(program)))
            return &languages[i];
    }
    // C++'s standard headers have no ending.
    return text_starts_with(path, "/usr/include/") ? &languages[0] : NULL;
}
