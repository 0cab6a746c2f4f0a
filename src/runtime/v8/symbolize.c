// Names what a step has yielded.
#include "runtime/v8/optimized.h"

// All can be read again while the process lives, but a large script takes a while.
enum { MEMO_KEPT_BYTES = 16 << 20, MEMO_LIMIT_BYTES = 256 << 20 };

void v8_forget_all_code(struct v8 *v8)
{
    memo_free(&v8->codes, v8_optimized_free);
    memo_free(&v8->functions, v8_function_free);
    memo_free(&v8->scripts, v8_script_free);
    interner_free(&v8->texts);
    v8->memo_bytes = 0;
}

void v8_forget_unused_code(struct runtime *runtime)
{
    if (v8_of(runtime)->memo_bytes > MEMO_KEPT_BYTES)
        v8_forget_all_code(v8_of(runtime));
}

static bool add_stub(struct v8 *v8, const char *name, bool is_plumbing)
{
    vector_push(&v8->symbols, (struct managed_symbol){ name, "", "", .is_stub = true,
                                                       .is_plumbing = is_plumbing });
    return true;
}

static bool name_unoptimized(struct v8 *v8, struct v8_heap *heap, const struct managed_frame *frame)
{
    struct v8_function *function = v8_function_at(v8, heap, frame->id, frame->cookie);
    if (function)
        vector_push(&v8->symbols, v8_function_symbol(
                                      v8, function, v8_function_offset(v8, heap, function, frame)));
    return function != NULL;
}

static bool name_frame(struct v8 *v8, struct v8_heap *heap, const struct managed_frame *frame)
{
    switch (frame->flags) {
    case V8_INTERPRETED:
    case V8_BASELINE:
        return name_unoptimized(v8, heap, frame);
    case V8_OPTIMIZED_CALL:
    case V8_OPTIMIZED_INTERRUPTED:
        return v8_name_optimized(v8, heap, frame);
    case V8_REGEXP:
        return add_stub(v8, "regular expression", false);
    case V8_WASM:
        return add_stub(v8, "WebAssembly function", false);
    case V8_WRAPPER:
        return add_stub(v8, "call wrapper", true);
    default:
        return false;
    }
}

bool v8_symbolize(struct runtime *runtime, struct memory *memory, const struct managed_frame *frame,
                  struct managed_symbol *out)
{
    struct v8 *v8 = v8_of(runtime);
    struct v8_heap heap = { { .memory = memory }, v8->file, &v8->file->config.layout, 0 };
    if (v8->memo_bytes > MEMO_LIMIT_BYTES)
        v8_forget_all_code(v8);
    v8->symbols.count = 0;
    if (!name_frame(v8, &heap, frame))
        return false;
    for (size_t i = 1; i < v8->symbols.count; i++)
        v8->symbols.items[i - 1].inlined_into = &v8->symbols.items[i];
    *out = v8->symbols.items[0];
    return true;
}
