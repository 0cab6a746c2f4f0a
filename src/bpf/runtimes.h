// The runtimes that the kernel program walks.
#pragma once

#include "bpf/jit_steps.h"
#include "runtime/beam/walk/step.h"
#include "runtime/dotnet/walk/step.h"
#include "runtime/go/walk/step.h"
#include "runtime/hotspot/walk/step.h"
#include "runtime/perl/walk/step.h"
#include "runtime/php/walk/step.h"
#include "runtime/python/walk/step.h"
#include "runtime/registry.h"
#include "runtime/ruby/walk/step.h"
#include "runtime/v8/walk/step.h"

KERNEL_WALKER(python, RUNTIME_PYTHON)
KERNEL_WALKER(go, RUNTIME_GO)
KERNEL_WALKER(ruby, RUNTIME_RUBY)
KERNEL_WALKER(php, RUNTIME_PHP)
KERNEL_WALKER(perl, RUNTIME_PERL)
KERNEL_STEPPER(hotspot, RUNTIME_HOTSPOT)
KERNEL_STEPPER(v8, RUNTIME_V8)
KERNEL_STEPPER(beam, RUNTIME_BEAM)
KERNEL_STEPPER(dotnet, RUNTIME_DOTNET)

walk_inline void dispatch_walk(u32 runtime, u32 cpu)
{
    if (runtime == RUNTIME_PYTHON)
        python_walk_in_kernel(cpu);
    else if (runtime == RUNTIME_GO)
        go_walk_in_kernel(cpu);
    else if (runtime == RUNTIME_RUBY)
        ruby_walk_in_kernel(cpu);
    else if (runtime == RUNTIME_PHP)
        php_walk_in_kernel(cpu);
    else if (runtime == RUNTIME_PERL)
        perl_walk_in_kernel(cpu);
}

walk_inline void dispatch_steps(u32 runtime, u32 cpu)
{
    if (runtime == RUNTIME_HOTSPOT && has_walker(RUNTIME_HOTSPOT))
        hotspot_step_in_kernel(cpu);
    else if (runtime == RUNTIME_V8 && has_walker(RUNTIME_V8))
        v8_step_in_kernel(cpu);
    else if (runtime == RUNTIME_BEAM && has_walker(RUNTIME_BEAM))
        beam_step_in_kernel(cpu);
    else if (runtime == RUNTIME_DOTNET && has_walker(RUNTIME_DOTNET))
        dotnet_step_in_kernel(cpu);
}
