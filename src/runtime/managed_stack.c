#include "runtime/managed_stack.h"

#include <string.h>

#include "runtime/registry.h"

// Each thread of the process may take a step.
enum { STEP_LIMIT = 1 << 16 };

enum { USUAL_FRAMES = 64 };

static const struct walker_ops *walker_of(const struct runtime_config *config)
{
    return &runtime_registry[config->runtime]->walker;
}

bool managed_walks_know_thread(const struct managed_walks *walks)
{
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        if (walks->outcomes[slot].found != FOUND_NONE)
            return true;
    }
    return false;
}

struct managed_part managed_walks_part(const struct managed_walks *walks, u32 slot)
{
    struct managed_part part = { .outcome = walks->outcomes[slot] };
    for (u32 i = 0; i < slot; i++)
        part.name_start += walks->outcomes[i].frame_count;
    part.start = part.name_start;
    while (part.outcome.frame_count && walks->frames[part.start].kind == MANAGED_THREAD_NAME) {
        part.outcome.frame_count--;
        part.start++;
    }
    return part;
}

const struct runtime_ops *managed_walks_name_thread(const struct managed_walks *walks,
                                                    char name[MANAGED_NAME_LIMIT + 1])
{
    *name = 0;
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        struct managed_part part = managed_walks_part(walks, slot);
        const struct runtime_ops *ops = runtime_registry[part.outcome.runtime];
        if (part.outcome.found == FOUND_NONE || !ops->reuses_threads)
            continue;
        size_t size = 0;
        for (u32 at = part.name_start; at < part.start && size < MANAGED_NAME_LIMIT;
             at++, size += MANAGED_NAME_PIECE)
            memcpy(name + size, &walks->frames[at], MANAGED_NAME_PIECE);
        name[size] = 0;
        return ops;
    }
    return NULL;
}

static bool may_be_in_runtime(const struct walk_request *request,
                              const struct runtime_config *config)
{
    for (size_t i = 0; i < request->native_count; i++) {
        u64 address = request->native[i].address;
        if (address >= config->text_start && address < config->text_end)
            return true;
    }
    return !request->native_count;
}

static void walk_runtime(struct managed_stack *out, const struct walk_request *request, u32 slot)
{
    const struct runtime_config *config = &request->configs->items[slot];
    const struct walker_ops *walker = walker_of(config);
    struct managed_thread thread = {
        .thread_pointer = request->thread_pointer,
        .hint = request->hints.items[slot],
        .stack_pointer = request->stack_pointer,
        .vm_register =
            config->runtime == RUNTIME_GO ? request->goroutine_register : request->vm_register,
        .tid = request->inner_tid,
        .in_runtime = may_be_in_runtime(request, config),
    };
    struct walk_port port = { request->memory, request->memo };
    union {
        struct managed_walk common;
        u8 bytes[MANAGED_WALK_BYTES];
    } walk = { .bytes = { 0 } };
    walker->begin(&walk, &port, config->own, &thread);

    size_t first = out->frames.count;
    vector_reserve(&out->frames, first + USUAL_FRAMES);
    enum managed_step step = STEP_AGAIN;
    for (u32 steps = 0, codes = 0; steps < STEP_LIMIT && step != STEP_DONE; steps++) {
        struct managed_frame frame;
        step = walker->step(&walk, &port, config->own, &frame);
        if (step != STEP_FRAME)
            continue;
        codes += frame.kind == MANAGED_CODE;
        if (codes > FRAME_LIMIT || out->frames.count >= MANAGED_FRAME_LIMIT)
            break;
        vector_push(&out->frames, frame);
        if (out->frame_addresses)
            vector_push(out->frame_addresses, walk.common.frame_address);
    }
    struct managed_outcome *outcome = &out->outcomes[slot];
    *outcome = walk.common.outcome;
    outcome->runtime = (u8)config->runtime;
    outcome->frame_count = (u16)(out->frames.count - first);
    if (step != STEP_DONE)
        outcome->end = MANAGED_END_TOO_DEEP;
    out->hints.items[slot] = walk.common.hint;
}

void managed_stack_walk(struct managed_stack *out, const struct walk_request *request)
{
    managed_stack_clear(out);
    for (u32 slot = 0; slot < request->configs->count; slot++) {
        if (walker_of(&request->configs->items[slot])->step)
            walk_runtime(out, request, slot);
    }
}

void managed_stack_clear(struct managed_stack *stack)
{
    stack->frames.count = stack->guesses.count = 0;
    stack->has_new_jit_code = false;
    memset(stack->outcomes, 0, sizeof(stack->outcomes));
    if (stack->frame_addresses)
        stack->frame_addresses->count = 0;
}

void managed_stack_free(struct managed_stack *stack)
{
    managed_stack_clear(stack);
    vector_free(&stack->frames);
    vector_free(&stack->guesses);
}

struct managed_walks managed_stack_walks(const struct managed_stack *stack)
{
    struct managed_walks walks = { .frames = stack->frames.items,
                                   .guesses = stack->guesses.items,
                                   .guess_count = stack->guesses.count };
    memcpy(walks.outcomes, stack->outcomes, sizeof(walks.outcomes));
    return walks;
}

bool managed_stack_next_code(const struct managed_stack *stack, struct code_cursor *cursor)
{
    size_t index = cursor->next, end = 0;
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        end += stack->outcomes[slot].frame_count;
        while (index < end && stack->frames.items[index].kind != MANAGED_CODE)
            index++;
        if (index < end) {
            *cursor = (struct code_cursor){ &stack->frames.items[index],
                                            stack->outcomes[slot].runtime, index, index + 1 };
            return true;
        }
    }
    return false;
}

bool managed_stack_stands_alone(const struct managed_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++) {
        if (stack->frames.items[i].kind == MANAGED_VOID_ENTRY)
            return false;
    }
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        if (stack->outcomes[slot].end == MANAGED_END_UNREADABLE)
            return false;
    }
    return true;
}

void managed_read_code(const struct runtime_configs *configs, struct memory *memory,
                       const struct code_cursor *code, struct copied_memory *copies)
{
    struct walk_port port = { .memory = memory };
    struct code_spans spans;
    spans.count = 0;
    for (u32 slot = 0; slot < configs->count; slot++) {
        const struct runtime_config *config = &configs->items[slot];
        if (config->runtime == code->runtime)
            walker_of(config)->code_spans(&port, config->own, code->frame, &spans);
    }
    for (size_t i = 0; i < min_u64(spans.count, CODE_SPAN_LIMIT); i++) {
        u8 bytes[CODE_SPAN_MAX_SIZE];
        struct code_span span = spans.items[i];
        if (memory_read(memory, span.address, bytes, span.size) && copies)
            copied_memory_add(copies, span.address, (struct bytes){ bytes, span.size });
    }
}

void managed_list_threads(const struct runtime_config *config, struct memory *memory,
                          struct map *out)
{
    if (walker_of(config)->list_threads)
        walker_of(config)->list_threads(memory, config->own, out);
}
