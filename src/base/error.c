#include "base/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "base/text.h"

struct error *error_new(const char *format, ...)
{
    struct error *err = alloc_new(struct error);
    va_list args;
    va_start(args, format);
    err->message = text_vformat(format, args);
    va_end(args);
    return err;
}

struct error *error_from_errno(const char *format, ...)
{
    int code = errno;
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *message = text_vformat(format, args);
    va_end(args);

    struct error *err = error_new("%s: %s", message, strerror(code));
    err->code = code;
    return err;
}

struct error *error_wrap(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *context = text_vformat(format, args);
    va_end(args);

    char *cause = err->message;
    err->message = text_format("%s: %s", context, cause);
    free(cause);
    return err;
}

struct error *error_hint(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    free(err->hint);
    err->hint = text_vformat(format, args);
    va_end(args);
    return err;
}

void error_free(struct error *err)
{
    if (!err)
        return;
    free(err->message);
    free(err->hint);
    free(err);
}
