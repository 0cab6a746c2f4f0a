// The memory of a Go program, from a thread's pointer on to its goroutine's labels. The first byte
// says whether those are a map. The same bytes also pass for the code that gives the offsets.
#include <string.h>

#include "arch/go_threads.h"
#include "base/scope.h"
#include "collect/stack/sample_labels.h"
#include "fuzz.h"
#include "runtime/go/walk/types.h"
#include "runtime/registry.h"

struct flat_memory {
    struct memory memory;
    struct bytes bytes;
};

static bool read_flat(struct memory *memory, u64 address, void *out, size_t size)
{
    struct cursor in = cursor_at(((struct flat_memory *)memory)->bytes, address);
    struct bytes found = cursor_bytes(&in, size);
    if (found.size)
        memcpy(out, found.data, size);
    return !in.failed;
}

void fuzz_one(struct bytes input)
{
    go_read_thread_layout(input, 0, &(struct go_thread_layout){ 0 });
    go_read_labels_offset(input);

    struct go_config config = { .tls_offset = -8,
                                .labels_are_a_map = input.size && *input.data & 1 };
    struct runtime_configs configs = { .count = 1, .items = { { .runtime = RUNTIME_GO } } };
    memcpy(configs.items[0].own, &config, sizeof(config));
    struct flat_memory flat = { { read_flat }, input };
    scoped(managed_stack_free) struct managed_stack stack = { 0 };
    managed_stack_walk(&stack,
                       &(struct walk_request){ &configs, &flat.memory, .thread_pointer = 16 });

    struct writer *writer =
        writer_new(fuzz_file_of((struct bytes){ 0 }).fd, "", &(struct session){ .rate_hz = 1 });
    struct managed_walks walks = managed_stack_walks(&stack);
    sample_labels_write(writer, &walks);
    writer_free(writer);
}

void fuzz_seeds(void)
{
    // Words 1 to 4 lead through g, m and curg to the labels.
    u64 slice[] = { 0, 16, 24, 32, 40, 56, 1, 88, 3, 88, 8, 0x65756c617679656b };
    fuzz_add_seed((struct bytes){ (const u8 *)slice, sizeof(slice) });
    u64 map[46] = { 1, 16, 24, 32, 40, 48, 1, 0, 80, 0, 7, 360, 3, [27] = 360, 8, [45] = 0x79656b };
    fuzz_add_seed((struct bytes){ (const u8 *)map, sizeof(map) });
    fuzz_add_text_seed("\x48\xc7\xc1\xf8\xff\xff\xff\x48\x8b\x58\x30\x48\x3b\x83\xb8\x01\x01\x01");
}
