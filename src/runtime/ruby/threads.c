// The VM's threads, and their names.
#include "runtime/ruby/internal.h"
#include "runtime/ruby/walk/step.h"
#include "target/memory/walk_port.h"

enum { STEP_LIMIT = 1 << 16 };

void ruby_list_threads(struct memory *memory, const void *own, struct map *out)
{
    const struct ruby_config *config = own;
    struct walk_port port = { .memory = memory };
    struct ruby_walk walk = { 0 };
    ruby_walk_begin(&walk, &port, config, &(struct managed_thread){ .in_runtime = 1 });
    for (u32 steps = 0; steps < STEP_LIMIT && walk.phase != RUBY_PHASE_DONE; steps++) {
        if (walk.phase != RUBY_PHASE_THREAD) {
            ruby_step_ractor(&walk, &port, &config->layout);
            continue;
        }
        u64 thread = ruby_next_thread(&walk, &port, &config->layout);
        const union struct_copy *native =
            thread ? ruby_native_read(&walk, &port, &config->layout) : NULL;
        u64 pthread_id = native ? field_u64(native, config->layout.native_pthread_id) : 0;
        if (pthread_id)
            *(u64 *)map_insert(out, &pthread_id, NULL) = thread;
    }
}

// 0 if it is none of the VM's.
static u64 find_thread(const struct ruby_config *config, struct walk_port *port, u64 thread_pointer)
{
    struct ruby_walk walk = { 0 };
    struct managed_thread thread = { .thread_pointer = thread_pointer, .in_runtime = 1 };
    struct managed_frame unused;
    ruby_walk_begin(&walk, port, config, &thread);
    for (u32 steps = 0; steps < STEP_LIMIT && walk.phase < RUBY_PHASE_NAME; steps++)
        ruby_walk_step(&walk, port, config, &unused);
    return walk.base.hint;
}

const char *ruby_thread_name(struct runtime *runtime, struct memory *memory, u64 thread_pointer)
{
    struct ruby *ruby = ruby_of(runtime);
    struct walk_port port = { .memory = memory };
    u64 thread = thread_pointer ? find_thread(&ruby->config, &port, thread_pointer) : 0;
    u64 name;
    union struct_copy string;
    if (!thread || !port_read_word(&port, thread + ruby->config.layout.thread_name, &name) ||
        ruby_object_read(&port, name, &string) != RUBY_STRING ||
        !ruby_read_text(memory, ruby_string_text(&ruby->config.layout, name, &string),
                        &ruby->thread_name))
        return NULL;
    return ruby->thread_name.count ? buffer_text(&ruby->thread_name) : NULL;
}
