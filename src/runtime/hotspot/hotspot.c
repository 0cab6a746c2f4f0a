// The JVM in one process.
#include "runtime/hotspot/internal.h"
#include "runtime/hotspot/walk/step.h"
#include "target/memory/walk_port.h"

_Static_assert(sizeof(struct hotspot_stepper) <= JIT_STEPPER_BYTES, "fits in its room");

static void free_file(struct runtime_file *file)
{
    free(file);
}

static struct runtime *attach(struct runtime_file *file, u64 bias, const struct root *root)
{
    struct hotspot *vm = alloc_new(struct hotspot);
    vm->file = (const struct hotspot_file *)file;
    vm->bias = bias;
    vm->java_threads = map_of(u64, u64);
    vm->fields = map_of(u64[2], u32);
    return &vm->base;
}

static void detach(struct runtime *runtime)
{
    struct hotspot *vm = hotspot_of(runtime);
    code_cache_free(&vm->methods);
    code_cache_free(&vm->compiled);
    map_free(&vm->java_threads);
    map_free(&vm->fields);
    map_free(&vm->virtual_threads.trusted);
    vector_free(&vm->symbols);
    interner_free(&vm->texts);
    buffer_free(&vm->thread_name);
    free(runtime->problem);
    free(vm);
}

static void begin(void *stepper, struct walk_port *port, const void *own)
{
    hotspot_steps_begin(stepper, port, own);
}

static void step(void *stepper, struct walk_port *port, const void *own,
                 const struct native_walk *walk, enum jit_origin origin, struct jit_step *out)
{
    hotspot_step(stepper, port, own, walk, origin, out);
}

static enum return_fit may_return_to(const void *stepper, const void *own, u64 word)
{
    return hotspot_may_return_to(stepper, own, word);
}

static void forget_unused_code(struct runtime *runtime)
{
    code_cache_forget_unused(&hotspot_of(runtime)->methods);
    code_cache_forget_unused(&hotspot_of(runtime)->compiled);
}

const struct runtime_ops hotspot_runtime = {
    .name = "java",
    .probe = hotspot_probe,
    .free_file = free_file,
    .is_plumbing = hotspot_is_plumbing,
    .attach = attach,
    .detach = detach,
    .prepare = hotspot_prepare,
    .address_count = HOTSPOT_CONFIG_ADDRESSES,
    .stepper = &(const struct stepper_ops){ begin, step, .may_return_to = may_return_to },
    .symbolize = hotspot_symbolize,
    .forget_unused_code = forget_unused_code,
    .thread_name = hotspot_thread_name,
    .tasks = &virtual_thread_tasks,
};
