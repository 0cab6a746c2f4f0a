// The walk of one thread's Ruby frames, innermost first, as a machine that takes one step for each
// ractor, thread, control frame and enclosing block.
//
// A frame that is marked FINISH ends one call of rb_vm_exec(). Nothing leads from it to that call's
// native frame: the call's jump tag lies there, but names no control frame. So entries have no
// anchors, and are counted off.
#pragma once

#include "runtime/ruby/walk/frames.h"
#include "runtime/ruby/walk/spans.h"
#include "runtime/ruby/walk/threads.h"

walk_inline void ruby_walk_begin(struct ruby_walk *walk, struct walk_port *port,
                                 const struct ruby_config *config,
                                 const struct managed_thread *thread)
{
    walk->base = (struct managed_walk){ .hint = thread->hint };
    walk->thread = *thread;
    walk->owner = walk->reader.path = 0;
    for (u32 i = 0; i < RUBY_KNOWN_ISEQS; i++)
        walk->iseqs[i].address = 0;

    walk->phase = RUBY_PHASE_DONE;
    if (!thread->in_runtime)
        return;
    if (!port_read(port, config->vm_pointer, &walk->vm, 8)) {
        ruby_give_up(walk);
    } else if (walk->vm) {
        walk->ractor_link = walk->vm + config->layout.vm_ractors;
        walk->phase = RUBY_PHASE_HINT;
    }
}

walk_inline enum managed_step ruby_walk_step(struct ruby_walk *walk, struct walk_port *port,
                                             const struct ruby_config *config,
                                             struct managed_frame *out)
{
    const struct ruby_layout *layout = &config->layout;
    switch (walk->phase) {
    case RUBY_PHASE_FRAME:
        return ruby_step_frame(walk, port, layout, out);
    case RUBY_PHASE_SCOPE:
        return ruby_step_scope(walk, port, layout, out);
    case RUBY_PHASE_MARKER:
        *out = walk->marker;
        walk->phase = RUBY_PHASE_FRAME;
        return STEP_FRAME;
    case RUBY_PHASE_HINT:
        ruby_step_hint(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_RACTOR:
        ruby_step_ractor(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_THREAD:
        ruby_step_thread(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_NAME:
        ruby_step_name(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_NAME_TEXT:
        return ruby_step_name_text(walk, port, out);
    case RUBY_PHASE_CONTEXT:
        return ruby_step_context(walk, port, layout, out);
    default:
        return STEP_DONE;
    }
}
