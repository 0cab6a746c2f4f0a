// The steps from the class that owns a method to the string that names it. A singleton class leads
// to the object that it is attached to, which has a name if it is a class or a module.
//
// From 3.3 on a class has a field for each of the two. Before, they are hidden instance variables:
// in a table up to 3.1, and in 3.2 in an array that the class's shape describes.
#pragma once

#include "runtime/ruby/walk/state.h"

// tests/runtime/ruby/test_ruby_offsets.py compares these with the headers.
enum {
    RUBY_CLASS_EXTENSION = 24,
    RUBY_EXTENSION_TABLE = 8,
    RUBY_TABLE_COUNT = 40,
    RUBY_TABLE_ENTRIES = 48,
    RUBY_TABLE_ENTRY_SIZE = 24, // A hash, a key and a value.
    RUBY_CLASS_VARIABLES = 32,
    RUBY_SHAPE_SIZE = 32,
    RUBY_SHAPE_KEY = 8,
    RUBY_SHAPE_COUNT = 16, // Of the variables up to and with its own.
    RUBY_SHAPE_PARENT = 28,
};

// A table is searched from its start, where the name nearly always is. Shapes lead the other way.
enum { RUBY_TABLE_SEARCH_LIMIT = 32, RUBY_SHAPE_SEARCH_LIMIT = 256 };

// For the class in `walk->copy`.
walk_inline void ruby_variables_begin(struct ruby_walk *walk, struct walk_port *port,
                                      const struct ruby_layout *layout)
{
    struct ruby_owner *owner = &walk->owner;
    if (layout->vm_shapes) {
        owner->next = walk->copy.words[0] >> 32;
        owner->values = field_u64(&walk->copy, RUBY_CLASS_VARIABLES);
        owner->left = RUBY_SHAPE_SEARCH_LIMIT;
        return;
    }
    u64 extension = field_u64(&walk->copy, RUBY_CLASS_EXTENSION);
    u64 table = ruby_read_word(walk, port, extension + RUBY_EXTENSION_TABLE);
    owner->left = 0;
    if (!table || !port_read(port, table, &walk->copy, RUBY_TABLE_ENTRIES + 8))
        return;
    u64 count = field_u64(&walk->copy, RUBY_TABLE_COUNT);
    owner->next = field_u64(&walk->copy, RUBY_TABLE_ENTRIES);
    owner->left = count < RUBY_TABLE_SEARCH_LIMIT ? count : RUBY_TABLE_SEARCH_LIMIT;
}

// Returns the next variable's key, or 0 at the end, and sets where its value is.
walk_inline u64 ruby_next_variable(struct ruby_walk *walk, struct walk_port *port,
                                   const struct ruby_layout *layout, u64 *value_at)
{
    struct ruby_owner *owner = &walk->owner;
    if (!owner->left)
        return 0;
    owner->left--;
    if (!layout->vm_shapes) {
        *value_at = owner->next + 16;
        owner->next += RUBY_TABLE_ENTRY_SIZE;
        return ruby_read_word(walk, port, *value_at - 8);
    }
    u64 shapes = ruby_read_word(walk, port, walk->vm + layout->vm_shapes);
    if (!port_read(port, shapes + owner->next * RUBY_SHAPE_SIZE, &walk->copy, RUBY_SHAPE_SIZE))
        return 0;
    owner->next = field_u32(&walk->copy, RUBY_SHAPE_PARENT);
    *value_at = owner->values + 8 * (u64)field_u32(&walk->copy, RUBY_SHAPE_COUNT) - 8;
    return field_u64(&walk->copy, RUBY_SHAPE_KEY);
}

// The key of names is made at start-up. It is that of the only variable of RubyVM, which is the
// class of the VM's first member.
walk_inline void ruby_step_name_key(struct ruby_walk *walk, struct walk_port *port,
                                    const struct ruby_layout *layout)
{
    u64 class = ruby_read_word(walk, port, ruby_read_word(walk, port, walk->vm) + 8);
    walk->phase = RUBY_PHASE_NAMED;
    if (ruby_object_read(port, class, &walk->copy) != RUBY_CLASS)
        return;
    u64 value_at = 0;
    ruby_variables_begin(walk, port, layout);
    u64 key = ruby_next_variable(walk, port, layout, &value_at);
    if (!key || (layout->vm_shapes && value_at != walk->owner.values))
        return;
    walk->name_key = key;
    walk->phase = RUBY_PHASE_CLASS;
}

// `class` may be 0. The search ends in RUBY_PHASE_NAMED.
walk_inline void ruby_owner_begin(struct ruby_walk *walk, const struct ruby_layout *layout,
                                  u64 class)
{
    walk->phase = RUBY_PHASE_NAMED;
    if (class && class == walk->owner.class)
        return;
    walk->owner = (struct ruby_owner){ .class = class, .value = class };
    if (class)
        walk->phase = layout->class_name || walk->name_key ? RUBY_PHASE_CLASS : RUBY_PHASE_NAME_KEY;
}

walk_inline void ruby_owner_follow(struct ruby_walk *walk, struct walk_port *port, u64 value_at,
                                   bool is_attached)
{
    walk->owner.value = ruby_read_word(walk, port, value_at);
    walk->phase = is_attached ? RUBY_PHASE_CLASS : RUBY_PHASE_CLASS_NAME;
}

walk_inline void ruby_step_class(struct ruby_walk *walk, struct walk_port *port,
                                 const struct ruby_layout *layout)
{
    struct ruby_owner *owner = &walk->owner;
    u32 type = ruby_object_read(port, owner->value, &walk->copy);
    bool is_singleton = type == RUBY_CLASS && walk->copy.words[0] & layout->singleton_flag;
    walk->phase = RUBY_PHASE_NAMED;
    if (!ruby_type_is_class(type) || (is_singleton && owner->is_singleton))
        return;
    owner->is_singleton |= is_singleton;
    if (layout->class_name) {
        u64 offset = is_singleton ? layout->class_attached : layout->class_name;
        ruby_owner_follow(walk, port, owner->value + offset, is_singleton);
        return;
    }
    owner->key = is_singleton ? layout->attached_id : walk->name_key;
    ruby_variables_begin(walk, port, layout);
    walk->phase = RUBY_PHASE_VARIABLE;
}

walk_inline void ruby_step_variable(struct ruby_walk *walk, struct walk_port *port,
                                    const struct ruby_layout *layout)
{
    u64 value_at = 0;
    u64 key = ruby_next_variable(walk, port, layout, &value_at);
    if (!key)
        walk->phase = RUBY_PHASE_NAMED;
    else if (key == walk->owner.key)
        ruby_owner_follow(walk, port, value_at, key == layout->attached_id);
}

walk_inline void ruby_step_class_name(struct ruby_walk *walk, struct walk_port *port,
                                      const struct ruby_layout *layout)
{
    struct ruby_owner *owner = &walk->owner;
    owner->hash = ruby_string_hash(port, layout, owner->value, &walk->copy);
    if (owner->hash)
        owner->name = owner->value | (owner->is_singleton ? RUBY_OF_SINGLETON : 0);
    walk->phase = RUBY_PHASE_NAMED;
}
