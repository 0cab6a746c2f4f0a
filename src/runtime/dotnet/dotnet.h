// CoreCLR, the runtime of .NET: see docs/dotnet.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops dotnet_runtime;
