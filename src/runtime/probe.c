#include "runtime/probe.h"

#include <string.h>

#include "arch/select.h"
#include "base/text.h"
#include "runtime/api/text_range.h"

struct runtime_file *runtime_files_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    struct runtime_file *first = NULL;
    for (u32 id = RUNTIME_COUNT - 1; id > RUNTIME_NONE; id--) {
        struct runtime_file *file = runtime_registry[id]->probe(elf, unwind);
        if (!file)
            continue;
        file->id = id;
        file->ops = runtime_registry[id];
        if (PROCESSOR_IS_ARM64 && file->ops->is_x86_only) {
            free(file->problem);
            file->problem = text_copy("stackline walks it only on x86-64");
        }
        file->next = first;
        first = file;
    }
    return first;
}

void runtime_files_free(struct runtime_file *first)
{
    for (struct runtime_file *file = first, *next; file; file = next) {
        next = file->next;
        free(file->title);
        free(file->problem);
        file->ops->free_file(file);
    }
}

bool runtime_files_are_plumbing(const struct runtime_file *first, const char *symbol)
{
    for (const struct runtime_file *file = first; file; file = file->next) {
        if (file->ops->is_plumbing && file->ops->is_plumbing(file, symbol))
            return true;
    }
    return false;
}

const char *runtime_files_name(struct runtime_file *first, struct elf_file *elf, u64 elf_addr)
{
    const char *name = NULL;
    for (struct runtime_file *file = first; file && !name; file = file->next)
        name = file->ops->name_stripped ? file->ops->name_stripped(file, elf, elf_addr) : NULL;
    return name;
}

struct runtime *runtime_attach(struct runtime_file *file, const struct elf_file *elf, u64 bias,
                               const struct root *root)
{
    struct runtime *runtime = file->ops->attach(file, bias, root);
    struct text_range text = text_range_of(elf);
    runtime->ops = file->ops;
    runtime->config.runtime = file->id;
    if (!file->ops->stepper) {
        runtime->config.text_start = text.start + bias;
        runtime->config.text_end = text.end + bias;
    }
    return runtime;
}

static bool suggests(const char *program, struct bytes first_line, const char *name)
{
    bool is_script = first_line.size > 2 && !memcmp(first_line.data, "#!", 2);
    return name && (text_starts_with(text_base_name(program), name) ||
                    (is_script && memmem(first_line.data, first_line.size, name, strlen(name))));
}

u32 runtimes_likely(const char *program, struct bytes first_line)
{
    u32 likely = 0;
    for (u32 id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        const struct runtime_ops *ops = runtime_registry[id];
        if (ops->symbolize && (suggests(program, first_line, ops->name) ||
                               suggests(program, first_line, ops->command)))
            likely |= 1U << id;
    }
    return likely;
}

u32 runtimes_with_only_labels(struct elf_file *elf)
{
    u32 found = 0;
    for (u32 id = RUNTIME_NONE + 1; id < RUNTIME_COUNT; id++) {
        const struct runtime_ops *ops = runtime_registry[id];
        struct runtime_file *file = ops->has_only_labels ? ops->probe(elf, NULL) : NULL;
        if (!file)
            continue;
        file->ops = ops;
        found |= (u32)runtime_file_is_walked(file) << id;
        runtime_files_free(file);
    }
    return found;
}
