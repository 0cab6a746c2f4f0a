#include "binary/symbols/debug_file.h"

#include <dirent.h>
#include <lzma.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/elf_tables.h"
#include "binary/symbols/debuginfod.h"

#define SYSTEM_FOLDER "/usr/lib/debug"
enum { MINI_MAX_SIZE = 256 << 20, CHECKSUM_MAX_SIZE = INT32_MAX };

struct symbol_search {
    vector(char *) folders;
    struct debuginfod debuginfod;
};

// Where a path starts: in the target's root, in ours, or in a folder that our user named.
enum realm { REALM_TARGET, REALM_HOST, REALM_GIVEN };

// One file that is being looked for.
struct hunt {
    struct debug_places places;
    struct debug_wish wish;   // For a split file, which has no build ID.
    struct elf_file *program; // NULL unless it is that one's debug file that is wanted.
    bool is_for_program;      // Also without one at hand. Else it is a part that DWARF refers to.
    bool wants_code;
    struct bytes build_id;
    const char *link; // The name that it is known by, or "".
    u32 link_crc;
    struct elf_file *found;
    char *found_path;
    bool done; // Nothing better can be found.
    char *problem;
};

struct symbol_search *symbol_search_new(const char *const *folders, size_t count)
{
    struct symbol_search *search = alloc_new(struct symbol_search);
    for (size_t i = 0; i < count; i++)
        vector_push(&search->folders, text_copy(folders[i]));
    return search;
}

void symbol_search_free(struct symbol_search *search)
{
    if (!search)
        return;
    for (size_t i = 0; i < search->folders.count; i++)
        free(search->folders.items[i]);
    vector_free(&search->folders);
    debuginfod_close(&search->debuginfod);
    free(search);
}

