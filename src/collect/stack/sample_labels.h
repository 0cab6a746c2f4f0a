// The labels that came with a sample's walks, as MANAGED_LABEL pieces.
#pragma once

#include "recording/writer.h"
#include "runtime/managed_stack.h"

// Their scope, or 0 for none. A label that lacks a name or a value is left out.
scope_id sample_labels_write(struct writer *writer, const struct managed_walks *walks);
