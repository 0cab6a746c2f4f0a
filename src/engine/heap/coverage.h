// Which processes are of no use to sample, though they have the library.
#pragma once

#include "collect/process/process.h"

// Whether it takes its memory from functions that the library does not see. So do Go, the JVM, V8,
// the BEAM, .NET, and an executable that defines malloc, unless they host Python.
bool heap_is_its_own(const struct process *process);
