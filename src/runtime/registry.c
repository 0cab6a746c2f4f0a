#include "runtime/registry.h"

#include "runtime/beam/beam.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/others/others.h"
#include "runtime/perl/perl.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/v8/v8.h"

const struct runtime_ops *const runtime_registry[RUNTIME_COUNT] = {
    [RUNTIME_PYTHON] = &python_runtime,   [RUNTIME_RUBY] = &ruby_runtime,
    [RUNTIME_HOTSPOT] = &hotspot_runtime, [RUNTIME_V8] = &v8_runtime,
    [RUNTIME_PHP] = &php_runtime,         [RUNTIME_PERL] = &perl_runtime,
    [RUNTIME_BEAM] = &beam_runtime,       [RUNTIME_DOTNET] = &dotnet_runtime,
    [RUNTIME_GO] = &go_runtime,           [RUNTIME_NOT_WALKED] = &other_runtimes,
};
