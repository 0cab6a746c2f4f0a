// The bytes of a file that may not be mapped, because that would keep its mount busy (see
// base/fs/mount.h). They are at one address, as in a mapping, but each chunk is copied when it is
// first touched, and the file is open only for that moment. It needs sigbus_guard_install().
//
// A chunk that is touched after the file has gone or changed is lost: it reads as zeros, or as
// traps where it is code. Any thread may use an image.
#pragma once

#include "base/fs/weak_file.h"

struct lazy_image;

enum chunk_hold {
    CHUNK_UNTIL_DROP = 1,
    CHUNK_UNTIL_SETTLED, // Read ahead of need.
    CHUNK_FOR_GOOD,
};

// Borrows `fd`; NULL on failure. `root` must outlive the result, and so must `program`, which for a
// debug file is the image that it belongs to, or else NULL.
struct lazy_image *lazy_image_new(int fd, const struct root *root, struct lazy_image *program);
// The same for a part of a file.
struct lazy_image *lazy_image_new_part(int fd, u64 offset, u64 size, const struct root *root);
struct lazy_image *lazy_image_share(struct lazy_image *image);
void lazy_image_release(struct lazy_image *image);

struct bytes lazy_image_bytes(const struct lazy_image *image);
void lazy_image_set_code(struct lazy_image *image, u64 offset, u64 size);

// Says who uses the file. While that lasts, nobody expects to unmount it.
void lazy_image_set_mapper(struct lazy_image *image, struct file_mapper mapper);

// Copies a range now. False if any of it is lost.
bool lazy_image_fetch(struct lazy_image *image, u64 offset, u64 size, enum chunk_hold hold);

// Ends CHUNK_UNTIL_SETTLED: such chunks go at the next drop.
void lazy_image_settle(struct lazy_image *image);

// Frees the chunks that nothing holds. They are copied again when touched.
void lazy_image_drop(struct lazy_image *image);

bool lazy_image_has_losses(const struct lazy_image *image);
bool lazy_image_has_lost_data(const struct lazy_image *image); // Anything but code.

// For the handler of SIGBUS. True if the address is in an image, and can now be read.
bool lazy_image_handle_fault(const void *address);
