/* Finding the pictures that -i names: files, folders and lists. */
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/outputs.h"
#include "cli/pictures.h"
#include "cli/vision/picture_job.h"
#include "cli/vision/vision.h"

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_list(const char *path)
{
    return strcmp(path, "-") == 0 || has_suffix(path, "txt lst list");
}

/* Before the model has told its names: what follows the first '=', unless all of it exists. */
static const char *likely_path(const char *argument)
{
    const char *equals = strchr(argument, '=');

    return equals && access(argument, F_OK) != 0 ? equals + 1 : argument;
}

bool wants_picture_job(const struct arguments *arguments, bool takes_one_picture)
{
    size_t pictures = 0, unnamed = 0;

    if (arguments->detection.is_wanted || arguments->video.results)
        return true;
    for (size_t i = 0; i < arguments->inputs.count; i++) {
        const char *path = likely_path(arguments->inputs.items[i]);
        const bool is_unnamed = path == arguments->inputs.items[i];

        if (is_npy_file(path))
            continue;
        if (is_folder(path) || (is_list(path) && (is_unnamed || is_regular_file(path))))
            return true;
        pictures +=
            looks_like_picture(path) || (!takes_one_picture && has_picture_options(arguments));
        unnamed += is_unnamed;
    }
    return pictures > 0 && (!takes_one_picture || unnamed > 1);
}

struct identity {
    uint64_t device, inode;
};

static bool identify(const char *path, struct identity *out)
{
    struct stat status;

    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *out = (struct identity){status.st_dev, status.st_ino};
    return true;
}

static frl_status note_source(struct picture_files *files, const char *path)
{
    struct identity *identity = NULL;

    FRL_TRY(REGION_NEW(&files->region, identity, 1));
    return identify(path, identity)
               ? map_put(&files->region, &files->sources, identity, sizeof *identity, identity)
               : FRL_OK;
}

