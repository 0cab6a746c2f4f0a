// What a target sees of the machine while it has an input: a clock that is the same each time, and
// after fuzz_confine() only the working folder. The linker sends the calls of libc here.
#pragma once

void surroundings_enter(void);
void surroundings_leave(void);
