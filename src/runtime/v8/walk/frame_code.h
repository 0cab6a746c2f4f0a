// The instructions with which V8's generated code builds its frames and takes them down.
#pragma once

#include "arch/select.h"

// Where the return address is: a distance from sp, V8_IN_REGISTER plus a register, or in the frame.
enum { V8_IN_REGISTER = 0x100, V8_IN_FRAME = 0x200 };

#if PROCESSOR_IS_ARM64
#include "runtime/v8/walk/aarch64/frame_code.h"
#else
#include "runtime/v8/walk/x86_64/frame_code.h"
#endif