bool picture_files_include(const struct picture_files *files, const char *path)
{
    struct identity identity = {0};

    return identify(path, &identity) && map_get(&files->sources, &identity, sizeof identity);
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* A name that is taken gets the picture's number in front. One of a kind that may have no encoder
 * becomes a JPEG. */
static frl_status add(struct picture_files *files, const char *path, const char *name)
{
    const char *ending = has_suffix(name, "jpg jpeg png bmp tif tiff") ? "" : ".jpg";
    const char *own = last_part(name);
    struct picture_file file;
    char unique[PATH_MAX];

    snprintf(unique, sizeof unique, "%s%s", name, ending);
    for (size_t number = files->list.count + 1; map_get(&files->names, unique, strlen(unique));
         number++)
        snprintf(unique, sizeof unique, "%.*s%zu-%s%s", (int)min64(own - name, PATH_MAX / 2), name,
                 number, own, ending);
    FRL_TRY(region_string(&files->region, path, strlen(path), &file.path));
    FRL_TRY(region_string(&files->region, unique, strlen(unique), &file.name));
    FRL_TRY(map_put(&files->region, &files->names, file.name, strlen(file.name), files));
    FRL_TRY(note_source(files, path));
    return LIST_PUSH(&files->region, files->list, file);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

/* The pictures in `output` are an earlier run's. */
static bool is_left_out(const FTSENT *entry, const struct stat *output)
{
    return entry->fts_level > 0 &&
           (entry->fts_name[0] == '.' ||
            (entry->fts_info == FTS_D && entry->fts_statp->st_dev == output->st_dev &&
             entry->fts_statp->st_ino == output->st_ino));
}

static int add_folder(struct picture_files *files, const char *folder, const char *output_path)
{
    char *const roots[] = {(char *)folder, NULL};
    __attribute__((cleanup(close_walk))) FTS *walk =
        fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    struct stat output = {0};

    if (!walk)
        return fail("cannot read the folder %s: %s", folder, strerror(errno));
    if (output_path)
        stat(output_path, &output);
    for (FTSENT *entry = NULL; (entry = fts_read(walk));) {
        const int kind = entry->fts_info;
        const char *name = entry->fts_path + min64((int64_t)strlen(folder), entry->fts_pathlen);

        if (is_left_out(entry, &output)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (kind == FTS_DNR || kind == FTS_ERR) {
            notice("cannot read the folder %s: %s", entry->fts_path, strerror(entry->fts_errno));
            files->unreadable_folders++;
        } else if ((kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS) &&
                   looks_like_picture(entry->fts_path)) {
            TRY_FRL(add(files, entry->fts_path, name + strspn(name, "/")));
        } else {
            files->passed_over += kind != FTS_D && kind != FTS_DP && kind != FTS_DC;
        }
    }
    return 0;
}

static int add_path(struct picture_files *files, const char *path, const char *output)
{
    if (is_folder(path))
        return add_folder(files, path, output);
    TRY_FRL(add(files, path, last_part(path)));
    return 0;
}

/* A line is tried as it is, and then beside its list; and so again as Windows writes it, in quotes
 * or with backslashes. If none of those exists, the reader reports the line. */
static void resolve(const char *list, const char *line, char path[PATH_MAX])
{
    const size_t length = strlen(line);
    const bool is_quoted = length > 2 && line[0] == '"' && line[length - 1] == '"';
    char plain[PATH_MAX];

    snprintf(plain, sizeof plain, "%.*s", (int)length - 2 * is_quoted, line + is_quoted);
    for (char *at = plain; (at = strchr(at, '\\'));)
        *at = '/';
    for (int attempt = 0; attempt < 4; attempt++) {
        const char *own = attempt < 2 ? line : plain;
        const int folder = attempt % 2 && *own != '/' ? (int)(last_part(list) - list) : 0;

        if (snprintf(path, PATH_MAX, "%.*s%s", folder, list, own) < PATH_MAX &&
            access(path, F_OK) == 0)
            return;
    }
    snprintf(path, PATH_MAX, "%s", line);
}

static int add_list(struct picture_files *files, const char *list, const char *output)
{
    const char *source = strcmp(list, "-") == 0 ? "/dev/stdin" : list;
    struct lines lines;

    TRY_FRL(text_file_read_lines(source, &files->region, &lines));
    TRY_FRL(note_source(files, source));
    for (size_t i = 0; i < lines.count; i++) {
        char path[PATH_MAX];

        if (!*lines.items[i])
            continue;
        resolve(list, lines.items[i], path);
        TRY(add_path(files, path, output));
    }
    return 0;
}

int picture_files_find(const struct arguments *arguments, const struct session *session,
                       struct picture_files *files)
{
    const char *font = arguments->video.font;
    const char *const others[] = {arguments->model, arguments->labels, font};

    if (font && (!is_regular_file(font) || access(font, R_OK) != 0))
        return fail("--font %s is not a readable file", font);
    if (arguments->inputs.count == 0)
        return misuse("give the pictures with -i: a file, a folder, or a list in a .txt file");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        TRY_FRL(note_source(files, others[i]));
    for (size_t i = 0; i < arguments->inputs.count; i++) {
        const char *argument = arguments->inputs.items[i], *path = argument;
        size_t input = 0;

        if (likely_path(argument) != argument && !strstr(argument, "://"))
            TRY(split_input_argument(session, argument, &input, &path));
        const bool is_many = is_folder(path) || is_list(path);

        TRY((is_list(path) && !is_folder(path) ? add_list : add_path)(files, path,
                                                                      arguments->output));
        files->is_one_file = arguments->inputs.count == 1 && !is_many;
    }
    if (files->passed_over > 0)
        notice("files that are no pictures are passed over: %zu", files->passed_over);
    return files->list.count > 0 ? 0 : fail("%s has no pictures", arguments->inputs.items[0]);
}
