// CoreCLR in one process.
#include "runtime/dotnet/internal.h"
#include "runtime/dotnet/walk/step.h"
#include "target/memory/walk_port.h"

_Static_assert(sizeof(struct dotnet_stepper) <= JIT_STEPPER_BYTES, "fits in its room");

static void free_file(struct runtime_file *file)
{
    free(file);
}

static struct runtime *attach(struct runtime_file *file, u64 bias, const struct root *root)
{
    struct dotnet *vm = alloc_new(struct dotnet);
    vm->file = (const struct dotnet_file *)file;
    vm->bias = bias;
    vm->root = root;
    vm->assemblies = map_of(u64, struct dotnet_assembly *);
    *dotnet_config_of(vm) = vm->file->config;
    return &vm->base;
}

static void detach(struct runtime *runtime)
{
    struct dotnet *vm = dotnet_of(runtime);
    dotnet_forget_assemblies(vm, false);
    code_cache_free(&vm->methods);
    free(vm);
}

// The runtime fills the table as it starts.
static bool prepare(struct runtime *runtime, struct memory *memory)
{
    struct dotnet *vm = dotnet_of(runtime);
    dotnet_config_of(vm)->code_map = dotnet_word(memory, vm->file->globals + vm->bias);
    return dotnet_config_of(vm)->code_map != 0;
}

static void begin(void *stepper, struct walk_port *port, const void *own)
{
    dotnet_steps_begin(stepper, port, own);
}

static void step(void *stepper, struct walk_port *port, const void *own,
                 const struct native_walk *walk, enum jit_origin origin, struct jit_step *out)
{
    dotnet_step(stepper, port, own, walk, origin, out);
}

static enum return_fit may_return_to(const void *stepper, const void *own, u64 word)
{
    return dotnet_may_return_to(stepper, own, word);
}

static void forget_unused_code(struct runtime *runtime)
{
    code_cache_forget_unused(&dotnet_of(runtime)->methods);
    dotnet_forget_assemblies(dotnet_of(runtime), true);
}

const struct runtime_ops dotnet_runtime = {
    .name = "dotnet",
    .is_x86_only = true,
    .probe = dotnet_probe,
    .free_file = free_file,
    .is_plumbing = dotnet_is_plumbing,
    .attach = attach,
    .detach = detach,
    .prepare = prepare,
    .address_count = DOTNET_CONFIG_ADDRESSES,
    .stepper = &(const struct stepper_ops){ begin, step, may_return_to, .has_lasting_code = true },
    .symbolize = dotnet_symbolize,
    .forget_unused_code = forget_unused_code,
};
