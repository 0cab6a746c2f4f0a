// Export formats as the command line sees them.
#pragma once

#include "cli/options/command.h"
#include "export/format.h"

extern const struct help_appendix formats_appendix;

// For an option's `choice_at`.
const char *formats_name_at(size_t index);

// The error lists the formats.
must_use struct error *formats_parse(const char *name, const struct format **out);

// Says on standard error how much source code an export holds, if it holds any.
void formats_tell_of_source(const struct selection *selection, u32 file_count);
