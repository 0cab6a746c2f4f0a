// Which processes have their allocations sampled.
#pragma once

#include "collect/process/process.h"

// Whether it takes its memory from functions that the library does not see. So do Go, the JVM, V8,
// the BEAM, .NET, and an executable that defines malloc, unless they host Python.
bool heap_is_its_own(const struct process *process);

// Whether it has the library, and no such heap. A program that was just started has no library yet.
bool heap_is_sampled(const struct process *process);
