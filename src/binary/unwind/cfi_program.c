#include "binary/unwind/cfi_program.h"

#include <dwarf.h>

#include "arch/cfi.h"
#include "binary/unwind/cfi_rule.h"

enum { REMEMBERED_MAX = 32, OPERAND_MASK = 0x3f };

struct machine {
    const struct cfi_table *table;
    const struct cfi_common *common;
    struct cursor in;
    u64 elf_addr;
    struct cfi_row row;
    struct cfi_row initial;
    struct cfi_row *remembered; // REMEMBERED_MAX of them.
    size_t remembered_count;
};

// CFI_COLUMN_COUNT for a register that no walk needs.
static enum cfi_column column_of(const struct machine *machine, u64 number)
{
    if (number == machine->common->return_column)
        return CFI_RETURN;
    return number == REGISTER_FP     ? CFI_FP
           : number == REGISTER_BASE ? CFI_BASE
           : number == REGISTER_SP   ? CFI_SP
                                     : CFI_COLUMN_COUNT;
}

static s64 scaled(const struct machine *machine, u64 factor)
{
    return (s64)(factor * (u64)machine->common->data_alignment);
}

static struct bytes read_block(struct cursor *in)
{
    struct bytes block = cursor_bytes(in, cursor_varint(in));
    if (!block.size)
        cursor_fail(in);
    return block;
}

// Reads the rest of an instruction that says where a register is.
static struct cfi_place read_place(struct machine *machine, u8 operation, enum cfi_column column)
{
    struct cursor *in = &machine->in;
    struct cfi_place place = { .kind = CFI_AT_OFFSET };
    switch (operation) {
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
    case DW_CFA_val_offset:
        place.kind = operation == DW_CFA_val_offset ? CFI_IS_OFFSET : CFI_AT_OFFSET;
        place.number = scaled(machine, cursor_varint(in));
        break;
    case DW_CFA_offset_extended_sf:
    case DW_CFA_val_offset_sf:
        place.kind = operation == DW_CFA_val_offset_sf ? CFI_IS_OFFSET : CFI_AT_OFFSET;
        place.number = scaled(machine, (u64)cursor_signed_varint(in));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        place.number = scaled(machine, -cursor_varint(in));
        break;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        return column < CFI_COLUMN_COUNT ? machine->initial.places[column] : place;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        place.kind = operation == DW_CFA_undefined ? CFI_UNDEFINED : CFI_UNCHANGED;
        break;
    case DW_CFA_register:
        place.kind = CFI_IN_REGISTER;
        place.number = (s64)cursor_varint(in);
        break;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        place.kind = operation == DW_CFA_expression ? CFI_AT_EXPRESSION : CFI_IS_EXPRESSION;
        place.expression = read_block(in);
        break;
    default:
        cursor_fail(in);
    }
    return place;
}

// Until it is saved, the return address is in the register of its column, if that is a real one: a
// link register.
static struct cfi_place return_column_place(const struct cfi_common *common)
{
    return (struct cfi_place){ .kind = CFI_IN_REGISTER, .number = (s64)common->return_column };
}

static void set_place(struct machine *machine, u8 operation, u64 number)
{
    enum cfi_column column = column_of(machine, number);
    struct cfi_place place = read_place(machine, operation, column);
    if (column == CFI_RETURN && place.kind == CFI_UNCHANGED)
        place = return_column_place(machine->common);
    if (column < CFI_COLUMN_COUNT)
        machine->row.places[column] = place;
}

static void change_row(struct machine *machine, u8 operation)
{
    struct cursor *in = &machine->in;
    struct cfi_row *row = &machine->row;
    if (operation == DW_CFA_def_cfa || operation == DW_CFA_def_cfa_sf ||
        operation == DW_CFA_def_cfa_register) {
        row->cfa_register = cursor_varint(in);
        row->cfa_expression = (struct bytes){ 0 };
    }
    switch (operation) {
    case DW_CFA_nop:
    case DW_CFA_def_cfa_register:
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = (s64)cursor_varint(in);
        break;
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = scaled(machine, (u64)cursor_signed_varint(in));
        break;
    case DW_CFA_def_cfa_expression:
        row->cfa_expression = read_block(in);
        break;
    case DW_CFA_remember_state:
        if (machine->remembered_count == REMEMBERED_MAX)
            cursor_fail(in);
        else
            machine->remembered[machine->remembered_count++] = *row;
        break;
    case DW_CFA_restore_state:
        if (machine->remembered_count)
            *row = machine->remembered[--machine->remembered_count];
        else
            cursor_fail(in);
        break;
    case DW_CFA_GNU_args_size:
        cursor_varint(in);
        break;
    default:
        if (operation > OPERAND_MASK)
            set_place(machine, operation & ~OPERAND_MASK, operation & OPERAND_MASK);
        else if (!cfi_operation_is_ignored(operation))
            set_place(machine, operation, cursor_varint(in));
    }
}

// Runs until the row is whole, and returns the address up to which it holds.
static u64 finish_row(struct machine *machine)
{
    struct cursor *in = &machine->in;
    while (cursor_left(in)) {
        u8 operation = cursor_u8(in);
        u64 steps;
        if ((operation & ~OPERAND_MASK) == DW_CFA_advance_loc) {
            steps = operation & OPERAND_MASK;
        } else if (operation >= DW_CFA_advance_loc1 && operation <= DW_CFA_advance_loc4) {
            steps = cursor_uint(in, 1U << (operation - DW_CFA_advance_loc1));
        } else if (operation == DW_CFA_set_loc) {
            return cfi_table_read_address(machine->table, in, machine->common->pointer_encoding);
        } else {
            change_row(machine, operation);
            continue;
        }
        return machine->elf_addr + steps * machine->common->code_alignment;
    }
    return UINT64_MAX;
}

void cfi_program_rows(struct cfi_table *table, const struct cfi_entry *entry, u64 start, u64 end,
                      unwind_rows *out)
{
    struct cfi_row remembered[REMEMBERED_MAX];
    struct machine machine = {
        .table = table,
        .common = &entry->common,
        .in = cursor_over(entry->common.program),
        .elf_addr = entry->start,
        .row = { .cfa_register = REGISTER_COUNT,
                 .places[CFI_RETURN] = return_column_place(&entry->common) },
        .remembered = remembered,
    };
    bool sound = finish_row(&machine) == UINT64_MAX && !machine.in.failed;
    machine.initial = machine.row;
    unwind_rows_add(out, start, unwind_rule_of_kind(RULE_NONE));
    machine.in = cursor_over(entry->program);

    while (sound && machine.elf_addr < end) {
        u64 next = finish_row(&machine);
        sound = !machine.in.failed && next >= machine.elf_addr;
        if (next > start) {
            struct unwind_rule rule = cfi_rule(&machine.row, entry->common.is_signal_frame);
            cfi_correct_rule(out, start, machine.elf_addr, &rule);
            unwind_rows_add(out, max_u64(machine.elf_addr, start), rule);
        }
        machine.elf_addr = next;
    }
    if (!sound) {
        table->corrupt = true;
        unwind_rows_add(out, start, unwind_rule_of_kind(RULE_NONE));
    }
}
