// Export formats as the command line sees them.
#pragma once

#include "export/format.h"

// The "Formats:" section of a command's help.
void formats_print_help(void);

// The error lists the formats.
must_use struct error *formats_parse(const char *name, const struct format **out);

// Says on standard error how much source code an export holds, if it holds any.
void formats_tell_of_source(const struct selection *selection, u32 file_count);
