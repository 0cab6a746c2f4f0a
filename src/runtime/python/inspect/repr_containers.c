#include "base/alloc.h"
#include "base/scope.h"
#include "runtime/python/inspect/show.h"

enum { MAX_SET_SLOTS = 1 << 16, MAX_ORDERED_ITEMS = 1 << 12, DEQUE_BLOCK_ITEMS = 64 };

// Whether there is room for the item with that index.
static bool begin_item(struct show *show, u64 index)
{
    if (!room(show))
        return false;
    buffer_add_text(show->out, index ? ", " : "");
    return true;
}

static void end_items(struct show *show, u64 shown, u64 count, const char *bracket)
{
    if (shown < count)
        buffer_add_text(show->out, shown ? ", ..." : "...");
    buffer_add_text(show->out, bracket);
}

static u64 show_array(struct show *show, u64 items, u64 count)
{
    u64 shown = 0;
    for (; shown < count && begin_item(show, shown); shown++)
        show_object(show, field(show, items + 8 * shown, 0));
    return shown;
}

bool show_list(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 count = field(show, object, row->layout.object_length);
    buffer_add_byte(show->out, '[');
    end_items(show, show_array(show, field(show, object, row->inside.list_items), count), count,
              "]");
    return true;
}

bool show_tuple(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 count = field(show, object, row->layout.object_length);
    buffer_add_byte(show->out, '(');
    u64 shown = show_array(show, object + row->inside.tuple_items, count);
    end_items(show, shown, count, count == 1 && shown ? ",)" : ")");
    return true;
}

bool show_named_tuple(struct show *show, u64 object, u64 names)
{
    const struct python_row *row = show->heap->row;
    u64 count = field(show, object, row->layout.object_length);
    if (!python_value_is_a(show->heap, names, "tuple") ||
        field(show, names, row->layout.object_length) != count)
        return false;
    scoped(buffer_free) struct buffer name = { 0 };
    u64 shown = 0;
    for (; shown < count && begin_item(show, shown); shown++) {
        u32 offset = row->inside.tuple_items + 8 * (u32)shown;
        if (python_read_string(show->heap, field(show, names, offset), &name))
            buffer_printf(show->out, "%.*s=", (int)room(show), buffer_text(&name));
        show_object(show, field(show, object, offset));
    }
    end_items(show, shown, count, "");
    return true;
}

// After its length a deque has its two end blocks, and the index of its first item in the left one.
// A block is a link to the left, its items, and a link to the right.
bool show_deque(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 count = field(show, object, row->layout.object_length);
    u64 block = field(show, object, row->object_size + 8);
    u64 index = field(show, object, row->object_size + 24);
    if (row->minor < 6 || index >= DEQUE_BLOCK_ITEMS)
        return false;
    buffer_add_byte(show->out, '[');
    u64 shown = 0;
    for (; shown < count && begin_item(show, shown); shown++) {
        show_object(show, field(show, block, 8 * (u32)++index));
        if (index == DEQUE_BLOCK_ITEMS) {
            block = field(show, block, 8 * (DEQUE_BLOCK_ITEMS + 1));
            index = 0;
        }
    }
    end_items(show, shown, count, "]");
    return true;
}

static void show_items(struct show *show, const struct python_item *items, size_t found, u64 count)
{
    buffer_add_byte(show->out, '{');
    size_t shown = 0;
    for (; shown < found && begin_item(show, shown); shown++) {
        show_object(show, items[shown].key);
        buffer_add_text(show->out, ": ");
        show_object(show, items[shown].value);
    }
    end_items(show, shown, count, "}");
}

bool show_dict(struct show *show, u64 object)
{
    u64 count = field(show, object, show->heap->row->inside.dict_used);
    size_t limit = min_u64(count, room(show) / 4 + 1);
    scoped(memory_free) struct python_item *items = alloc_zeroed(limit + 1, sizeof(*items));
    show_items(show, items, python_dict_items(show->heap, object, items, limit), count);
    return true;
}

// Its order is not the dict's, but that of a list of nodes: a key, its hash and the next node. The
// first is right after the dict.
bool show_ordered_dict(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 count = field(show, object, row->inside.dict_used);
    size_t limit = min_u64(count, MAX_ORDERED_ITEMS);
    scoped(memory_free) struct python_item *items = alloc_zeroed(limit + 1, sizeof(*items));
    size_t found = python_dict_items(show->heap, object, items, limit), sorted = 0;
    u64 dict_size = field(show, python_base_type(show->heap, object, "dict"), row->type_size);
    for (u64 node = field(show, object, (u32)dict_size); node && sorted <= room(show) / 4;
         node = field(show, node, 16)) {
        size_t at = sorted;
        for (u64 key = field(show, node, 0); at < found && items[at].key != key;)
            at++;
        if (at == found)
            break;
        struct python_item item = items[at];
        items[at] = items[sorted];
        items[sorted++] = item;
    }
    show_items(show, items, sorted, count);
    return true;
}

// Before 3.5 only its key shows that a member has been removed.
static bool is_removed(const struct show *show, u64 key, u64 hash)
{
    if (show->heap->row->minor >= 5)
        return hash == ~0ULL;
    if (!is_python_2(show))
        return python_value_is_a(show->heap, key, "<dummy key> type");
    return python_string_equals(show->heap, key, "<dummy key>");
}

static void show_members(struct show *show, u64 object)
{
    const struct python_inside *inside = &show->heap->row->inside;
    u64 count = field(show, object, inside->set_used);
    u64 table = field(show, object, inside->set_table);
    u64 last = min_u64(field(show, object, inside->set_mask), MAX_SET_SLOTS);
    buffer_add_byte(show->out, is_python_2(show) ? '[' : '{');
    u64 shown = 0;
    for (u64 slot = 0; slot <= last && shown < count; slot++) {
        u64 entry[2];
        if (!memory_read(show->heap->memory, table + slot * sizeof(entry), entry, sizeof(entry)))
            break;
        u64 key = entry[!!inside->set_key], hash = entry[!inside->set_key];
        if (!key || is_removed(show, key, hash))
            continue;
        if (!begin_item(show, shown))
            break;
        show_object(show, key);
        shown++;
    }
    end_items(show, shown, count, is_python_2(show) ? "]" : "}");
}

static bool show_as_call(struct show *show, u64 object, const char *type)
{
    buffer_printf(show->out, "%s(", type);
    if (is_python_2(show) || field(show, object, show->heap->row->inside.set_used))
        show_members(show, object);
    buffer_add_byte(show->out, ')');
    return true;
}

bool show_set(struct show *show, u64 object)
{
    if (is_python_2(show) || !field(show, object, show->heap->row->inside.set_used))
        return show_as_call(show, object, "set");
    show_members(show, object);
    return true;
}

bool show_frozenset(struct show *show, u64 object)
{
    return show_as_call(show, object, "frozenset");
}
