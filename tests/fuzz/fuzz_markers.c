// Marker files. However the text is cut into reads, it must give the same lines.
#include <stdlib.h>

#include "annotate/markers/parse.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/scope.h"
#include "fuzz.h"

static u64 digest_in_steps(struct bytes input, size_t step)
{
    struct marker_parser parser = { 0 };
    struct bytes text = { input.data, 0 };
    u64 digest = 0;
    for (size_t given = 0; given < input.size;) {
        size_t more = min_u64(step, input.size - given);
        given += more;
        text.size += more;
        for (struct marker_line line;
             marker_parser_next(&parser, &text, given == input.size, &line);) {
            u64 facts[] = { digest, line.number, 0, 0, 0 };
            if (!line.problem) {
                if (!line.name.size || line.end_ns < line.start_ns)
                    abort();
                facts[2] = line.start_ns;
                facts[3] = line.end_ns;
                facts[4] = hash_bytes(line.name.data, line.name.size);
            }
            digest = hash_bytes(facts, sizeof(facts));
        }
    }
    if (text.size)
        abort();
    return digest;
}

void fuzz_one(struct bytes input)
{
    if (digest_in_steps(input, SIZE_MAX) != digest_in_steps(input, 1 + input.size / 50))
        abort();
    scoped(buffer_free) struct buffer path = { 0 };
    buffer_add(&path, input.data, input.size);
    u32 pid, tid;
    marker_path_parse(buffer_text(&path), &pid, &tid);
}

void fuzz_seeds(void)
{
    fuzz_add_text_seed(
        "\xef\xbb\xbf"
        "100 200 load the file\r\n\n  150\t180  parse \rbad\n9 1 x\n5 6\n300 400 cu");
    fuzz_add_text_seed("/tmp/marker-12-34.txt (deleted)");
}
