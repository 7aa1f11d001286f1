/* ferrule run: writing the outputs to files. */
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"

struct destination {
    const struct session *session;
    const struct arguments *arguments;
    size_t files_written;
};

static int make_folders(const char *folder)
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

static int check_not_an_input(const struct destination *destination, const char *path)
{
    struct stat target;
    struct stat input;

    for (size_t i = 0; i < destination->arguments->inputs.count && stat(path, &target) == 0; i++) {
        const char *file = NULL;
        size_t index = 0;

        TRY(split_input_argument(destination->session, destination->arguments->inputs.items[i],
                                 &index, &file));
        if (stat(file, &input) == 0 && input.st_dev == target.st_dev &&
            input.st_ino == target.st_ino)
            return fail("%s is an input, and would be overwritten. Choose another folder with -o",
                        path);
    }
    return 0;
}

static int write_file(struct destination *destination, const char *name, frl_tensor tensor,
                      const char *stem)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof path, "%s/%s.npy", destination->arguments->output_folder, stem) >=
        (int)sizeof path)
        return fail("the path of the output \"%s\" is too long", name);
    TRY(check_not_an_input(destination, path));
    TRY_FRL(frl_tensor_save_npy(tensor, path));
    if (destination->arguments->json) {
        print_json_field(destination->files_written ? ",{\"name\":" : "{\"name\":", name);
        print_json_field(",\"file\":", path);
        putchar('}');
    } else {
        print_name(path, 0);
        putchar('\n');
    }
    destination->files_written++;
    return 0;
}

/* A sequence's items go to <name>%[0].npy and so on; an absent output has no file. */
static int write_output(struct destination *destination, size_t index)
{
    const char *name = session_output(destination->session, index).name;
    frl_tensor tensor = destination->session->outputs[index];
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    char stem[NAME_MAX];

    TRY_FRL(frl_tensor_get_info(tensor, &info));
    file_stem(name, index, stem, sizeof stem);
    if (info.kind == FRL_KIND_DENSE || info.kind == FRL_KIND_STRING)
        return write_file(destination, name, tensor, stem);
    for (size_t i = 0, length = strlen(stem); i < info.count; i++) {
        frl_tensor item = {0};

        snprintf(stem + length, sizeof stem - length, "%%[%zu]", i);
        TRY_FRL(frl_tensor_get_item(tensor, i, &item));
        int status = write_file(destination, name, item, stem);
        frl_tensor_release(item);
        TRY(status);
    }
    return 0;
}

int command_run(const struct arguments *arguments)
{
    SESSION(session);
    struct destination destination = {&session, arguments, 0};

    TRY(session_open(arguments, false, &session));
    TRY(session_fill_inputs(&session, arguments, false));
    TRY(session_run(&session, NULL));
    if (arguments->output_folder)
        TRY(make_folders(arguments->output_folder));
    fputs(arguments->json ? "{\"outputs\":[" : "", stdout);
    for (size_t i = 0; i < session.info.output_count; i++) {
        fputs(arguments->json && !arguments->output_folder && i ? "," : "", stdout);
        TRY(arguments->output_folder ? write_output(&destination, i)
                                     : print_summary(session_output(&session, i).name,
                                                     session.outputs[i], arguments->json));
    }
    fputs(arguments->json ? "]}\n" : "", stdout);
    return 0;
}
