// The interpreter in one process.
#include <string.h>

#include "base/alloc.h"
#include "runtime/api/plumbing.h"
#include "runtime/perl/internal.h"
#include "runtime/perl/walk/step.h"
#include "target/memory/walk_port.h"

// clang-format off
static const char *const plumbing[] = {
    // The run loop, and the ops that only lead to other code.
    "Perl_runops_*", "perl_run", "S_run_body", "Perl_pp_entersub", "Perl_rpp_invoke_xs",
    "Perl_pp_entertry", "Perl_pp_entereval", "S_docatch",
    // Calls from C.
    "Perl_call_*", "Perl_eval_?v", "Perl_amagic_call", "Perl_try_amagic_*", "Perl_magic_methcall",
    "S_magic_meth*", "Perl_tied_method", "S_sortcv*", "S_process_special_blocks",
    "S_ithread_run", "S_jmpenv_run",
};
// clang-format on

static bool is_plumbing(const struct runtime_file *file, const char *symbol)
{
    return plumbing_matches(plumbing, array_count(plumbing), symbol);
}

static void free_file(struct runtime_file *base)
{
    struct perl_file *file = (struct perl_file *)base;
    vector_free(&file->loops);
    vector_free(&file->entrances);
    map_free(&file->roles);
    free(file);
}

static struct runtime *attach(struct runtime_file *base, u64 bias, const struct root *root)
{
    struct perl *perl = alloc_new(struct perl);
    perl->file = (struct perl_file *)base;
    u64 *own = perl->base.config.own;
    memcpy(own, &perl->file->config, sizeof(struct perl_config));
    for (size_t i = 0; i < PERL_CONFIG_ADDRESSES; i++)
        own[i] += own[i] ? bias : 0;
    perl->bias = bias;
    perl->root = root;
    perl->revisions = map_of(u64, u32);
    return &perl->base;
}

static void detach(struct runtime *runtime)
{
    struct perl *perl = perl_of(runtime);
    code_cache_free(&perl->codes);
    map_free(&perl->revisions);
    free(perl);
}

static void begin(void *walk, struct walk_port *port, const void *own,
                  const struct managed_thread *thread)
{
    _Static_assert(sizeof(struct perl_walk) <= MANAGED_WALK_BYTES, "");
    perl_walk_begin(walk, port, own, thread);
}

static enum managed_step step(void *walk, struct walk_port *port, const void *own,
                              struct managed_frame *out)
{
    return perl_walk_step(walk, port, own, out);
}

static void code_spans(struct walk_port *port, const void *own, const struct managed_frame *frame,
                       struct code_spans *out)
{
    perl_code_spans(port, own, frame, out);
}

static void forget_unused_code(struct runtime *runtime)
{
    code_cache_forget_unused(&perl_of(runtime)->codes);
}

const struct runtime_ops perl_runtime = {
    .name = "perl",
    .probe = perl_probe,
    .free_file = free_file,
    .is_plumbing = is_plumbing,
    .attach = attach,
    .detach = detach,
    .address_count = PERL_CONFIG_ADDRESSES,
    .walker = { .begin = begin, .step = step, .code_spans = code_spans },
    .classify = perl_classify,
    .symbolize = perl_symbolize,
    .forget_unused_code = forget_unused_code,
};
