/* Files are looked at through their symbolic links, so a link that is swapped is a change, as is a
 * rename. Hidden names are passed over: Kubernetes and downloaders keep their workings there. */
#include "serve/models/scan.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    MOST_VERSION_DIGITS = 18,
    FOLDER_DEPTH = 2
};

static void close_folder(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

#define SCOPED_FOLDER __attribute__((cleanup(close_folder))) DIR *

/* A model must not seem to be gone, or to have lost a version, because its folder was not read. */
static DIR *open_folder(struct scan *scan, const char *path)
{
    DIR *folder = opendir(path);

    if (!folder && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        scan->shortage = errno;
    return folder;
}

struct file {
    uint64_t print;
    const char *path;
    struct file *next;
};

struct entry {
    const char *name;
    char path[PATH_MAX];
    struct stat status;
};

static bool next_entry(DIR *folder, const char *path, struct entry *out)
{
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        out->name = entry->d_name;
        if (*out->name != '.' &&
            snprintf(out->path, PATH_MAX, "%s/%s", path, out->name) < PATH_MAX &&
            stat(out->path, &out->status) == 0)
            return true;
    }
    return false;
}

static uint64_t status_print(const char *path, const struct stat *s)
{
    const int64_t facts[] = {(int64_t)hash_bytes(path, strlen(path)),
                             (int64_t)s->st_dev,
                             (int64_t)s->st_ino,
                             s->st_size,
                             s->st_mtim.tv_sec,
                             s->st_mtim.tv_nsec,
                             s->st_ctim.tv_sec,
                             s->st_ctim.tv_nsec};

    return hash_bytes(facts, sizeof facts);
}

uint64_t scan_file_print(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 ? status_print(path, &status) : 0;
}

static uint64_t folder_print(struct scan *scan, const char *path, int depth)
{
    SCOPED_FOLDER folder = open_folder(scan, path);
    uint64_t print = 0;

    for (struct entry entry; next_entry(folder, path, &entry);) {
        if (!S_ISDIR(entry.status.st_mode))
            print += status_print(entry.path, &entry.status);
        else if (depth > 1)
            print += folder_print(scan, entry.path, depth - 1);
    }
    return print;
}

uint64_t scan_data_print(frl_model model)
{
    char path[PATH_MAX];
    frl_model_info info = FRL_SIZED(frl_model_info);
    uint64_t print = 0;

    frl_model_get_info(model, &info);
    for (size_t i = 1;
         i < info.file_count && frl_model_get_file(model, i, path, sizeof path) == FRL_OK; i++)
        print += scan_file_print(path);
    return print;
}

static const char *last_name(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static int stem_length(const char *path)
{
    const char *dot = strrchr(last_name(path), '.');

    return (int)(dot && dot != last_name(path) ? (size_t)(dot - path) : strlen(path));
}

/* It is looked up among the prints of `listed`, or if that is NULL on the disk. */
static uint64_t sibling_print(const struct scan *listed, const char *path, const char *suffix)
{
    char sibling[PATH_MAX];

    snprintf(sibling, sizeof sibling, "%.*s%s", stem_length(path), path, suffix);
    if (!listed)
        return scan_file_print(sibling);
    const struct file *file = map_get(&listed->files, sibling, strlen(sibling));

    return file ? file->print : 0;
}

static bool is_model_file(const char *path)
{
    const char *suffix = path + stem_length(path);

    if (strcasecmp(suffix, ".json") == 0)
        return sibling_print(NULL, path, ".pdiparams") && !sibling_print(NULL, path, ".pdmodel");
    return strcasecmp(suffix, ".onnx") == 0 || strcasecmp(suffix, ".pdmodel") == 0 ||
           strcmp(last_name(path), "__model__") == 0;
}

static frl_status add(struct scan *scan, const char *name, size_t name_length, const char *path,
                      struct candidate candidate)
{
    FRL_TRY(region_string(&scan->region, name, name_length, &candidate.name));
    FRL_TRY(region_string(&scan->region, path, strlen(path), &candidate.path));
    return LIST_PUSH(&scan->region, scan->candidates, candidate);
}

/* A file among others, which is known to have only the usual companions. */
static frl_status add_loose(struct scan *scan, const char *path, uint64_t print,
                            uint64_t surroundings)
{
    static const char *const companions[] = {".onnx.data", ".onnx_data", ".data", ".pdiparams"};
    const char *name = last_name(path);
    struct candidate candidate = {.number = -1, print, surroundings};
    char settings[PATH_MAX];

    candidate.settings_print = sibling_print(scan->is_lone ? NULL : scan, path, ".pbtxt");
    snprintf(settings, sizeof settings, "%.*s.pbtxt", stem_length(path), path);
    if (candidate.settings_print)
        FRL_TRY(region_string(&scan->region, settings, strlen(settings), &candidate.settings_path));
    for (size_t i = 0; i < COUNT_OF(companions); i++)
        candidate.print += sibling_print(scan->is_lone ? NULL : scan, path, companions[i]);
    return add(scan, name, (size_t)stem_length(name), path, candidate);
}

/* A folder that is one version's. Of several model files, model.* wins, and then the first by name.
 * In Triton's repositories, model.onnx is a folder where the weights lie apart. */
static frl_status add_folder(struct scan *scan, const char *name, const char *path,
                             struct candidate candidate)
{
    SCOPED_FOLDER folder = open_folder(scan, path);
    char best[PATH_MAX] = "";
    bool is_usual = false;

    for (struct entry entry; next_entry(folder, path, &entry);) {
        const bool usual = strncmp(entry.name, "model.", strlen("model.")) == 0;

        if ((S_ISREG(entry.status.st_mode) || (usual && S_ISDIR(entry.status.st_mode))) &&
            is_model_file(entry.path) &&
            (!*best || usual > is_usual || (usual == is_usual && strcmp(entry.path, best) < 0))) {
            memcpy(best, entry.path, sizeof best);
            is_usual = usual;
        }
    }
    if (!*best && !candidate.settings_path)
        return FRL_OK;
    candidate.print = folder_print(scan, path, FOLDER_DEPTH);
    FRL_TRY(region_string(&scan->region, path, strlen(path), &candidate.folder));
    return add(scan, name, strlen(name), *best ? best : path, candidate);
}

static frl_status find_settings(struct scan *scan, const char *path, struct candidate *out)
{
    static const char *const subfolders[] = {"warmup", "initial_state"};
    char inner[PATH_MAX];
    struct stat status;

    if (snprintf(inner, sizeof inner, "%s/config.pbtxt", path) >= PATH_MAX ||
        stat(inner, &status) != 0 || !S_ISREG(status.st_mode))
        return FRL_OK;
    FRL_TRY(region_string(&scan->region, inner, strlen(inner), &out->settings_path));
    out->settings_print = folder_print(scan, path, 1);
    for (size_t i = 0; i < COUNT_OF(subfolders); i++) {
        if (snprintf(inner, sizeof inner, "%s/%s", path, subfolders[i]) < PATH_MAX)
            out->settings_print += folder_print(scan, inner, FOLDER_DEPTH);
    }
    return FRL_OK;
}

static frl_status add_versions(struct scan *scan, const char *name, const char *path)
{
    const size_t before = scan->candidates.count;
    struct candidate candidate = {0};

    FRL_TRY(find_settings(scan, path, &candidate));
    SCOPED_FOLDER folder = open_folder(scan, path);

    for (struct entry entry; next_entry(folder, path, &entry);) {
        const size_t digits = strspn(entry.name, "0123456789");

        candidate.number = strtoll(entry.name, NULL, 10);
        if (S_ISDIR(entry.status.st_mode) && !entry.name[digits] && digits <= MOST_VERSION_DIGITS)
            FRL_TRY(add_folder(scan, name, entry.path, candidate));
    }
    candidate.number = -1;
    return scan->candidates.count > before ? FRL_OK : add_folder(scan, name, path, candidate);
}

static int in_order(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    const int by_name = strcmp(a->name, b->name);

    if (by_name || a->number == b->number)
        return by_name ? by_name : strcmp(a->path, b->path);
    return a->number < b->number ? 1 : -1;
}

/* Each file is looked at once, as there may be thousands. */
static frl_status add_all(struct scan *scan, DIR *folder, const char *path)
{
    struct file *models = NULL, *file = NULL;
    uint64_t surroundings = 0;

    for (struct entry entry; next_entry(folder, path, &entry);) {
        if (S_ISDIR(entry.status.st_mode)) {
            FRL_TRY(add_versions(scan, entry.name, entry.path));
            continue;
        }
        FRL_TRY(REGION_NEW(&scan->region, file, 1));
        *file = (struct file){status_print(entry.path, &entry.status), .next = models};
        FRL_TRY(region_string(&scan->region, entry.path, strlen(entry.path), &file->path));
        FRL_TRY(map_put(&scan->region, &scan->files, file->path, strlen(file->path), file));
        surroundings += file->print;
        if (S_ISREG(entry.status.st_mode) && is_model_file(entry.path))
            models = file;
    }
    for (; models; models = models->next)
        FRL_TRY(add_loose(scan, models->path, models->print, surroundings));
    if (scan->candidates.count > 0)
        qsort(scan->candidates.items, scan->candidates.count, sizeof(struct candidate), in_order);
    return FRL_OK;
}

frl_status scan_path(const char *path, struct scan *out)
{
    SCOPED_FOLDER folder = opendir(path);
    char parent[PATH_MAX];

    if (!folder && errno != ENOTDIR)
        return error_from_errno(errno, "cannot read %s", path);
    out->is_lone = !folder;
    snprintf(parent, sizeof parent, "%.*s.", (int)(last_name(path) - path), path);
    FRL_TRY(out->is_lone ? add_loose(out, path, scan_file_print(path), folder_print(out, parent, 1))
                         : add_all(out, folder, path));
    return out->shortage ? error_from_errno(out->shortage, "cannot read all of %s", path) : FRL_OK;
}
