// The headers in this folder say what the rest may ask of a processor, and a subfolder for each
// processor answers. Constants and inline functions come through the headers named here, and the
// build compiles the subfolder's sources. docs/adding-a-processor.md is the guide.
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define PROCESSOR_IS_ARM64 0
#define PROCESSOR_ABI_H "arch/x86_64/abi.h"
#define PROCESSOR_KERNEL_H "arch/x86_64/kernel.h"
#define PROCESSOR_REGISTERS_H "arch/x86_64/registers.h"
#define PROCESSOR_STEP_H "arch/x86_64/step.h"
#define PROCESSOR_TLS_H "arch/x86_64/tls.h"
#elif defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define PROCESSOR_IS_ARM64 1
#define PROCESSOR_ABI_H "arch/aarch64/abi.h"
#define PROCESSOR_KERNEL_H "arch/aarch64/kernel.h"
#define PROCESSOR_REGISTERS_H "arch/aarch64/registers.h"
#define PROCESSOR_STEP_H "arch/aarch64/step.h"
#define PROCESSOR_TLS_H "arch/aarch64/tls.h"
#else
#error "stackline has not been ported to this processor: see docs/adding-a-processor.md"
#endif

// For a number that a runtime has differently on each.
#define BY_PROCESSOR(x86_64, arm64) (PROCESSOR_IS_ARM64 ? (arm64) : (x86_64))
