// The process's end of the channel in layout.h. Signals must be held during all of these.
#pragma once

#include "heap/process.h"

#pragma GCC visibility push(hidden)

// False if there is none, for now or for good. The others need it to be open.
bool heap_channel_open(void);

// Opens one to the recorder of the present settings. Call it while sampling has ended.
bool heap_channel_replace(void);

// Both fill in the time, and count the record if it is lost. The first has the calling thread's
// stack taken, and is false if the record was lost.
bool heap_channel_send_sample(struct heap_record record);
void heap_channel_send(struct heap_record record);

enum heap_recorder_state { HEAP_RECORDER_RUNS, HEAP_RECORDER_STOPPED, HEAP_RECORDER_GONE };

// As far as can be told.
enum heap_recorder_state heap_recorder_state(void);

#pragma GCC visibility pop
