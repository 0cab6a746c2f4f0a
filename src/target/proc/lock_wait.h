// What a thread waits for, where that records an owner.
#pragma once

#include "base/types.h"

enum lock_kind { LOCK_NONE, LOCK_GIL, LOCK_MUTEX, LOCK_RWLOCK, LOCK_RLOCK, LOCK_JOIN };

enum owner_form {
    OWNER_TID,        // `owner` is the address of a tid, in the process's own PID namespace.
    OWNER_PTHREAD_ID, // It is the address of a pthread id.
    OWNER_STATE,      // The runtime knows what it is: see `read_owner` in gil_ops.
    OWNER_FIXED,      // It is a pthread id itself.
};

// The lock is found while its waiter is not running, and the owner is read later, when none is.
struct lock_wait {
    enum lock_kind kind;
    u64 address; // Of the lock; 0 for a join.
    bool has_timeout;
    enum owner_form owner_form;
    u64 owner;
};
