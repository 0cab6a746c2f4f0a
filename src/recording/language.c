#include "recording/language.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

const char LANGUAGE_OF_FIRST_FILES[] = "python";

static const struct language known[] = {
    { "managed", "managed", "managed", "tasks" },
    { "python", "Python", "cpython", "asyncio's tasks" },
};

struct language language_named(const char *name)
{
    for (size_t i = 0; i < array_count(known); i++) {
        if (!*name || text_equal(name, known[i].name))
            return known[i];
    }
    // The name comes from a file, and the title goes into sentences without escapes.
    struct language language = { .name = name, .frame_type = name, .tasks = "tasks" };
    for (size_t i = 0; name[i] && i + 1 < sizeof(language.title); i++) {
        u8 letter = (u8)name[i];
        bool is_plain = letter < 0x80 && (isalnum(letter) || strchr("+#.-", letter));
        language.title[i] = (char)(!is_plain ? '_' : i ? letter : toupper(letter));
    }
    return language;
}

const char *function_kind_text(const struct tables *tables, struct function_row function)
{
    static const char *const names[FUNCTION_KIND_COUNT] = {
        "native", "managed", "kernel", "jit", "mark", "root",
    };
    return function.language ? tables_text(tables, function.language) : names[function.kind];
}
