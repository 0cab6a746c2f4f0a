// The memory of PHP or Perl, as php_perl_image.h lays it out: frames, functions and their names.
#include <string.h>

#include "base/scope.h"
#include "fuzz.h"
#include "memory_image.h"
#include "php_perl_image.h"

void fuzz_one(struct bytes input)
{
    struct php_perl_image_header header;
    if (input.size < sizeof(header))
        return;
    memcpy(&header, input.data, sizeof(header));
    fuzz_confine();
    scoped(image_memory_free) struct image_memory image =
        image_memory_of((struct bytes){ input.data + sizeof(header), input.size - sizeof(header) });
    php_perl_image_explore(&header, &image.memory);
}
