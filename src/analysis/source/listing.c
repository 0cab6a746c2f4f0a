#include "analysis/source/listing.h"

#include <unistd.h>

#include "analysis/source/source_excerpt.h"
#include "analysis/source/source_file.h"
#include "analysis/source/source_language.h"
#include "base/scope.h"
#include "base/text.h"

// The lines of one file.
struct request {
    const struct profile *profile;
    const struct process_row *process;
    const struct sampled_line *lines;
    size_t count;
};

// Leaves the listing with the file's text and `excerpt` with its part, or returns why not.
static const char *try_file(const struct request *request, const char *path, bool is_elsewhere,
                            struct listing *listing, struct source_excerpt *excerpt)
{
    // Our user has named the folder, so the recorded process need not have had the right to read
    // it.
    struct process_row reader = { .file_uid = geteuid(), .owner_uid = geteuid() };
    struct source_file source;
    const char *missing =
        source_file_read(path, is_elsewhere ? &reader : request->process, SOURCE_FOR_USER, &source);
    scoped(buffer_free) struct buffer text = source.text;
    if (missing)
        return missing;
    if (source.line_count < request->lines[request->count - 1].line)
        return "it is shorter than the file that was recorded";

    scoped(vector_release) u32_vector frames = { 0 };
    for (size_t i = 0; i < request->count; i++)
        vector_push(&frames, request->lines[i].frame);
    // Where functions cannot be told by their layout, nothing can be checked in a file elsewhere.
    bool is_checked =
        !is_elsewhere || source_language_of(path, buffer_text(&text))->syntax != SYNTAX_OTHER;
    bool is_newer = source_file_is_newer(&source, request->profile->recording);
    source_excerpt_free(excerpt);
    source_excerpt_make(excerpt, request->profile, &frames, buffer_text(&text),
                        is_newer || (is_elsewhere && is_checked));
    if (!excerpt->ranges.count)
        return "it has changed since the recording";
    listing->may_differ = is_newer || is_elsewhere;
    listing->text = text;
    text = (struct buffer){ 0 };
    return NULL;
}

// Tries each tail of the path, from the longest.
static bool try_folder(const struct request *request, const char *folder, struct listing *listing,
                       struct source_excerpt *excerpt)
{
    for (const char *tail = listing->path; tail; tail = strchr(tail, '/')) {
        tail += strspn(tail, "/");
        scoped(memory_free) char *joined = text_format("%s/%s", folder, tail);
        scoped(memory_free) char *path = strstr(tail, "../") ? NULL : realpath(joined, NULL);
        if (path && !try_file(request, path, true, listing, excerpt)) {
            listing->found_path = take(path);
            return true;
        }
    }
    return false;
}

// Cuts the text into lines where it is, and returns the start of each. The caller frees the result.
static const char **split_lines(struct buffer *text, u32 count)
{
    const char **lines = alloc_zeroed((size_t)count + 1, sizeof(*lines));
    char *rest = (char *)buffer_text(text);
    rest += text_starts_with(rest, "\xef\xbb\xbf") ? 3 : 0;
    for (u32 line = 1; rest && line <= count; line++) {
        char *start = strsep(&rest, "\n");
        if (text_ends_with(start, "\r"))
            start[strlen(start) - 1] = 0;
        lines[line] = start;
    }
    return lines;
}

static void add_rows(const struct request *request, const struct source_excerpt *excerpt,
                     struct listing *listing)
{
    u32 last = excerpt->ranges.count ? vector_last(&excerpt->ranges).last : 0;
    scoped(memory_free) const char **texts = split_lines(&listing->text, last);
    const struct sampled_line *sampled = request->lines, *end = sampled + request->count;
    for (size_t i = 0; i < excerpt->ranges.count; i++) {
        struct line_range range = excerpt->ranges.items[i];
        while (range.first < range.last && !*texts[range.first])
            range.first++;
        while (range.first < range.last && !*texts[range.last])
            range.last--;
        for (u32 line = range.first; line <= range.last; line++) {
            for (; sampled < end && sampled->line < line; sampled++)
                vector_push(&listing->rows,
                            (struct listing_row){ sampled->line, NULL, sampled->weight });
            struct listing_row row = { .line = line, .text = texts[line] };
            if (sampled < end && sampled->line == line)
                row.weight = sampled++->weight;
            vector_push(&listing->rows, row);
        }
    }
    for (; sampled < end; sampled++)
        vector_push(&listing->rows, (struct listing_row){ sampled->line, NULL, sampled->weight });
}

static struct listing make_listing(const struct request *request, const char *const *folders)
{
    struct listing listing = { .path =
                                   tables_text(request->profile->tables, request->lines->file) };
    scoped(source_excerpt_free) struct source_excerpt excerpt = { 0 };
    if (*listing.path)
        listing.missing = try_file(request, listing.path, false, &listing, &excerpt);
    for (; listing.missing && *folders; folders++) {
        if (try_folder(request, *folders, &listing, &excerpt))
            listing.missing = NULL;
    }
    add_rows(request, &excerpt, &listing);
    return listing;
}

void listings_make(listing_vector *out, const struct profile *profile,
                   const struct sampled_function *function, const char *const *folders)
{
    *out = (listing_vector){ 0 };
    const struct sampled_line *lines = function->lines.items;
    for (size_t first = 0, end = 0; first < function->lines.count; first = end) {
        while (end < function->lines.count && lines[end].file == lines[first].file)
            end++;
        struct request request = { profile, &profile->recording->processes.items[function->process],
                                   lines + first, end - first };
        vector_push(out, make_listing(&request, folders));
    }
}

void listings_free(listing_vector *listings)
{
    for (size_t i = 0; i < listings->count; i++) {
        free(listings->items[i].found_path);
        vector_free(&listings->items[i].rows);
        buffer_free(&listings->items[i].text);
    }
    vector_free(listings);
}
