// BEAM in one process.
#include "runtime/beam/internal.h"
#include "runtime/beam/walk/step.h"
#include "target/memory/walk_port.h"

_Static_assert(sizeof(struct beam_stepper) <= JIT_STEPPER_BYTES, "fits in its room");

static void free_file(struct runtime_file *file)
{
    free(file);
}

static struct runtime *attach(struct runtime_file *file, u64 bias, const struct root *root)
{
    struct beam *vm = alloc_new(struct beam);
    vm->file = (const struct beam_file *)file;
    vm->bias = bias;
    struct beam_config *config = beam_config_of(vm);
    *config = vm->file->config;
    config->active_index += bias;
    config->scheduler_return += bias;
    config->dirty_start += bias;
    return &vm->base;
}

static void detach(struct runtime *runtime)
{
    struct beam *vm = beam_of(runtime);
    code_cache_free(&vm->functions);
    code_cache_free(&vm->files);
    buffer_free(&vm->name);
    free(runtime->problem);
    free(vm);
}

static void begin(void *stepper, struct walk_port *port, const void *own)
{
    beam_steps_begin(stepper, port, own);
}

static void step(void *stepper, struct walk_port *port, const void *own,
                 const struct native_walk *walk, enum jit_origin origin, struct jit_step *out)
{
    beam_step(stepper, port, own, walk, origin, out);
}

static enum return_fit may_return_to(const void *stepper, const void *own, u64 word)
{
    return beam_may_return_to(stepper, own, word);
}

static void forget_unused_code(struct runtime *runtime)
{
    code_cache_forget_unused(&beam_of(runtime)->functions);
    code_cache_forget_unused(&beam_of(runtime)->files);
}

const struct runtime_ops beam_runtime = {
    .name = "beam",
    .command = "erl",
    .is_x86_only = true,
    .probe = beam_probe,
    .free_file = free_file,
    .is_plumbing = beam_is_plumbing,
    .attach = attach,
    .detach = detach,
    .prepare = beam_prepare,
    .address_count = BEAM_CONFIG_ADDRESSES,
    .stepper = &(const struct stepper_ops){ begin, step, .may_return_to = may_return_to },
    .symbolize = beam_symbolize,
    .forget_unused_code = forget_unused_code,
};
