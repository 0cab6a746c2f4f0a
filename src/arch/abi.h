// Names and numbers by which files refer to the processor. A processor defines:
//
//   PROCESSOR_NAME             for messages
//   PROCESSOR_UNAME            as `uname -m` and perf.data have it
//   PROCESSOR_GOARCH           as Go has it
//   KERNEL_COMPAT_PREFIX       of the kernel's entry points for 32-bit programs
//   ELF_MACHINE
//   RELOCATION_RELATIVE, _INDIRECT
//   RELOCATION_GOT, _PLT       the address of a symbol, for any use or for a stub's jump
//   CALL_SIZE_MIN, CALL_SIZE_MAX, INSTRUCTION_MAX_SIZE
//   TRAP_BYTE                  code that is filled with it decodes as FLOW_TRAP
//   LANDING_PAD                the four bytes with which a function may admit indirect calls
//   GO_CGO_DEPTH_WORD          where runtime.asmcgocall leaves, on the system stack, its frame's
//   GO_CGO_GOROUTINE_WORD      distance from the top of the goroutine's stack, and the goroutine
#pragma once

#include "arch/select.h"
#include PROCESSOR_ABI_H
