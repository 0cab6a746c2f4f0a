// Remembers what a frame shows from one sample to the next, for the time of one request.
//
// A request frees no function that has a name before its end, and PHP's own caches of calls rely on
// that. The exceptions are closures, and what those caches leave out too.
#pragma once

#include "runtime/php/walk/state.h"
#include "walk/memo.h"
#include "walk/variable.h"

// The time at which the request began. It is 0 until opcache or $_SERVER has asked for it.
walk_inline u64 php_epoch(struct php_walk *walk, struct walk_port *port,
                          const struct php_config *config)
{
    u64 globals = variable_address(port, config->request_globals, &walk->word);
    if (!globals)
        return 0;
    if (config->is_thread_safe)
        globals = walk->record + php_read_word(walk, port, globals);
    return php_read_word(walk, port, globals + config->layout.request_time);
}

walk_inline u64 php_memo_key(const struct php_walk *walk)
{
    return hash_word(hash_word(walk->record, walk->function), walk->op);
}

// The innermost frame's op is in a register, so that frame is always read.
walk_inline bool php_memo_find(struct php_walk *walk, struct walk_port *port)
{
    const struct memo_entry *entry =
        walk->is_innermost ? NULL : memo_find(port, php_memo_key(walk), walk->epoch);
    if (!entry)
        return false;
    walk->call = (struct php_call){ .hash = entry->words[0],
                                    .handler = entry->words[1],
                                    .position = (s32)entry->words[2],
                                    .is_destructor = (u16)(entry->words[2] >> 32) };
    return true;
}

// Of the function in the reader. Closure::call() of 7.4 runs a copy that is on the native stack.
walk_inline void php_memo_keep(struct php_walk *walk, struct walk_port *port)
{
    const struct php_function *function = &walk->reader.function;
    if (walk->is_innermost || !function->name || walk->info & PHP_CALL_CLOSURE ||
        function->flags & (PHP_FUNCTION_TRAMPOLINE | PHP_FUNCTION_NEVER_CACHE) ||
        thread_may_have_on_stack(&walk->thread, walk->function))
        return;
    struct memo_entry *entry = memo_add(port, php_memo_key(walk), walk->epoch);
    if (!entry)
        return;
    entry->words[0] = walk->call.hash;
    entry->words[1] = walk->call.handler;
    entry->words[2] = (u32)walk->call.position | (u64)walk->call.is_destructor << 32;
}
