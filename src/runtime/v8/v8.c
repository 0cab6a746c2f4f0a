// V8 in one process.
#include "runtime/v8/internal.h"
#include "runtime/v8/walk/step.h"
#include "target/memory/walk_port.h"

_Static_assert(sizeof(struct v8_stepper) <= JIT_STEPPER_BYTES, "fits in its room");

static void free_file(struct runtime_file *file)
{
    builtin_names_free(&((struct v8_file *)file)->builtin_names);
    free(file);
}

static const char *name_stripped(struct runtime_file *base, struct elf_file *elf, u64 elf_addr)
{
    struct v8_file *file = (struct v8_file *)base;
    return builtin_names_find(&file->builtin_names, elf, file->config.builtins_size,
                              elf_addr - file->config.builtins);
}

static struct runtime *attach(struct runtime_file *file, u64 bias, const struct root *root)
{
    struct v8 *v8 = alloc_new(struct v8);
    v8->file = (const struct v8_file *)file;
    v8->root = root;
    v8->revisions = map_of(u64, u32);
    struct v8_config config = v8->file->config;
    config.builtins += bias;
    memcpy(v8->base.config.own, &config, sizeof(config));
    return &v8->base;
}

static void detach(struct runtime *runtime)
{
    struct v8 *v8 = v8_of(runtime);
    v8_forget_all_code(v8);
    map_free(&v8->revisions);
    vector_free(&v8->symbols);
    free(v8);
}

static void begin(void *stepper, struct walk_port *port, const void *own)
{
    v8_steps_begin(stepper, port, own);
}

static void step(void *stepper, struct walk_port *port, const void *own,
                 const struct native_walk *walk, enum jit_origin origin, struct jit_step *out)
{
    v8_step(stepper, port, own, walk, origin, out);
}

static enum return_fit may_return_to(const void *stepper, const void *own, u64 word)
{
    return v8_may_return_to(stepper, own, word);
}

const struct runtime_ops v8_runtime = {
    .name = "javascript",
    .command = "node",
    .probe = v8_probe,
    .free_file = free_file,
    .is_plumbing = v8_is_plumbing,
    .name_stripped = name_stripped,
    .attach = attach,
    .detach = detach,
    .address_count = V8_CONFIG_ADDRESSES,
    .stepper = &(const struct stepper_ops){ begin, step, .may_return_to = may_return_to },
    .symbolize = v8_symbolize,
    .forget_unused_code = v8_forget_unused_code,
};
