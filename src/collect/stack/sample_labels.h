// The labels that came with a sample's walks, as MANAGED_LABEL pieces.
#pragma once

#include "recording/writer.h"
#include "runtime/managed_stack.h"

// Their scope, or 0 for none. A label that lacks a name or a value is left out.
scope_id sample_labels_write(struct writer *writer, const struct managed_walks *walks);

// The same for the frames of one walk that has ended well.
scope_id sample_labels_write_pieces(struct writer *writer, const struct managed_frame *pieces,
                                    size_t count);
