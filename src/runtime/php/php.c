// The interpreter in one process.
#include <string.h>

#include "base/alloc.h"
#include "runtime/api/exports.h"
#include "runtime/api/plumbing.h"
#include "runtime/php/internal.h"
#include "runtime/php/walk/step.h"
#include "target/memory/walk_port.h"

// clang-format off
static const char *const plumbing[] = {
    // The VM, and its handlers.
    "execute_ex", "execute_internal", "ZEND_*_HANDLER*", "zend_*_helper_SPEC*", "zend_execute",
    "zend_execute_script*", "php_execute_script*", "zend_jit_*_helper", "zend_jit_trace_exec*",
    // Calls from C.
    "zend_call_*", "_call_user_function*", "zend_std_call_*", "zend_user_it_*",
    "zend_generator_resume", "zend_generator_iterator_*", "zend_generator_rewind",
    "zend_generator_ensure_initialized",
    // Fibers.
    "zend_fiber_execute", "zend_fiber_trampoline", "make_fcontext", "trampoline",
    // A built-in function has a frame of its own, and so has the collector.
    "zif_*", "zim_*", "gc_*", "zend_gc_collect_cycles",
};
// clang-format on

static bool is_plumbing(const struct runtime_file *file, const char *symbol)
{
    return plumbing_matches(plumbing, array_count(plumbing), symbol);
}

static void free_file(struct runtime_file *base)
{
    struct php_file *file = (struct php_file *)base;
    vector_free(&file->eval);
    vector_free(&file->unlinked);
    free(file);
}

static struct runtime *attach(struct runtime_file *base, u64 bias, const struct root *root)
{
    struct php *php = alloc_new(struct php);
    php->file = (const struct php_file *)base;
    struct php_config config = php->file->config;
    config.globals += bias;
    config.request_globals += config.request_globals ? bias : 0;
    memcpy(php->base.config.own, &config, sizeof(config));
    php->base.eval_body = php->file->eval_body ? php->file->eval_body + bias : 0;
    php->bias = bias;
    php->root = root;
    php->revisions = map_of(u64, u32);
    return &php->base;
}

static void detach(struct runtime *runtime)
{
    struct php *php = php_of(runtime);
    code_cache_free(&php->codes);
    map_free(&php->revisions);
    free(php);
}

static void begin(void *walk, struct walk_port *port, const void *own,
                  const struct managed_thread *thread)
{
    _Static_assert(sizeof(struct php_walk) <= MANAGED_WALK_BYTES, "");
    php_walk_begin(walk, port, own, thread);
}

static enum managed_step step(void *walk, struct walk_port *port, const void *own,
                              struct managed_frame *out)
{
    return php_walk_step(walk, port, own, out);
}

static void code_spans(struct walk_port *port, const void *own, const struct managed_frame *frame,
                       struct code_spans *out)
{
    php_code_spans(port, own, frame, out);
}

static enum native_role classify(struct runtime *runtime, u64 address)
{
    static const u8 roles[PHP_EXPORT_COUNT] = {
        [PHP_EXECUTE] = NATIVE_CALLS_EVAL,          [PHP_CALL_FUNCTION] = NATIVE_CALLS_EVAL,
        [PHP_RESUME_GENERATOR] = NATIVE_CALLS_EVAL, [PHP_SWITCH_FIBER] = NATIVE_SWITCH,
        [PHP_COLLECT_CYCLES] = NATIVE_COLLECTOR,
    };
    const struct php *php = php_of(runtime);
    u64 elf_addr = address - php->bias;
    if (text_ranges_hold(&php->file->eval, elf_addr))
        return NATIVE_EVAL;
    if (exports_hold(&php->file->exports[PHP_RESUME_GENERATOR], elf_addr) &&
        text_ranges_hold(&php->file->unlinked, elf_addr))
        return NATIVE_RELINKS;
    for (size_t i = 0; i < PHP_EXPORT_COUNT; i++) {
        if (exports_hold(&php->file->exports[i], elf_addr))
            return roles[i];
    }
    return NATIVE_PLAIN;
}

static void forget_unused_code(struct runtime *runtime)
{
    code_cache_forget_unused(&php_of(runtime)->codes);
}

const struct runtime_ops php_runtime = {
    .name = "php",
    .probe = php_probe,
    .free_file = free_file,
    .is_plumbing = is_plumbing,
    .attach = attach,
    .detach = detach,
    .address_count = 2,
    .walker = { .begin = begin, .step = step, .code_spans = code_spans },
    .classify = classify,
    .symbolize = php_symbolize,
    .forget_unused_code = forget_unused_code,
};
