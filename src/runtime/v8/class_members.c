#include "runtime/v8/class_members.h"

struct word {
    u32 offset, length;
};

struct bracket {
    u16 closer;        // '`' stands for the '}' that goes back into a template.
    bool is_condition; // As after "if": a statement follows it.
    bool awaits_class; // The next '{' directly in it opens a class's body,
    struct word next;  // which has this name.
    struct word name;  // If it is the body of a class.
};

// It tells no more tokens apart than it must, to skip comments, strings and regular expressions.
struct lexer {
    const u16 *text;
    u32 at, length;
    vector(struct bracket) open;
    u16 last;         // The last token's last character, or 'a' for any word.
    struct word word; // The last one.
    bool word_is_property;
    bool word_was_assigned; // The last two tokens were that word and '='.
    bool follows_condition;
};

static u16 peek(const struct lexer *in, u32 ahead)
{
    return in->length - in->at > ahead ? in->text[in->at + ahead] : 0;
}

static bool is_line_end(u16 c)
{
    return c == '\n' || c == '\r' || c == 0x2028 || c == 0x2029;
}

static bool is_space(u16 c)
{
    return c <= ' ' || c == 0xa0 || c == 0xfeff || is_line_end(c);
}

static bool is_word_part(u16 c)
{
    return (u16)((c | 0x20) - 'a') < 26 || (u16)(c - '0') < 10 || c == '_' || c == '$' ||
           c == '#' || c == '\\' || (c > 0x7f && !is_space(c));
}

static bool word_is(const struct lexer *in, struct word word, const char *text)
{
    for (u32 i = 0; i < word.length; i++) {
        if (in->text[word.offset + i] != (u8)text[i])
            return false;
    }
    return !text[word.length];
}

// `keywords` ends with NULL.
static bool follows_keyword(const struct lexer *in, const char *const *keywords)
{
    for (; in->last == 'a' && !in->word_is_property && *keywords; keywords++) {
        if (word_is(in, in->word, *keywords))
            return true;
    }
    return false;
}

static void skip_line(struct lexer *in)
{
    while (in->at < in->length && !is_line_end(in->text[in->at]))
        in->at++;
}

static void skip_blanks(struct lexer *in)
{
    while (in->at < in->length) {
        u16 c = in->text[in->at];
        if (is_space(c)) {
            in->at++;
        } else if (c == '/' && peek(in, 1) == '/') {
            skip_line(in);
        } else if (c == '/' && peek(in, 1) == '*') {
            for (in->at += 2; in->at < in->length && (peek(in, 0) != '*' || peek(in, 1) != '/');)
                in->at++;
            in->at = (u32)min_u64(in->at + 2ULL, in->length);
        } else {
            return;
        }
    }
}

// Up to its end, or into the next substitution of a template.
static void skip_string(struct lexer *in, u16 quote)
{
    in->last = '"';
    while (in->at < in->length) {
        u16 c = in->text[in->at++];
        if (c == quote)
            return;
        if (c == '\\' && in->at < in->length) {
            in->at++;
        } else if (quote == '`' && c == '$' && peek(in, 0) == '{') {
            in->at++;
            in->last = '{';
            vector_push(&in->open, (struct bracket){ .closer = '`' });
            return;
        }
    }
}

static bool may_start_regexp(const struct lexer *in)
{
    static const char *const operators[] = {
        "return", "typeof", "case", "in",    "of",    "void",       "delete",
        "throw",  "else",   "do",   "yield", "await", "instanceof", NULL,
    };
    if (in->last == 'a')
        return follows_keyword(in, operators);
    return in->last == ')' ? in->follows_condition : in->last != ']' && in->last != '"';
}

// One that does not end on its line is none, and leaves a text that cannot be trusted.
static bool skip_regexp(struct lexer *in)
{
    for (bool in_class = false; in->at < in->length && !is_line_end(in->text[in->at]);) {
        u16 c = in->text[in->at++];
        if (c == '/' && !in_class)
            return true;
        if (c == '\\' && in->at < in->length)
            in->at++;
        in_class = c == '[' || (in_class && c != ']');
    }
    return false;
}

static struct word take_word(struct lexer *in)
{
    u32 start = in->at;
    while (in->at < in->length && is_word_part(in->text[in->at]))
        in->at++;
    return (struct word){ start, in->at - start };
}

static void read_word(struct lexer *in)
{
    struct word word = take_word(in);
    if (in->last != '.' && word_is(in, word, "class")) {
        skip_blanks(in);
        struct word name = take_word(in);
        struct bracket *around = &vector_last(&in->open);
        around->awaits_class = name.length || peek(in, 0) == '{';
        around->next = name;
        if (!name.length || word_is(in, name, "extends"))
            around->next = in->word_was_assigned ? in->word : (struct word){ 0 };
    }
    in->word_is_property = in->last == '.';
    in->word_was_assigned = false;
    in->word = word;
    in->last = 'a';
}

static void open_bracket(struct lexer *in, u16 c, class_members *out)
{
    static const char *const conditions[] = { "if", "while", "for", "with", NULL };
    struct bracket *around = &vector_last(&in->open);
    struct bracket bracket = { .closer = c == '(' ? ')' : c + 2 };
    if (c == '(' && around->name.length)
        vector_push(out,
                    (struct class_member){ in->at - 1, around->name.offset, around->name.length });
    bracket.is_condition = c == '(' && follows_keyword(in, conditions);
    if (c == '{' && around->awaits_class) {
        around->awaits_class = false;
        bracket.name = around->next;
    }
    vector_push(&in->open, bracket);
}

// False if the text makes no sense.
static bool read_punctuator(struct lexer *in, class_members *out)
{
    u16 c = in->text[in->at++];
    in->word_was_assigned = c == '=' && in->last == 'a';
    if (c == '"' || c == '\'' || c == '`') {
        skip_string(in, c);
        return true;
    }
    if (c == '/' && may_start_regexp(in)) {
        in->last = '"';
        return skip_regexp(in);
    }
    if (c == '(' || c == '[' || c == '{') {
        open_bracket(in, c, out);
    } else if (c == ')' || c == ']' || c == '}') {
        struct bracket bracket = in->open.items[--in->open.count];
        if (bracket.closer == '`' && c == '}') {
            skip_string(in, '`');
            return true;
        }
        if (bracket.closer != c)
            return false;
        in->follows_condition = bracket.is_condition;
    } else if ((c == '+' || c == '-') && peek(in, 0) == c) {
        in->at++;
        c = '"'; // A division may follow, as after any value.
    }
    in->last = c;
    return true;
}

void class_members_find(const u16 *text, u32 length, class_members *out)
{
    struct lexer in = { .text = text, .length = length, .last = ';' };
    vector_push(&in.open, (struct bracket){ 0 });
    if (peek(&in, 0) == '#' && peek(&in, 1) == '!')
        skip_line(&in);
    bool makes_sense = true;
    for (skip_blanks(&in); makes_sense && in.at < length; skip_blanks(&in)) {
        if (is_word_part(text[in.at]))
            read_word(&in);
        else
            makes_sense = read_punctuator(&in, out);
    }
    if (!makes_sense || in.open.count != 1)
        out->count = 0;
    vector_free(&in.open);
}
