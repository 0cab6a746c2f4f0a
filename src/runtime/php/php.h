// PHP's Zend engine: see docs/php.md.
#pragma once

#include "runtime/api/runtime.h"

extern const struct runtime_ops php_runtime;
