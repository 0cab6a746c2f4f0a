#include "base/log.h"

#include <stdio.h>

#include "base/scope.h"
#include "base/text.h"

static void print_line(const char *prefix, const char *text)
{
    scoped(buffer_free) struct buffer line = { 0 };
    text_add_printable(&line, text);
    fprintf(stderr, "%s%s\n", prefix, buffer_text(&line));
}

void log_info(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *text = text_vformat(format, args);
    va_end(args);
    print_line("stackline: ", text);
}

void log_warning(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *text = text_vformat(format, args);
    va_end(args);
    print_line("stackline: warning: ", text);
}

void log_error(const struct error *err)
{
    print_line("stackline: ", err->message);
    if (err->hint)
        print_line("  ", err->hint);
}
