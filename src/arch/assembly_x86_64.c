// x86-64 in Intel's syntax. Capstone 4 lacks much of AVX-512, and would lose its step there.
#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/assembly.h"
#include "base/text.h"

// Several conditions have two names. These are the ones that compilers, objdump and gdb use.
static void add_respelled(const char *text, const char *mnemonic, struct buffer *out)
{
    static const char *const families[] = { "j", "set", "cmov" };
    static const char *const conditions[][2] = { { "z", "e" },   { "nz", "ne" }, { "nb", "ae" },
                                                 { "nbe", "a" }, { "nl", "ge" }, { "nle", "g" } };
    const char *at = strstr(text, mnemonic);
    for (size_t i = 0; at && i < array_count(families); i++) {
        size_t size = strlen(families[i]);
        for (size_t j = 0; text_starts_with(mnemonic, families[i]) && j < array_count(conditions);
             j++) {
            if (!text_equal(mnemonic + size, conditions[j][0]))
                continue;
            buffer_printf(out, "%.*s%s%s", (int)((size_t)(at - text) + size), text,
                          conditions[j][1], at + strlen(mnemonic));
            return;
        }
    }
    buffer_add_text(out, text);
}

static bool spell(struct bytes code, u64 address, struct buffer *out)
{
    static const struct {
        ZydisFormatterProperty name;
        ZyanUPointer value;
    } properties[] = {
        { ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE },
        { ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE },
        { ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED },
        { ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED },
        { ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED },
    };
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < array_count(properties); i++)
        ZydisFormatterSetProperty(&formatter, properties[i].name, properties[i].value);

    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[256];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &in, operands)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &in, operands,
                                                      in.operand_count_visible, text, sizeof(text),
                                                      address, NULL)))
        return false;
    add_respelled(text, ZydisMnemonicGetString(in.mnemonic), out);
    return true;
}

static struct assembly_step step(struct bytes code, u64 address)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction in;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code.data, code.size, &in)))
        return (struct assembly_step){ .size = 1 };
    return (struct assembly_step){
        .size = in.length,
        .jumps = in.raw.imm[0].is_relative && in.mnemonic != ZYDIS_MNEMONIC_CALL,
        .target = address + in.length + (u64)in.raw.imm[0].value.s,
    };
}

const struct assembly_language assembly_x86_64 = { step, spell };
