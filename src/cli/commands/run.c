/* ferrule run. */
#include <limits.h>

#include "cli/classes.h"
#include "cli/commands/commands.h"
#include "cli/outputs.h"
#include "cli/vision/picture_job.h"

struct destination {
    const struct session *session;
    const struct arguments *arguments;
    size_t files_written;
};

static int write_file(struct destination *destination, size_t index, int64_t item,
                      frl_tensor tensor)
{
    char path[PATH_MAX];

    TRY(output_path(destination->session, destination->arguments, index, item, path));
    TRY_FRL(frl_tensor_save_npy(tensor, path));
    print_output_file(session_output(destination->session, index).name, path,
                      destination->files_written++ == 0, destination->arguments->json);
    return 0;
}

/* A sequence's items go to <name>%[0].npy and so on; an absent output has no file. */
static int write_output(struct destination *destination, size_t index)
{
    frl_tensor tensor = destination->session->outputs[index];
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    TRY_FRL(frl_tensor_get_info(tensor, &info));
    if (info.kind == FRL_KIND_DENSE || info.kind == FRL_KIND_STRING)
        return write_file(destination, index, -1, tensor);
    if (info.key_dtype)
        return fail("the output \"%s\" holds maps, which no .npy file can. Leave out -o, or export "
                    "the model with zipmap=False",
                    session_output(destination->session, index).name);
    for (size_t i = 0; i < info.count; i++) {
        SCOPED_TENSOR item = {0};

        TRY_FRL(frl_tensor_get_item(tensor, i, &item));
        TRY(write_file(destination, index, (int64_t)i, item));
    }
    return 0;
}

static int report_outputs(const struct session *session, const struct arguments *arguments)
{
    struct destination destination = {session, arguments, 0};

    if (arguments->output)
        TRY(make_folders(arguments->output));
    fputs(arguments->json ? "\"outputs\":[" : "", stdout);
    for (size_t i = 0; i < session->info.output_count; i++) {
        fputs(arguments->json && !arguments->output && i ? "," : "", stdout);
        TRY(arguments->output ? write_output(&destination, i)
                              : print_summary(session_output(session, i).name, session->outputs[i],
                                              arguments->json));
    }
    fputs(arguments->json ? "]" : "", stdout);
    return 0;
}

int command_run(const struct arguments *arguments)
{
    __attribute__((cleanup(classes_close))) struct classes classes = {0};
    SESSION(session);

    if (wants_picture_job(arguments, true))
        return run_picture_job(arguments, true);
    TRY(classes_open(arguments, &classes));
    TRY(session_open(arguments, &session));
    TRY(session_fill_inputs(&session, arguments, false));
    TRY(session_run(&session, NULL));
    if (classes.wanted)
        TRY(classes_rank(&classes, session.outputs[0]));
    fputs(arguments->json ? "{" : "", stdout);
    if (classes.wanted && arguments->json)
        classes_write_json(stdout, &classes);
    else
        classes_print(&classes);
    if (!classes.wanted || arguments->output) {
        fputs(arguments->json && classes.wanted ? "," : "", stdout);
        TRY(report_outputs(&session, arguments));
    }
    fputs(arguments->json ? "}\n" : "", stdout);
    return 0;
}
