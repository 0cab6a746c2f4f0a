// The two forms of a dump.
#pragma once

#include "dump/dump.h"
#include "export/encode/output.h"

struct dump_style {
    bool full_filenames;
    bool locals;
    bool colour;
};

void dump_write_text(const struct dump *dump, const struct dump_style *style, struct output *out);
void dump_write_json(const struct dump *dump, const struct dump_style *style, struct output *out);

// Like "SIGSEGV".
void dump_add_signal_name(struct buffer *out, int number);
