// What HotSpot's generated code does with the registers and the stack.
#pragma once

#include "arch/select.h"

#if PROCESSOR_IS_ARM64
#include "runtime/hotspot/walk/aarch64/frame_code.h"
#else
#include "runtime/hotspot/walk/x86_64/frame_code.h"
#endif

enum {
    // Words from an interpreted frame's pointer. The last of its fixed slots tells where its
    // monitors end, and the one before has the bytecode pointer.
    HOTSPOT_SENDER_SP_SLOT = -1,
    HOTSPOT_LAST_SP_SLOT = -2,
    HOTSPOT_METHOD_SLOT = -3,
};
