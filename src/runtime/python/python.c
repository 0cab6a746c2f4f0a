// The interpreter in one process, and the table of its operations.
#include "runtime/python/python.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "runtime/python/asyncio/asyncio.h"
#include "runtime/python/asyncio/roles.h"
#include "runtime/python/cython.h"
#include "runtime/python/gil.h"
#include "runtime/python/greenlet/greenlets.h"
#include "runtime/python/inspect/locals.h"
#include "runtime/python/inspect/lock_owners.h"
#include "runtime/python/internal.h"
#include "runtime/python/walk/step.h"
#include "target/memory/walk_port.h"

_Static_assert(sizeof(struct python_walk) <= MANAGED_WALK_BYTES, "fits in a walk's room");

static u64 moved(u64 elf_addr, u64 bias)
{
    return elf_addr ? elf_addr + bias : 0;
}

static struct runtime *attach(struct runtime_file *common, u64 bias, const struct root *root)
{
    struct python_file *file = (struct python_file *)common;
    struct python *python = alloc_new(struct python);
    python->file = file;
    python->bias = bias;
    python->root = root;
    python->packages = map_of(u64, bool);
    python->revisions = map_of(u64, u32);
    python->process = (struct python_config){
        .runtime_address = moved(file->runtime_addr, bias),
        .interpreters_address = moved(file->interpreters_addr, bias),
        .holder_address = moved(file->holder_addr, bias),
        .code_type_address = moved(file->code_type_addr, bias),
        .code_count_address = moved(file->code_count_addr, bias),
        .layout = file->row.layout,
    };
    memcpy(python->common.config.own, &python->process, sizeof(python->process));
    python->common.has_anchors = file->row.layout.chain != PYTHON_CHAIN_OBJECTS;
    // _Py_CheckFunctionResult, PyErr_Occurred and _PyThreadState_UncheckedGet.
    python->common.extra_epilogue_depth = file->row.minor == 5;
    return &python->common;
}

static void detach(struct runtime *runtime)
{
    struct python *python = python_of(runtime);
    code_cache_free(&python->codes);
    map_free(&python->packages);
    map_free(&python->revisions);
    buffer_free(&python->thread_name);
    vector_free(&python->gils);
    asyncio_free(python->asyncio);
    greenlets_free(python->greenlets);
    free(python);
}

static void forget_unused_code(struct runtime *runtime)
{
    struct python *python = python_of(runtime);
    if (code_cache_forget_unused(&python->codes))
        map_free(&python->packages);
}

static void begin(void *walk, struct walk_port *port, const void *own,
                  const struct managed_thread *thread)
{
    python_walk_begin(walk, port, own, thread);
}

static enum managed_step step(void *walk, struct walk_port *port, const void *own,
                              struct managed_frame *out)
{
    return python_walk_step(walk, port, own, out);
}

static void code_spans(struct walk_port *port, const void *own, const struct managed_frame *frame,
                       struct code_spans *out)
{
    python_code_spans(port, own, frame, out);
}

static enum native_role classify(struct runtime *runtime, u64 address)
{
    struct python *python = python_of(runtime);
    python_find_landmarks(python->file);
    if (text_ranges_hold(&python->file->eval, address - python->bias))
        return NATIVE_EVAL;
    return text_ranges_hold(&python->file->collector, address - python->bias) ? NATIVE_COLLECTOR
                                                                              : NATIVE_PLAIN;
}

static bool is_greenlet(const char *path)
{
    const char *name = text_base_name(path);
    return text_starts_with(name, "_greenlet.") || text_starts_with(name, "greenlet.");
}

static void look_at_tasks(struct runtime *runtime, const struct task_source *source,
                          struct task_list *out)
{
    asyncio_look(runtime, source, out);
    greenlets_look(runtime, source, out);
}

static void name_task(struct runtime *runtime, const struct task_source *source,
                      const struct task *task, struct buffer *out)
{
    if (task->noun)
        greenlets_name(runtime, source, task, out);
    else
        asyncio_name(runtime, source, task->address, out);
}

const struct runtime_ops python_runtime = {
    .name = "python",
    .probe = python_probe,
    .free_file = python_free_file,
    .is_plumbing = python_is_plumbing,
    .attach = attach,
    .detach = detach,
    .address_count = PYTHON_CONFIG_ADDRESSES,
    .walker = { begin, step, code_spans, python_list_states },
    .classify = classify,
    .symbolize = python_symbolize,
    .forget_unused_code = forget_unused_code,
    .switches_stacks = is_greenlet,
    .thread_name = python_thread_name,
    .find_lock_wait = python_find_lock_wait,
    .read_locals = python_read_locals,
    .gil = &python_gil,
    .plain_lock = &python_plain_lock,
    .tasks = &(const struct task_ops){ look_at_tasks, name_task, asyncio_native_role },
    .source_maps = &cython_source_maps,
};
