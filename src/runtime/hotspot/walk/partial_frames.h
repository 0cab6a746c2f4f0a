// The steps from code whose frame is being built or taken down, or that has none. A processor has:
//
//   hotspot_step_in_transition   for the interpreter, as it enters or leaves a method
//   hotspot_leave_interrupted    for a compiled method, whose blob is `stepper->blob`. True if it
//                                has saved its caller's registers
//   hotspot_leave_bare_stub      for a stub that pushes a few registers, or none
//   hotspot_return_from_adapter  as far as the return address shows
//   hotspot_return_past          for a stub that has left the frame pointer alone
#pragma once

#include "arch/select.h"

#if PROCESSOR_IS_ARM64
#include "runtime/hotspot/walk/aarch64/partial_frames.h"
#else
#include "runtime/hotspot/walk/x86_64/partial_frames.h"
#endif
