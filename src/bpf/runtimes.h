// The runtimes that the kernel program walks.
#pragma once

#include "bpf/managed_stack.h"
#include "runtime/python/walk/step.h"
#include "runtime/registry.h"
#include "runtime/ruby/walk/step.h"

KERNEL_WALKER(python, RUNTIME_PYTHON)
KERNEL_WALKER(ruby, RUNTIME_RUBY)

walk_inline void dispatch_walk(u32 runtime, u32 cpu)
{
    if (runtime == RUNTIME_PYTHON)
        python_walk_in_kernel(cpu);
    else if (runtime == RUNTIME_RUBY)
        ruby_walk_in_kernel(cpu);
}
