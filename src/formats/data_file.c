/* Finding files of data, without letting a model read outside its folder. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* A Hugging Face cache links the model and its data into one folder of blobs. So a link may also
 * lead to where the model file itself really is. */
static bool is_allowed(const struct model_file *file, struct paths *paths)
{
    if (realpath(file->folder, paths->folder) &&
        is_inside(paths->real, paths->folder, strlen(paths->folder)))
        return true;
    if (file->source->descriptor < 0 || !realpath(file->source->name, paths->folder))
        return false;
    return is_inside(paths->real, paths->folder,
                     (size_t)(strrchr(paths->folder, '/') - paths->folder));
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
