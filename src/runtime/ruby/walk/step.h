// The walk of one thread's Ruby frames, innermost first, as a machine that takes one step for each
// ractor, thread, control frame and enclosing block, and a few more for code that it does not
// remember.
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
    walk->owner.class = walk->name_key = walk->reader.path = 0;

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
    // A frame that is remembered takes one step.
    if (walk->phase == RUBY_PHASE_FRAME) {
        enum managed_step step = ruby_step_frame(walk, port, layout, out);
        if (walk->phase != RUBY_PHASE_SCOPE)
            return step;
    }
    if (walk->phase == RUBY_PHASE_SCOPE)
        return ruby_step_scope(walk, port, layout, out);

    switch (walk->phase) {
    case RUBY_PHASE_CODE:
        return ruby_step_code(walk, port, layout);
    case RUBY_PHASE_NAME_KEY:
        ruby_step_name_key(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_CLASS:
        ruby_step_class(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_VARIABLE:
        ruby_step_variable(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_CLASS_NAME:
        ruby_step_class_name(walk, port, layout);
        return STEP_AGAIN;
    case RUBY_PHASE_NAMED:
        return ruby_step_named(walk, port, layout, out);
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
        return ruby_step_context(walk, port, config, out);
    default:
        return STEP_DONE;
    }
}
