// A thread that answers the requests of one process: it copies the stacks of each thread that waits
// in a sampled allocation. It never takes the collector's lock, so the wait is short.
//
// It follows the requests to their CPU, where to wake it costs a switch and no interrupt.
#pragma once

#include "engine/event_queue.h"
#include "heap/layout.h"

struct stack_server;

struct stack_server_options {
    struct heap_channel *channel; // It must outlive the server.
    u32 pid, inner_pid;
    bool watches_process; // Nothing announces its mappings, so the server must look.
    int wake_fd;          // An eventfd, for whenever the collector's thread should come by.
};

// It answers nothing before the first stack_server_describe. On success the caller owns *out.
must_use struct error *stack_server_start(const struct stack_server_options *options,
                                          struct stack_server **out);

// Both take NULL. The samples that a stopped one has taken are still there.
void stack_server_stop(struct stack_server *server);
void stack_server_free(struct stack_server *server);

// If not 0, that thread is kept waiting until the collector has caught up with its process.
u32 stack_server_waiting_tid(struct stack_server *server);

// Says which runtimes the process has, and whether the collector has so caught up.
void stack_server_describe(struct stack_server *server, const struct runtime_configs *runtimes,
                           bool has_caught_up);

// The caller owns the result, which is NULL if there is none.
struct taken_sample *stack_server_claim(struct stack_server *server, u32 ticket);

// Drops the samples from before that time, whose records must have been lost.
void stack_server_expire(struct stack_server *server, u64 before_ns);

// Whether it has been refused the process's memory.
bool stack_server_was_refused(struct stack_server *server);
