#include "php_perl_image.h"

#include <string.h>

#include "base/scope.h"
#include "runtime/managed_stack.h"
#include "runtime/perl/internal.h"
#include "runtime/php/internal.h"
#include "runtime/registry.h"

size_t php_perl_image_explore(const struct php_perl_image_header *header, struct memory *memory)
{
    struct php_file php = { 0 };
    struct perl_file perl = { 0 };
    memcpy(&php.config, header->own, sizeof(php.config));
    memcpy(&perl.config, header->own, sizeof(perl.config));
    u32 id = header->is_perl ? RUNTIME_PERL : RUNTIME_PHP;
    const struct runtime_ops *ops = runtime_registry[id];
    struct runtime *runtime = ops->attach(header->is_perl ? &perl.base : &php.base, 0, NULL);
    runtime->config.runtime = id;

    struct runtime_configs configs = { 1, .items = { runtime->config } };
    struct walk_request request = { &configs, memory, .thread_pointer = header->thread_pointer };
    scoped(managed_stack_free) struct managed_stack stack = { 0 };
    managed_stack_walk(&stack, &request);
    size_t named = 0;
    for (struct code_cursor code = { 0 }; managed_stack_next_code(&stack, &code);) {
        struct managed_symbol symbol;
        managed_read_code(&configs, memory, &code, NULL);
        if (ops->symbolize(runtime, memory, code.frame, &symbol))
            named += strlen(symbol.name) && strlen(symbol.short_file) <= strlen(symbol.file);
    }
    ops->detach(runtime);
    return named;
}