static bool same_bytes(struct bytes a, struct bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

// Different programs can have one build ID, so the code must agree too, as far as it can be seen.
static bool belongs(const struct hunt *hunt, struct elf_file *candidate)
{
    if (hunt->wish.accept)
        return hunt->wish.accept(hunt->wish.context, candidate);
    if (!same_bytes(hunt->build_id, candidate->build_id))
        return false;
    if (!hunt->program)
        return true;
    struct elf_section ours = elf_file_section(hunt->program, ".text");
    struct elf_section theirs = elf_file_section(candidate, ".text");
    if (ours.handle && (ours.elf_addr != theirs.elf_addr || ours.size != theirs.size))
        return false;
    if (ours.handle && theirs.data.size)
        return same_bytes(ours.data, theirs.data);
    return hunt->build_id.size ||
           (*hunt->link && candidate->image.size <= CHECKSUM_MAX_SIZE &&
            crc32_z(0, candidate->image.data, candidate->image.size) == hunt->link_crc);
}

// Takes the descriptor. NULL if it is corrupt.
static struct elf_file *open_candidate(const struct hunt *hunt, enum realm realm, int fd)
{
    struct elf_file *file = NULL;
    if (realm == REALM_GIVEN || root_may_hold(hunt->places.root, fd)) {
        error_free(elf_file_open(fd, &file));
        fd_close(&fd);
        return file;
    }
    struct lazy_image *image = lazy_image_new(fd, hunt->places.root, hunt->places.image);
    fd_close(&fd);
    if (!image)
        return NULL;
    error_free(elf_file_from_lazy(image, &file));
    lazy_image_release(image);
    if (file && !elf_tables_fetch(file, CHUNK_FOR_GOOD))
        elf_file_close(take(file));
    return file;
}

// Takes the descriptor, which may be -1.
static void consider(struct hunt *hunt, enum realm realm, int fd, const char *path)
{
    if (fd < 0)
        return;
    struct elf_file *candidate = open_candidate(hunt, realm, fd);
    if (!candidate || !belongs(hunt, candidate)) {
        if (!hunt->problem)
            hunt->problem = text_format("the debug file %s was ignored: it is %s", path,
                                        candidate ? "of another build" : "corrupt");
        elf_file_close(candidate);
        return;
    }
    hunt->done = !hunt->is_for_program ||
                 elf_file_has_section(candidate, hunt->wants_code ? ".text" : ".debug_info");
    if (!hunt->done &&
        (hunt->found || hunt->wants_code || !elf_file_has_section(candidate, ".symtab"))) {
        elf_file_close(candidate);
        return;
    }
    elf_file_close(hunt->found);
    free(hunt->found_path);
    hunt->found = candidate;
    hunt->found_path = text_copy(path);
}

// A folder that our user named is read with our credentials, so the target's names must not lead
// out.
static int open_in(const struct hunt *hunt, enum realm realm, const char *path, size_t given_size)
{
    if (realm == REALM_GIVEN)
        return strstr(path + given_size, "/../") ? -1 : root_open_file(NULL, path, 0);
    return realm == REALM_HOST ? root_open_host_file(hunt->places.root, path)
                               : root_open_file(hunt->places.root, path, 0);
}

// `format` gives what follows `folder`.
printf_like(4) static void try_path(struct hunt *hunt, enum realm realm, const char *folder,
                                    const char *format, ...)
{
    if (hunt->done)
        return;
    scoped(buffer_free) struct buffer path = { 0 };
    buffer_add_text(&path, folder);
    va_list args;
    va_start(args, format);
    buffer_vprintf(&path, format, args);
    va_end(args);
    consider(hunt, realm, open_in(hunt, realm, buffer_text(&path), strlen(folder)),
             buffer_text(&path));
}

static void try_build_id(struct hunt *hunt, enum realm realm, const char *folder)
{
    if (hunt->build_id.size < 2)
        return;
    scoped(buffer_free) struct buffer hex = { 0 };
    text_add_hex(&hex, hunt->build_id);
    const char *id = buffer_text(&hex);
    try_path(hunt, realm, folder, "/.build-id/%.2s/%s.debug", id, id + 2);
    try_path(hunt, realm, folder, "/%s/debuginfo", id); // As debuginfod's cache has it.
}

// `path` is that of the file with the link.
static void try_root(struct hunt *hunt, enum realm realm, const char *path)
{
    try_build_id(hunt, realm, SYSTEM_FOLDER);
    int folder_size = (int)(text_base_name(path) - path);
    if (*hunt->link == '/') {
        try_path(hunt, realm, "", "%s", hunt->link);
    } else if (*hunt->link && folder_size) {
        try_path(hunt, realm, "", "%.*s%s", folder_size, path, hunt->link);
        try_path(hunt, realm, "", "%.*s.debug/%s", folder_size, path, hunt->link);
        try_path(hunt, realm, SYSTEM_FOLDER, "%.*s%s", folder_size, path, hunt->link);
    }
}

static void try_folder(struct hunt *hunt, const char *folder, const char *path)
{
    try_build_id(hunt, REALM_GIVEN, folder);
    if (*hunt->link)
        try_path(hunt, REALM_GIVEN, folder, "/%s", text_base_name(hunt->link));
    const char *const names[] = { text_base_name(path), path + (*path == '/') };
    for (size_t i = 0; hunt->is_for_program && i < array_count(names); i++) {
        try_path(hunt, REALM_GIVEN, folder, "/%s.debug", names[i]);
        try_path(hunt, REALM_GIVEN, folder, "/%s", names[i]);
    }
}

static void try_everywhere(struct hunt *hunt, const char *path)
{
    for (size_t i = 0; i < hunt->places.search->folders.count; i++)
        try_folder(hunt, hunt->places.search->folders.items[i], path);
    try_root(hunt, REALM_TARGET, path);
    if (root_is_foreign(hunt->places.root))
        try_root(hunt, REALM_HOST, path);
    const char *problem = NULL;
    if (!hunt->done)
        consider(hunt, REALM_GIVEN,
                 debuginfod_fetch(&hunt->places.search->debuginfod, hunt->build_id, &problem),
                 "from debuginfod");
    if (hunt->found)
        free(take(hunt->problem));
    if (problem && !hunt->problem)
        hunt->problem = text_copy(problem);
}

static void find_supplement(struct debug_files *out, struct elf_file *debug, const char *path,
                            struct hunt hunt)
{
    struct cursor in = cursor_over(elf_file_section(debug, ".gnu_debugaltlink").data);
    hunt.link = cursor_text(&in);
    hunt.build_id = cursor_bytes(&in, cursor_left(&in));
    if (!hunt.build_id.size || hunt.build_id.size > 64)
        return;
    try_everywhere(&hunt, path);
    out->supplement = hunt.found;
    if (!hunt.found && !out->problem)
        out->problem = text_format("its debug information needs %s, which is missing", hunt.link);
    free(hunt.found_path);
    free(hunt.problem);
}

static struct elf_file *unpack_mini(struct bytes packed)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MINI_MAX_SIZE, 0);
    stream.next_in = packed.data;
    stream.avail_in = packed.size;
    scoped(buffer_free) struct buffer image = { 0 };
    while (status == LZMA_OK && image.count < MINI_MAX_SIZE) {
        vector_reserve(&image, image.count + 4 * 1024);
        stream.next_out = image.items + image.count;
        stream.avail_out = image.capacity - image.count;
        status = lzma_code(&stream, LZMA_FINISH);
        image.count = stream.total_out;
    }
    lzma_end(&stream);
    struct elf_file *mini = NULL;
    if (status == LZMA_STREAM_END)
        error_free(elf_file_from_bytes(buffer_bytes(&image), &mini));
    return mini;
}

