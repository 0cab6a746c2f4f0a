// The walk of one thread's Perl frames, innermost first.
//
// Nothing leads from a context to the native frame of the loop that runs it, so entries have no
// anchors, and are counted off.
#pragma once

#include "runtime/perl/walk/frames.h"
#include "runtime/perl/walk/spans.h"
#include "runtime/perl/walk/threads.h"

walk_inline void perl_walk_begin(struct perl_walk *walk, struct walk_port *port,
                                 const struct perl_config *config,
                                 const struct managed_thread *thread)
{
    walk->base = (struct managed_walk){ 0 };
    walk->thread = *thread;
    walk->phase = thread->in_runtime ? PERL_WALK_THREAD : PERL_WALK_DONE;
    walk->spares = walk->frame_count = 0;
    walk->interpreter = walk->begin_cop = 0;
    walk->is_innermost = true;
    walk->is_unsettled = walk->is_compiling_stale = false;
    walk->owes_entry = walk->has_entry = walk->has_open_entry = false;
    perl_reader_forget(&walk->reader);
}

walk_inline enum managed_step perl_walk_step(struct perl_walk *walk, struct walk_port *port,
                                             const struct perl_config *config,
                                             struct managed_frame *out)
{
    if (walk->spares) {
        walk->spares--;
        *out = (struct managed_frame){ .kind = MANAGED_SPARE_EVAL };
        return STEP_FRAME;
    }
    switch (walk->phase) {
    case PERL_WALK_FRAME:
        return perl_step_frame(walk, port, config, out);
    case PERL_WALK_THREAD:
        return perl_step_thread(walk, port, config);
    case PERL_WALK_OWNER:
        return perl_step_owner(walk, port, config);
    case PERL_WALK_PARSE:
        walk->phase = PERL_WALK_END;
        *out = (struct managed_frame){ .id = config->parse, .kind = MANAGED_NATIVE_BODY };
        return walk->has_open_entry ? STEP_FRAME : STEP_AGAIN;
    case PERL_WALK_END:
        return perl_step_end(walk, out);
    default:
        return STEP_DONE;
    }
}
