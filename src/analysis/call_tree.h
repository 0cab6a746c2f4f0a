// A profile's stacks merged into a tree by the labels of their frames, with the weight of each
// node. Frames that are spelled alike, such as two lines of one native function, share a node.
#pragma once

#include "analysis/profile.h"

enum call_tree_key { TREE_BY_FRAME, TREE_BY_FUNCTION };

struct call_node {
    u32 parent;       // Always a lower index.
    u32 first_child;  // 0 for none. Children are in order of label.
    u32 next_sibling; // 0 for none.
    u32 label;        // In the tree's `labels`.
    frame_id frame;   // One of the frames that it stands for.
    u64 self_samples, total_samples;
    u64 self_weight, total_weight;
    double self_variance, total_variance; // Of a memory measure.
};

struct call_tree {
    vector(struct call_node) nodes; // Node 0 has no frame, and holds the totals.
    struct interner labels;
};

// Says which frames are alike.
struct frame_naming {
    // Appends the frame's label, or nothing to leave the frame out. What follows a NUL tells
    // frames apart without being part of the text.
    void (*label)(const struct profile *profile, frame_id frame, const void *context,
                  struct buffer *out);
    const void *context;
    bool fold_recursion; // A frame with its caller's label is left out.
};

struct frame_naming call_tree_naming(enum call_tree_key key);

void call_tree_build(struct call_tree *tree, const struct profile *profile, enum call_tree_key key);
void call_tree_build_named(struct call_tree *tree, const struct profile *profile,
                           struct frame_naming naming);
void call_tree_free(struct call_tree *tree);

// The node after `node` in depth-first order, or 0 at the end. Start from 0. *depth, which starts
// at 0, follows along.
u32 call_tree_next(const struct call_tree *tree, u32 node, u32 *depth);
