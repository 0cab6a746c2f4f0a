// Who has the global interpreter lock at a sample. The numbers are stored in recordings.
#pragma once

enum gil_state {
    GIL_UNKNOWN, // The process has none that we know of.
    GIL_THIS_THREAD,
    GIL_OTHER_THREAD,
    GIL_NOBODY,
    GIL_NOT_INITIALISED,
    GIL_UNREADABLE,
    GIL_DISABLED, // A free-threaded build, running without it.
    GIL_AWAITED,  // This thread is off the CPU in the middle of taking it.
    GIL_STATE_COUNT,
};
