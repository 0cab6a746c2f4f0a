#include "target/proc/mapping_list.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "target/proc/procfs.h"

// Segments that are aligned for huge pages lie that far apart.
enum { NEIGHBOURS_MAX = 8, SEGMENT_GAP_MAX = 4 << 20 };

// "start-end perms offset major:minor inode   path"
static bool parse_mapping(char *line, struct mapping_event *out, bool *is_code)
{
    char *at;
    *out = (struct mapping_event){ .start = strtoull(line, &at, 16) };
    if (*at != '-')
        return false;
    out->size = strtoull(at + 1, &at, 16) - out->start;
    if (strnlen(at, 6) < 6)
        return false;
    *is_code = at[3] == 'x';
    out->file_offset = strtoull(at + 5, &at, 16);
    u32 major_number = (u32)strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    u32 minor_number = (u32)strtoul(at + 1, &at, 16);
    out->device = makedev(major_number, minor_number);
    out->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    out->path = *at ? at : "//anon";
    return true;
}

struct mapping_list mapping_list_read(u32 id)
{
    struct mapping_list list = { 0 };
    procfs_read(id, "maps", &list.text);
    char *rest = (char *)list.text.items;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping_event mapping;
        bool is_code;
        if (!parse_mapping(line, &mapping, &is_code))
            continue;
        vector_push(&list.all, mapping);
        vector_push(&list.is_code, is_code);
    }
    return list;
}

void mapping_list_free(struct mapping_list *list)
{
    vector_free(&list->all);
    vector_free(&list->is_code);
    buffer_free(&list->text);
}

static bool is_same_file(const struct mapping_event *a, const struct mapping_event *b)
{
    return a->inode == b->inode && a->device == b->device;
}

// Text is followed by data of the same file. If that has been copied too, the start of the
// executable may be all that is left.
const struct mapping_event *mapping_list_host(const struct mapping_list *list, size_t index)
{
    const struct mapping_event *all = list->all.items, *own = &all[index];
    for (size_t i = index + 1; i < min_u64(list->all.count, index + NEIGHBOURS_MAX); i++) {
        if (!all[i].inode || is_same_file(&all[i], own))
            continue;
        if (all[i].file_offset && all[i].start - own->start <= all[i].file_offset + SEGMENT_GAP_MAX)
            return &all[i];
        if (!list->is_code.items[i])
            break;
    }
    bool follows_start = index && all[0].inode && !is_same_file(&all[0], own) &&
                         own->start - (all[0].start + all[0].size) < SEGMENT_GAP_MAX;
    return follows_start ? &all[0] : NULL;
}
