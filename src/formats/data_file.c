/* Finding files of data, without letting a model read outside its folder. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/formats.h"

struct paths {
    char wanted[PATH_MAX];
    char real[PATH_MAX];
    char folder[PATH_MAX];
};

static bool climbs(const char *location)
{
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");

        if (length == 2 && strncmp(part, "..", 2) == 0)
            return true;
        part += length;
    }
    return *location == '/';
}

static bool is_inside(const char *path, const char *folder, size_t length)
{
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || strcmp(folder, "/") == 0);
}

/* The length of the path of the Hugging Face cache that holds this blob, or 0. A blob is
 * CACHE/REPOSITORY/blobs/HASH, or CACHE/blobs/XX/HASH in the store that all repositories share. */
static size_t cache_of_blob(struct paths *paths)
{
    const char *start = paths->real, *end = start + strlen(start);

    for (int level = 0; end && level < 3; level++)
        end = memrchr(start, '/', (size_t)(end - start));
    if (!end || !strstr(end, "/blobs/"))
        return 0;
    snprintf(paths->wanted, PATH_MAX, "%.*s/blobs/.huggingface-shared-blobs", (int)(end - start),
             start);
    return access(paths->wanted, F_OK) == 0 ? (size_t)(end - start) : 0;
}

/* A link may also lead to where the model file itself really is, or to a blob of its cache. */
static bool is_allowed(const struct model_file *file, struct paths *paths)
{
    const size_t cache = cache_of_blob(paths);
    char *folder = paths->folder;

    if (realpath(file->folder, folder) && (is_inside(paths->real, folder, strlen(folder)) ||
                                           (cache && is_inside(folder, paths->real, cache))))
        return true;
    return file->source->is_file && realpath(file->source->name, folder) &&
           (is_inside(paths->real, folder, (size_t)(strrchr(folder, '/') - folder)) ||
            (cache && is_inside(folder, paths->real, cache)));
}

frl_status format_open_data(const struct model_file *file, const char *location,
                            struct source **out)
{
    FRL_BUFFER(struct paths) *paths = NULL;

    FRL_CHECK(*location, FRL_BAD_MODEL, "it is external, but names no file");
    FRL_CHECK(file->folder, FRL_INVALID_ARGUMENT,
              "its data is in the file \"%s\". Load the model by its path, or set data_folder",
              location);
    FRL_CHECK(!climbs(location), FRL_BAD_MODEL,
              "its data file \"%s\" is outside the model's folder", location);
    FRL_TRY(MEMORY_NEW(paths, 1));
    errno = ENAMETOOLONG;
    if (snprintf(paths->wanted, PATH_MAX, "%s/%s", file->folder, location) >= PATH_MAX ||
        !realpath(paths->wanted, paths->real))
        return error_from_errno(
            errno, "cannot open its data file %s, which belongs beside the model", paths->wanted);
    FRL_CHECK(is_allowed(file, paths), FRL_BAD_MODEL,
              "its data file \"%s\" is a link that leads outside the model's folder", location);
    return source_open(paths->real, out);
}
