// What is remembered of scripts, functions and compiled code, by address and cookie.
//
// The collector may move an object between a sample and its naming. If it has been met at another
// address, its cookie alone then finds it, unless two different things have had that cookie.
#pragma once

#include "base/map.h"

// What is remembered starts with this.
struct memo_item {
    u64 digest; // Of what it says, to tell whether two are the same.
};

// All zeros is an empty one.
struct memo {
    struct map by_key;
    struct map by_cookie;
};

void *v8_memo_find(const struct memo *memo, u64 address, u64 cookie);
void *memo_find_moved(const struct memo *memo, u64 cookie);
// Takes over `item`.
void v8_memo_add(struct memo *memo, u64 address, u64 cookie, struct memo_item *item);
void memo_free(struct memo *memo, void (*free_item)(void *item));
