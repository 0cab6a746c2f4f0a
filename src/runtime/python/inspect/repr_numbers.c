#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "runtime/python/inspect/show.h"

enum { DIGIT_BITS = 30, MAX_DIGITS = 16 };

struct integer {
    bool negative;
    u64 count;
    u32 digits[MAX_DIGITS]; // Lowest first. Not read if there are more.
};

static bool read_integer(const struct python_heap *heap, u64 object, struct integer *out)
{
    u64 size, header = object + heap->row->object_size;
    if (!memory_read(heap->memory, header, &size, sizeof(size)))
        return false;
    *out = (struct integer){ .negative = (s64)size < 0, .count = (s64)size < 0 ? -size : size };
    if (heap->row->minor >= 12)
        *out = (struct integer){ .negative = (size & 3) == 2, .count = size >> 3 };
    return !out->count || out->count > MAX_DIGITS ||
           memory_read(heap->memory, header + 8, out->digits, out->count * sizeof(u32));
}

bool python_value_u64(const struct python_heap *heap, u64 object, u64 *out)
{
    if (!python_value_is_a(heap, object, "int"))
        return false;
    if (heap->row->minor == PYTHON_2)
        return memory_read(heap->memory, object + heap->row->object_size, out, sizeof(*out));
    struct integer number;
    if (!read_integer(heap, object, &number) || number.negative || number.count > 3 ||
        number.digits[2] >> (64 - 2 * DIGIT_BITS))
        return false;
    *out = number.digits[0] | (u64)number.digits[1] << DIGIT_BITS |
           (u64)number.digits[2] << 2 * DIGIT_BITS;
    return true;
}

// Returns the remainder.
static u32 divide_by_ten(struct integer *number)
{
    u64 rest = 0;
    for (u64 i = number->count; i--;) {
        rest = rest << DIGIT_BITS | (number->digits[i] & ((1U << DIGIT_BITS) - 1));
        number->digits[i] = (u32)(rest / 10);
        rest %= 10;
    }
    while (number->count && !number->digits[number->count - 1])
        number->count--;
    return (u32)rest;
}

bool show_long(struct show *show, u64 object)
{
    struct integer number;
    if (!read_integer(show->heap, object, &number))
        return false;
    if (number.count > MAX_DIGITS) {
        buffer_printf(show->out, "<int of over %lu bits>", (number.count - 1) * DIGIT_BITS);
        return true;
    }
    char text[MAX_DIGITS * 10] = "";
    char *at = text + sizeof(text) - 1;
    do
        *--at = (char)('0' + divide_by_ten(&number));
    while (number.count);
    buffer_printf(show->out, "%s%s%s", number.negative ? "-" : "", at,
                  is_python_2(show) ? "L" : "");
    return true;
}

bool show_int(struct show *show, u64 object)
{
    if (!is_python_2(show))
        return show_long(show, object);
    buffer_printf(show->out, "%ld", (s64)field(show, object, show->heap->row->object_size));
    return true;
}

bool show_bool(struct show *show, u64 object)
{
    struct integer number;
    if (!read_integer(show->heap, object, &number))
        return false;
    buffer_add_text(show->out, number.count ? "True" : "False");
    return true;
}

static double round_to_half(double value)
{
    int exponent;
    frexp(value, &exponent);
    int unit = (exponent < -13 ? -13 : exponent) - 11;
    return ldexp(nearbyint(ldexp(value, -unit)), unit);
}

static double decode_half(u16 bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static double parse_float(const char *text, size_t width)
{
    return width == 2   ? round_to_half(strtod(text, NULL))
           : width == 4 ? strtof(text, NULL)
                        : strtod(text, NULL);
}

// With the fewest digits that give the same number back in a float of that many bytes.
static void add_float(struct buffer *out, double value, size_t width)
{
    if (!isfinite(value)) {
        buffer_add_text(out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char text[32];
    int decimals = -1;
    do
        snprintf(text, sizeof(text), "%.*e", ++decimals, value);
    while (decimals < 16 && parse_float(text, width) != value);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        buffer_add_text(out, text);
    else
        buffer_printf(out, "%.*f", decimals > exponent ? decimals - exponent : 1,
                      strtod(text, NULL));
}

bool show_float(struct show *show, u64 object)
{
    double value;
    if (!memory_read(show->heap->memory, object + show->heap->row->object_size, &value, 8))
        return false;
    add_float(show->out, value, sizeof(value));
    return true;
}

static const struct numpy_type {
    const char *name;
    char kind; // As in a dtype.
    u8 width;
} numpy_types[] = {
    { "bool", 'b', 1 },    { "bool_", 'b', 1 },   { "int8", 'i', 1 },     { "int16", 'i', 2 },
    { "int32", 'i', 4 },   { "int64", 'i', 8 },   { "longlong", 'i', 8 }, { "uint8", 'u', 1 },
    { "uint16", 'u', 2 },  { "uint32", 'u', 4 },  { "uint64", 'u', 8 },   { "ulonglong", 'u', 8 },
    { "float16", 'f', 2 }, { "float32", 'f', 4 }, { "float64", 'f', 8 },
};

bool show_numpy_scalar(struct show *show, u64 object, const char *type)
{
    const struct numpy_type *known = numpy_types, *end = known + array_count(numpy_types);
    while (known < end && !text_equal(known->name, type))
        known++;
    union {
        u64 bits;
        u16 half;
        float single;
        double whole;
    } value = { 0 };
    if (known == end || !memory_read(show->heap->memory, object + show->heap->row->object_size,
                                     &value, known->width))
        return false;
    if (known->kind == 'b') {
        buffer_add_text(show->out, value.bits ? "np.True_" : "np.False_");
        return true;
    }
    buffer_printf(show->out, "np.%s(", type);
    u32 unused = 64 - 8 * known->width;
    if (known->kind == 'i')
        buffer_printf(show->out, "%ld", (s64)(value.bits << unused) >> unused);
    else if (known->kind == 'u')
        buffer_printf(show->out, "%lu", value.bits);
    else
        add_float(show->out,
                  known->width == 2   ? decode_half(value.half)
                  : known->width == 4 ? value.single
                                      : value.whole,
                  known->width);
    buffer_add_byte(show->out, ')');
    return true;
}
