// The part of the kernel's type information (BTF) that a BPF program is relocated by.
//
// Given all of it, libbpf copies 6 MB twice and searches it once for each struct, which would be a
// quarter of the recorder's start-up.
#pragma once

#include <bpf/btf.h>

#include "base/buffer.h"

// Appends the BTF of those structs in `kernel` that have a namesake in `program`, and of what they
// hold by value. Pointers lose their targets, and enums their values. False if `kernel` is damaged
// or has a kind of type that is unknown here.
bool btf_trim_select(struct bytes kernel, const struct btf *program, struct buffer *out);

// Makes `fd`, which is open on the kernel's BTF, a file of only that part. On any failure it stays
// as it is.
void btf_trim_narrow(int fd, const struct btf *program);
