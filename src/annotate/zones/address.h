// Where programs hand their zone files to the recorder.
#pragma once

#include "base/types.h"
#include "stackline/layout.h"

void zone_address_of(u32 recorder_pid, char address[static ZONE_ADDRESS_SIZE]);

// Tells a command where to call. It is for the recorder's child, before its exec.
void zone_address_advertise(u32 recorder_pid);
