// The socket by which a process has itself recorded, as with stackline.profile(). Each of our
// messages ends in NUL:
//
//     our pid      The process lets that one read its memory, and sends a byte.
//     "ready"      Then, each after a space: the address for zones, and with --memory the settings
//                  and the library to open. The process shuts its end down when it has had enough.
//     "done N"     With the exit status. After a failure it may come in place of "ready".
//
// With a descriptor of 0 these do nothing.
#pragma once

#include "engine/heap/preload.h"

// Goes on in a new process that is no child of the target's, so that its wait() and its Ctrl-C do
// not meet us.
must_use struct error *control_begin(u32 fd);

void control_say_ready(u32 fd, const struct heap_injection *heap); // `heap` may be NULL.
bool control_says_stop(u32 fd);
void control_say_done(u32 fd, int status);
