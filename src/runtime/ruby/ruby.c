// The interpreter in one process.
#include <string.h>

#include "runtime/ruby/internal.h"
#include "runtime/ruby/walk/step.h"
#include "target/memory/walk_port.h"

static void free_file(struct runtime_file *base)
{
    struct ruby_file *file = (struct ruby_file *)base;
    vector_free(&file->exec);
    vector_free(&file->collector);
    map_free(&file->pushing);
    free(file);
}

static struct runtime *attach(struct runtime_file *base, u64 bias, const struct root *root)
{
    const struct ruby_file *file = (const struct ruby_file *)base;
    struct ruby *ruby = alloc_new(struct ruby);
    ruby->config = file->config;
    ruby->config.vm_pointer += bias;
    ruby->config.ids_pointer += bias;
    memcpy(ruby->base.config.own, &ruby->config, sizeof(ruby->config));
    ruby->file = file;
    ruby->bias = bias;
    ruby->root = root;
    ruby->revisions = map_of(u64, u32);
    return &ruby->base;
}

static void detach(struct runtime *runtime)
{
    struct ruby *ruby = ruby_of(runtime);
    code_cache_free(&ruby->codes);
    map_free(&ruby->revisions);
    buffer_free(&ruby->thread_name);
    free(ruby);
}

static void begin(void *walk, struct walk_port *port, const void *own,
                  const struct managed_thread *thread)
{
    ruby_walk_begin(walk, port, own, thread);
}

static enum managed_step step(void *walk, struct walk_port *port, const void *own,
                              struct managed_frame *out)
{
    return ruby_walk_step(walk, port, own, out);
}

static void code_spans(struct walk_port *port, const void *own, const struct managed_frame *frame,
                       struct code_spans *out)
{
    ruby_code_spans(port, own, frame, out);
}

static enum native_role classify(struct runtime *runtime, u64 address)
{
    const struct ruby *ruby = ruby_of(runtime);
    return text_ranges_hold(&ruby->file->exec, address - ruby->bias) ? NATIVE_EVAL : NATIVE_PLAIN;
}

static bool is_in_collector(struct runtime *runtime, u64 address)
{
    const struct ruby *ruby = ruby_of(runtime);
    return text_ranges_hold(&ruby->file->collector, address - ruby->bias);
}

static bool is_pushing(struct runtime *runtime, u64 address)
{
    const struct ruby *ruby = ruby_of(runtime);
    u64 elf_addr = address - ruby->bias;
    return ruby->file->pushing.count && map_find(&ruby->file->pushing, &elf_addr);
}

static void forget_unused_code(struct runtime *runtime)
{
    code_cache_forget_unused(&ruby_of(runtime)->codes);
}

const struct runtime_ops ruby_runtime = {
    .name = "ruby",
    .probe = ruby_probe,
    .free_file = free_file,
    .is_plumbing = ruby_is_plumbing,
    .attach = attach,
    .detach = detach,
    .address_count = 2,
    .walker = { begin, step, code_spans, .list_threads = ruby_list_threads },
    .classify = classify,
    .symbolize = ruby_symbolize,
    .forget_unused_code = forget_unused_code,
    .is_in_collector = is_in_collector,
    .is_pushing = is_pushing,
    .jit_frame_size = 3 * sizeof(u64), // YJIT's.
    .thread_name = ruby_thread_name,
    .reuses_threads = true,
};