void debug_files_find(struct debug_files *out, struct elf_file *file, const char *path,
                      const struct root *root, struct symbol_search *search)
{
    const struct hunt blank = { .places = { search, root, file->lazy } };
    struct hunt hunt = blank;
    if (!elf_file_has_section(file, ".debug_info")) {
        struct cursor in = cursor_over(elf_file_section(file, ".gnu_debuglink").data);
        hunt.program = file;
        hunt.is_for_program = true;
        hunt.build_id = file->build_id;
        hunt.link = text_base_name(cursor_text(&in));
        cursor_skip(&in, cursor_left(&in) - sizeof(u32));
        hunt.link_crc = cursor_u32(&in);
        try_everywhere(&hunt, path);
    }
    *out = (struct debug_files){ .separate = hunt.found,
                                 .problem = hunt.problem,
                                 .places = hunt.places,
                                 .path = text_copy(path),
                                 .separate_path = hunt.found_path };
    // Stripping leaves the link to a supplement, but nothing that needs one.
    if (elf_file_has_section(hunt.found ?: file, ".debug_info"))
        find_supplement(out, hunt.found ?: file, hunt.found_path ?: path, blank);

    struct bytes packed = elf_file_section(file, ".gnu_debugdata").data;
    if (out->separate || !packed.size)
        return;
    out->mini = unpack_mini(packed);
    if (!out->mini && !out->problem)
        out->problem = text_copy("its MiniDebugInfo is corrupt");
}

// Whatever they are called. That the others there are of other builds is no problem.
static void try_all_given(struct hunt *hunt)
{
    char *problem = take(hunt->problem);
    for (size_t i = 0; i < hunt->places.search->folders.count; i++) {
        const char *folder = hunt->places.search->folders.items[i];
        DIR *entries = opendir(folder);
        for (struct dirent *entry; entries && (entry = readdir(entries));)
            try_path(hunt, REALM_GIVEN, folder, "/%s", entry->d_name);
        if (entries)
            closedir(entries);
    }
    free(hunt->problem);
    hunt->problem = problem;
}

