#include "binary/unwind/cfi_rule.h"

#include <dwarf.h>

#include "arch/cfi.h"
#include "arch/step.h"
#include "base/cursor.h"

// register + offset, or *(register + offset) + addend, or *(sp + offset + 8 * register) + addend
struct term {
    u64 base;
    s64 offset;
    bool dereferenced, indexed;
    s64 addend;
};

static bool read_constant(struct cursor *in, u8 operation, u64 *out)
{
    if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
        *out = operation - DW_OP_lit0;
    } else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
        // Unsigned and signed take turns, for each size.
        static const u64 sign_bits[] = { 0, 0x80, 0, 0x8000, 0, 0x80000000, 0, 0 };
        u64 sign = sign_bits[operation - DW_OP_const1u];
        *out = (cursor_uint(in, 1U << (operation - DW_OP_const1u) / 2) ^ sign) - sign;
    } else if (operation == DW_OP_constu) {
        *out = cursor_varint(in);
    } else if (operation == DW_OP_consts) {
        *out = (u64)cursor_signed_varint(in);
    } else {
        return false;
    }
    return true;
}

// OpenSSL keeps its caller's stack pointer above an array whose length is in a register.
static void read_index(struct cursor *in, struct term *term)
{
    static const u8 scale_and_load[] = { 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref };
    struct cursor ahead = *in;
    u64 number = (u64)cursor_u8(&ahead) - DW_OP_breg0;
    struct bytes rest = cursor_bytes(&ahead, sizeof(scale_and_load));
    if (ahead.failed || term->base != REGISTER_SP || number >= REGISTER_COUNT ||
        memcmp(rest.data, scale_and_load, rest.size) != 0)
        return;
    term->base = number;
    term->dereferenced = term->indexed = true;
    *in = ahead;
}

static bool read_term(struct bytes expression, struct term *out)
{
    struct cursor in = cursor_over(expression);
    u8 first = cursor_u8(&in);
    *out = (struct term){ .base = first == DW_OP_bregx ? cursor_varint(&in)
                                                       : (u64)first - DW_OP_breg0 };
    out->offset = cursor_signed_varint(&in);
    read_index(&in, out);
    while (cursor_left(&in)) {
        u8 operation = cursor_u8(&in);
        u64 change;
        if (operation == DW_OP_deref && !out->dereferenced) {
            out->dereferenced = true;
            continue;
        }
        if (operation == DW_OP_plus_uconst) {
            change = cursor_varint(&in);
        } else {
            if (!read_constant(&in, operation, &change))
                return false;
            operation = cursor_u8(&in);
            if (operation != DW_OP_plus && operation != DW_OP_minus)
                return false;
            change = operation == DW_OP_minus ? -change : change;
        }
        s64 *sum = out->dereferenced ? &out->addend : &out->offset;
        *sum = (s64)((u64)*sum + change);
    }
    return !in.failed && out->base < REGISTER_COUNT;
}

// The offset of a register's save slot from the frame pointer, or else from the CFA.
static bool slot_offset(const struct cfi_place *place, bool from_fp, s16 *out)
{
    s64 offset = place->number;
    if (from_fp) {
        struct term term;
        if (place->kind != CFI_AT_EXPRESSION || !read_term(place->expression, &term) ||
            term.base != REGISTER_FP || term.dereferenced)
            return false;
        offset = term.offset;
    } else if (place->kind != CFI_AT_OFFSET) {
        return false;
    }
    if (offset != (s16)offset)
        return false;
    *out = (s16)offset;
    return true;
}

static bool is_unchanged(const struct cfi_place *place, u8 number)
{
    return place->kind == CFI_UNCHANGED ||
           (place->kind == CFI_IN_REGISTER && place->number == number);
}

static void add_saved_registers(const struct cfi_row *row, struct unwind_rule *rule)
{
    const struct cfi_place *fp = &row->places[CFI_FP];
    const struct cfi_place *base_pointer = &row->places[CFI_BASE];
    bool from_fp = slot_offset(fp, true, &rule->fp_offset);
    if (from_fp)
        rule->flags |= RULE_SAVED_FROM_FP;
    if (!is_unchanged(fp, REGISTER_FP))
        rule->flags |= slot_offset(fp, from_fp, &rule->fp_offset) ? RULE_FP_SAVED : RULE_FP_LOST;
    if (!is_unchanged(base_pointer, REGISTER_BASE))
        rule->flags |= slot_offset(base_pointer, from_fp, &rule->base_offset) ? RULE_BASE_SAVED
                                                                              : RULE_BASE_LOST;
}

// longjmp and its kin state the caller's stack pointer apart from the CFA. A rule has only one of
// the two, so what is saved relative to the other is lost.
static struct unwind_rule jump_rule(const struct cfi_row *row)
{
    const struct cfi_place *sp = &row->places[CFI_SP];
    const struct cfi_place *pc = &row->places[CFI_RETURN];
    if (sp->kind != CFI_IN_REGISTER || (u64)sp->number >= REGISTER_COUNT ||
        pc->kind != CFI_IN_REGISTER || (u64)pc->number >= REGISTER_COUNT)
        return unwind_rule_of_kind(RULE_NONE);
    return (struct unwind_rule){
        .kind = RULE_OFFSET,
        .cfa_register = (u8)sp->number,
        .flags = RULE_RETURN_IN_REGISTER | RULE_FP_LOST | RULE_BASE_LOST,
        .return_offset = (s16)pc->number,
    };
}

struct unwind_rule cfi_rule(const struct cfi_row *row, bool is_signal_frame)
{
    const struct cfi_place *pc = &row->places[CFI_RETURN];
    const struct cfi_place *sp = &row->places[CFI_SP];
    if (pc->kind == CFI_UNDEFINED)
        return unwind_rule_of_kind(RULE_ROOT);

    struct term cfa = { .base = row->cfa_register, .offset = row->cfa_offset };
    if (row->cfa_expression.size && !read_term(row->cfa_expression, &cfa))
        return cfi_expression_rule(row->cfa_expression);
    if (is_signal_frame && cfa.dereferenced && cfa.base == REGISTER_SP &&
        cfa.offset == signal_sp_offset())
        return unwind_rule_of_kind(RULE_SIGNAL);
    if (sp->kind != CFI_UNCHANGED && (sp->kind != CFI_IS_OFFSET || sp->number))
        return jump_rule(row);
    if (cfa.base >= REGISTER_COUNT || cfa.offset != (s32)cfa.offset ||
        cfa.addend != (s16)cfa.addend)
        return unwind_rule_of_kind(RULE_NONE);

    struct unwind_rule rule = {
        .kind = cfa.indexed        ? RULE_INDEXED
                : cfa.dereferenced ? RULE_DEREF
                                   : RULE_OFFSET,
        .cfa_register = (u8)cfa.base,
        .cfa_offset = (s32)cfa.offset,
        .cfa_addend = (s16)cfa.addend,
    };
    if (pc->kind == CFI_IN_REGISTER && (u64)pc->number < REGISTER_COUNT) {
        rule.flags = RULE_RETURN_IN_REGISTER;
        rule.return_offset = (s16)pc->number;
    } else if (!slot_offset(pc, false, &rule.return_offset)) {
        return unwind_rule_of_kind(RULE_NONE);
    }
    add_saved_registers(row, &rule);
    return rule;
}
