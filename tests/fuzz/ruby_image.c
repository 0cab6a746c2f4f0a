#include "ruby_image.h"

#include "base/scope.h"
#include "runtime/managed_stack.h"
#include "runtime/probe.h"
#include "runtime/registry.h"

enum { THREAD_LIMIT = 4 };

// The second walk has the first one's hint.
static size_t explore_thread(struct runtime *runtime, struct memory *memory, u64 pthread_id)
{
    struct runtime_configs configs = { .count = 1, .items = { runtime->config } };
    scoped(managed_stack_free) struct managed_stack stack = { 0 };
    struct walk_request request = { &configs, memory, .thread_pointer = pthread_id };
    managed_stack_walk(&stack, &request);
    request.hints = stack.hints;
    managed_stack_walk(&stack, &request);

    size_t named = 0;
    for (struct code_cursor code = { 0 }; managed_stack_next_code(&stack, &code);)
        named += ruby_symbolize(runtime, memory, code.frame, &(struct managed_symbol){ 0 });
    ruby_thread_name(runtime, memory, pthread_id);
    return named;
}

size_t ruby_image_explore(const struct ruby_image_header *header, struct memory *memory)
{
    struct ruby_file file = {
        .base = { .id = RUNTIME_RUBY, .ops = &ruby_runtime },
        .config = { header->vm_pointer, header->ids_pointer,
                    ruby_layout_of(&ruby_rows[header->row % ruby_row_count]), header->heap },
        .elf = &(struct elf_file){ 0 },
    };
    struct runtime *runtime = runtime_attach(&file.base, file.elf, 0, NULL);
    scoped(map_free) struct map threads = map_of(u64, u64);
    managed_list_threads(&runtime->config, memory, &threads);
    size_t named = 0, count = 0;
    for (struct map_entry entry = { 0 }; map_next(&threads, &entry) && count++ < THREAD_LIMIT;)
        named += explore_thread(runtime, memory, *(const u64 *)entry.key);
    ruby_runtime.detach(runtime);
    return named;
}
