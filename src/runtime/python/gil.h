// Tells a wait for the GIL from any other, by the address that the thread waits on. That needs no
// symbol for take_gil(), which stripped interpreters lack.
#pragma once

#include "runtime/api/runtime.h"

extern const struct gil_ops python_gil;
