/* The files that a model's outputs go to. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/arrays.h"
#include "cli/outputs.h"

int make_folders(const char *folder)
{
    char path[PATH_MAX];

    for (size_t length = 1; length <= strlen(folder); length++) {
        if (folder[length] != '/' && folder[length] != '\0')
            continue;
        snprintf(path, sizeof path, "%.*s", (int)length, folder);
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return fail("cannot make the folder %s: %s", path, strerror(errno));
    }
    return *folder ? 0 : misuse("-o needs a folder");
}

/* A model's name for an output can be anything. What could steer or hide the file is written as
 * %XX, which keeps different names apart; a name that is too long ends in %~ and its position
 * instead. */
static void file_stem(const char *name, size_t index, char *stem, size_t capacity)
{
    enum {
        LONGEST_STEM = 200
    };
    size_t length = 0;
    const char *next = name;

    for (;
         *next && (length < LONGEST_STEM || ((*next & 0xC0) == 0x80 && length < LONGEST_STEM + 3));
         next++) {
        unsigned char byte = (unsigned char)*next;
        bool unsafe = byte < 0x20 || strchr("/\\%\x7f", byte) || (next == name && byte == '.');

        length +=
            (size_t)snprintf(stem + length, capacity - length, unsafe ? "%%%02X" : "%c", byte);
    }
    if (*next || length == 0)
        snprintf(stem + length, capacity - length, "%%~%zu", index);
}

bool is_regular_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_same_file(const char *a, const char *b)
{
    struct stat x, y;

    return stat(a, &x) == 0 && stat(b, &y) == 0 && S_ISREG(x.st_mode) && x.st_dev == y.st_dev &&
           x.st_ino == y.st_ino;
}

static int check_not_an_input(const struct session *session, const struct arguments *arguments,
                              const char *path)
{
    for (size_t i = 0; i < arguments->inputs.count; i++) {
        const char *file = arguments->inputs.items[i];
        size_t index = 0;

        if (!is_npz_file(file))
            TRY(split_input_argument(session, arguments->inputs.items[i], &index, &file));
        if (is_same_file(file, path))
            return fail("%s is an input, and would be overwritten. Choose another folder with -o",
                        path);
    }
    return 0;
}

int output_path(const struct session *session, const struct arguments *arguments, size_t index,
                int64_t item, char *path)
{
    const char *name = session_output(session, index).name;
    char stem[NAME_MAX], suffix[32] = "";

    file_stem(name, index, stem, sizeof stem);
    if (item >= 0)
        snprintf(suffix, sizeof suffix, "%%[%" PRId64 "]", item);
    if (snprintf(path, PATH_MAX, "%s/%s%s.npy", arguments->output, stem, suffix) >= PATH_MAX)
        return fail("the path of the output \"%s\" is too long", name);
    return check_not_an_input(session, arguments, path);
}

void print_output_file(const char *name, const char *path, bool is_first, bool json)
{
    if (json) {
        print_json_field(is_first ? "{\"name\":" : ",{\"name\":", name);
        print_json_field(",\"file\":", path);
        putchar('}');
    } else {
        print_name(path, 0);
        putchar('\n');
    }
}
