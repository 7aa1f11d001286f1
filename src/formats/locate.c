/* From the path that a user gives to the file that holds the graph. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/formats.h"

static bool has_suffix(const char *name, const char *suffix)
{
    return strlen(name) > strlen(suffix) &&
           strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

static bool try_path(char *out, const char *start, size_t length, const char *end)
{
    struct stat status;

    return snprintf(out, PATH_MAX, "%.*s%s", (int)length, start, end) < PATH_MAX &&
           stat(out, &status) == 0 && S_ISREG(status.st_mode);
}

/* As in Paddle 3, which leaves an older export's .pdmodel beside the new weights. */
static bool try_prefix(char *out, const char *prefix, size_t length)
{
    return try_path(out, prefix, length, ".json") || try_path(out, prefix, length, ".pdmodel");
}

/* A Paddle model is known by its weights, since JSON files are of many kinds. */
static bool names_a_model(const char *folder, const char *name, char *out)
{
    char path[PATH_MAX];

    if (*name == '.' || snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX)
        return false;
    if (has_suffix(name, ".pdiparams"))
        return try_prefix(out, path, strlen(path) - strlen(".pdiparams"));
    return (has_suffix(name, ".onnx") || strcmp(name, "__model__") == 0 ||
            strcmp(name, "model") == 0) &&
           try_path(out, path, strlen(path), "");
}

static frl_status search_folder(DIR *folder, const char *path, char *out)
{
    char found[PATH_MAX], names[512] = "";
    int count = 0;

    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        if (!names_a_model(path, entry->d_name, found))
            continue;
        text_append(names, sizeof names, "%s%s", count++ ? ", " : "", strrchr(found, '/') + 1);
        memcpy(out, found, PATH_MAX);
    }
    closedir(folder);
    FRL_CHECK(count > 0, FRL_IO_ERROR,
              "%s is a folder, with no .onnx file and no Paddle model in it", path);
    FRL_CHECK(count == 1, FRL_INVALID_ARGUMENT, "%s is a folder with %d models. Name one of %s",
              path, count, names);
    return FRL_OK;
}

frl_status format_open(const char *path, struct source **out)
{
    DIR *folder = opendir(path);
    char graph[PATH_MAX];

    if (folder) {
        FRL_TRY(search_folder(folder, path, graph));
        return source_open(graph, out);
    }
    const bool is_weights = has_suffix(path, ".pdiparams");
    const bool is_prefix =
        (is_weights || access(path, F_OK) != 0) &&
        try_prefix(graph, path, strlen(path) - (is_weights ? strlen(".pdiparams") : 0));

    return source_open(is_prefix ? graph : path, out);
}
