// What `annotate --asm` prints.
#pragma once

#include "analysis/code/assembly.h"
#include "export/encode/json.h"

struct annotated_code {
    const struct profile *profile;
    const struct sampled_function *functions;
    size_t count;
    address_weights *weights; // For each function.
    struct kept_code kept;
};

// Code that the recording lacks is read from a file of the same build, if there is one. An error if
// none of the functions has a sample at an instruction. Free it after a failure too.
must_use struct error *annotated_code_open(struct annotated_code *code,
                                           const struct profile *profile,
                                           const struct sampled_function *functions, size_t count);
void annotated_code_free(struct annotated_code *code);

// For the function of that index.
void annotated_code_add_text(const struct annotated_code *code, size_t index, struct buffer *out);
void annotated_code_put_rows(const struct annotated_code *code, size_t index, struct json *json);
