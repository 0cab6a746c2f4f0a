// What code that is also compiled into the kernel program builds on.
#pragma once

#include "base/inline.h"
#include "base/types.h"

#define walk_inline force_inline