struct elf_file *debug_files_find_build(struct debug_places places, const char *path,
                                        struct bytes build_id, enum build_part part, char **problem)
{
    struct hunt hunt = { .places = places,
                         .is_for_program = true,
                         .wants_code = part == BUILD_CODE,
                         .build_id = build_id,
                         .link = "" };
    try_path(&hunt, REALM_TARGET, "", "%s", path);
    try_all_given(&hunt);
    try_everywhere(&hunt, path);
    free(hunt.found_path);
    free(*problem);
    *problem = hunt.problem;
    return hunt.found;
}

// In the target's root, and then in ours.
static void try_roots(struct hunt *hunt, const char *path)
{
    try_path(hunt, REALM_TARGET, "", "%s", path);
    if (root_is_foreign(hunt->places.root))
        try_path(hunt, REALM_HOST, "", "%s", path);
}

// `name` is a relative path.
static void try_given_folders(struct hunt *hunt, const char *name)
{
    for (size_t i = 0; i < hunt->places.search->folders.count; i++)
        try_path(hunt, REALM_GIVEN, hunt->places.search->folders.items[i], "/%s", name);
}

static struct elf_file *keep_split(struct debug_files *files, struct hunt *hunt)
{
    if (hunt->found)
        vector_push(&files->split, hunt->found);
    free(hunt->found_path);
    free(hunt->problem);
    return hunt->found;
}

struct elf_file *debug_files_find_package(struct debug_files *files, struct debug_wish wish)
{
    struct hunt hunt = { .places = files->places, .wish = wish };
    scoped(memory_free) char *beside = text_format("%s.dwp", files->path);
    scoped(memory_free) char *installed = text_format(SYSTEM_FOLDER "%s", beside);
    try_given_folders(&hunt, text_base_name(beside));
    try_given_folders(&hunt, beside + (*beside == '/'));
    try_roots(&hunt, beside);
    try_roots(&hunt, installed);
    if (files->separate_path)
        try_path(&hunt, REALM_TARGET, "", "%s.dwp", files->separate_path);
    return keep_split(files, &hunt);
}

// A path that is relative to the compiler's folder, of which nothing is known, is taken to start at
// the program's.
struct elf_file *debug_files_find_dwo(struct debug_files *files, const char *folder,
                                      const char *name, struct debug_wish wish)
{
    struct hunt hunt = { .places = files->places, .wish = wish };
    int home_size = (int)(text_base_name(files->path) - files->path);
    scoped(memory_free) char *compiled =
        *name == '/'
            ? text_copy(name)
            : text_format("%.*s%s/%s", *folder == '/' ? 0 : home_size, files->path, folder, name);
    try_given_folders(&hunt, name + (*name == '/'));
    try_given_folders(&hunt, text_base_name(name));
    try_roots(&hunt, compiled);
    try_path(&hunt, REALM_TARGET, "", "%.*s%s", home_size, files->path, name);
    try_path(&hunt, REALM_TARGET, "", "%.*s%s", home_size, files->path, text_base_name(name));
    if (!hunt.found && !files->problem) {
        scoped(memory_free) char *absent =
            text_format("%s is missing or may not be read", compiled);
        files->problem = text_format(
            "some functions have no lines and no inlined functions: %s, and no .dwp has its unit",
            hunt.problem ?: absent);
    }
    return keep_split(files, &hunt);
}

static bool has_losses(const struct elf_file *file)
{
    return file && file->lazy && lazy_image_has_lost_data(file->lazy);
}

bool debug_files_have_losses(const struct debug_files *files, const struct elf_file *file)
{
    for (size_t i = 0; i < files->split.count; i++) {
        if (has_losses(files->split.items[i]))
            return true;
    }
    return has_losses(files->separate ?: file) || has_losses(files->supplement);
}

void debug_files_free(struct debug_files *files)
{
    elf_file_close(files->separate);
    elf_file_close(files->supplement);
    elf_file_close(files->mini);
    for (size_t i = 0; i < files->split.count; i++)
        elf_file_close(files->split.items[i]);
    vector_free(&files->split);
    free(files->problem);
    free(files->path);
    free(files->separate_path);
}
