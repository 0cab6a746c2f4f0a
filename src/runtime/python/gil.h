// Tells a wait for the GIL from any other, by the address that the thread waits on. That needs no
// symbol for take_gil(), which stripped interpreters lack.
#pragma once

#include "runtime/python/python.h"

// Looks for the GILs of the interpreters that exist now. Those found earlier are kept if the
// process cannot be read.
void python_find_gils(struct python *python, struct memory *memory);

// Whether the address is in one of the mutexes or conditions that a GIL is made of.
bool python_is_gil_address(const struct python *python, u64 address);
