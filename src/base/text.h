// Small string helpers, and the escapes that keep a target's names from being anything but text.
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"

// The caller frees the result of these three.
allocator char *text_copy(const char *text);
allocator printf_like(1) char *text_format(const char *format, ...);
allocator __attribute__((format(printf, 1, 0))) char *text_vformat(const char *format,
                                                                   va_list args);

u64 text_hash(const char *text);
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// A list of texts for the three functions below.
#define TEXTS(...) ((const char *const[]){ __VA_ARGS__, NULL })

bool text_is_any(const char *text, const char *const *others);
bool text_starts_with_any(const char *text, const char *const *prefixes);
bool text_holds_any(const char *text, const char *const *parts);

// Each of `words` has a space before and after it.
bool text_has_word(const char *words, struct bytes word);

// Cuts the white space off the end of `text`, and returns what follows that at its start.
char *text_trim(char *text);

// The number that follows the first `key`. False, and 0, if there is no such key.
bool text_number_after(const char *text, const char *key, int base, u64 *out);

// What follows the last '/'.
const char *text_base_name(const char *path);

// Decodes the code point that starts `text`, and returns its size: 0 where it is not valid UTF-8.
size_t text_decode_utf8(struct bytes text, u32 *code_point);
void text_add_code_point(struct buffer *out, u32 code_point);

// Appends valid UTF-8: NUL, and each byte outside a valid sequence, becomes \xNN.
void text_add_utf8(struct buffer *out, struct bytes raw);

// Appends text that is safe on a terminal and stays on one line: as text_add_utf8, and control
// characters, line separators and bidirectional overrides become \xNN or \uNNNN.
void text_add_printable(struct buffer *out, const char *text);

// Appends the text with `replacement` in place of each `byte`.
void text_add_replacing(struct buffer *out, struct bytes text, u8 byte, const char *replacement);

// The text itself if it has at most `limit` bytes. Otherwise as much as fits with "..." after it,
// which replaces the contents of `room`.
struct bytes text_cut(struct bytes text, size_t limit, struct buffer *room);

// Appends a word that a shell takes as that text.
void text_add_quoted(struct buffer *out, const char *text);

// The ending of a noun that is counted: "" for one, else "s".
static inline const char *text_plural(u64 count)
{
    return count == 1 ? "" : "s";
}

// Appends the bytes as lower-case hexadecimal digits.
void text_add_hex(struct buffer *out, struct bytes bytes);
