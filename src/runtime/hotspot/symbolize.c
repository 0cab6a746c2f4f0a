// Names what a step has yielded.
#include <string.h>

#include "base/text.h"
#include "runtime/hotspot/internal.h"

enum { STUB_LIMIT = 4096 };

// A StubCodeDesc, in words. Before JDK 9 it has a serial number before its range.
enum { STUB_NEXT, STUB_GROUP, STUB_NAME, STUB_BEGIN, STUB_WORDS = STUB_BEGIN + 3 };

void hotspot_add_symbol(struct hotspot *vm, struct managed_symbol symbol)
{
    symbol.name = interner_keep_text(&vm->texts, symbol.name);
    symbol.file = interner_keep_text(&vm->texts, symbol.file);
    symbol.short_file = text_base_name(symbol.file);
    vector_push(&vm->symbols, symbol);
}

void hotspot_add_stub(struct hotspot *vm, const char *name, bool is_plumbing)
{
    hotspot_add_symbol(
        vm, (struct managed_symbol){ name, "", "", .is_stub = true, .is_plumbing = is_plumbing });
}

// The blobs of the hand-written routines hold many, such as each way to copy an array.
static const char *routine_at(const struct hotspot *vm, struct memory *memory, u64 address)
{
    u64 words[STUB_WORDS] = { 0 };
    const u64 *range = &words[STUB_BEGIN + (vm->file->version == 8)];
    if (vm->file->stub_list)
        words[STUB_NEXT] = read_pointer(memory, vm->file->stub_list + vm->bias);
    for (int i = 0; i < STUB_LIMIT && memory_read(memory, words[STUB_NEXT], words, sizeof(words));
         i++) {
        if (address >= range[0] && address < range[1])
            return hotspot_constant_at(vm, words[STUB_NAME]);
    }
    return "";
}

static bool name_frame(struct hotspot *vm, struct memory *memory, const struct managed_frame *frame)
{
    struct managed_symbol symbol;
    const char *name;
    switch (frame->flags) {
    case HOTSPOT_INTERPRETED:
        if (!hotspot_name_method(vm, memory, frame->id, frame->cookie, frame->position,
                                 frame->position, &symbol))
            return false;
        hotspot_add_symbol(vm, symbol);
        return true;
    case HOTSPOT_COMPILED_CALL:
    case HOTSPOT_COMPILED_INTERRUPTED:
        return hotspot_name_compiled(vm, memory, frame);
    case HOTSPOT_STUB:
        name = hotspot_constant_at(vm, frame->cookie);
        if (text_starts_with(name, "StubRoutines"))
            name = routine_at(vm, memory, frame->id + (u32)frame->position);
        name = *name ? name : hotspot_constant_at(vm, frame->cookie);
        hotspot_add_stub(vm, *name ? name : "generated stub", text_equal(name, "call_stub"));
        return true;
    case HOTSPOT_ENTRY:
        hotspot_add_stub(vm, "call_stub", true);
        return true;
    default:
        hotspot_add_stub(
            vm, frame->flags == HOTSPOT_BARRIER ? "return barrier" : "method transition", true);
        return true;
    }
}

bool hotspot_symbolize(struct runtime *runtime, struct memory *memory,
                       const struct managed_frame *frame, struct managed_symbol *out)
{
    struct hotspot *vm = hotspot_of(runtime);
    vm->symbols.count = 0;
    interner_free(&vm->texts);
    if (!name_frame(vm, memory, frame))
        return false;
    for (size_t i = 1; i < vm->symbols.count; i++)
        vm->symbols.items[i - 1].inlined_into = &vm->symbols.items[i];
    *out = vm->symbols.items[0];
    return true;
}
