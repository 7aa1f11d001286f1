/* The table of commands, and the entry point. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"

#define ENGINE "device threads precision memory-limit operators json help"
#define PICTURES                                                                                  \
    "preprocess fit input-size shorter-side longer-side side-multiple mean deviation bgr labels " \
    "top "                                                                                        \
    "antialias detect confidence iou form font "
#define FILES "input:pictures output:pictures results:pictures batch-size "

static const struct command commands[] = {
    {.name = "run",
     .usage = "MODEL -i [NAME=]FILE... [--detect] [-o DIR]",
     .summary = "Run a model once, on .npy files or pictures, and print a summary or write "
                "DIR/<output>.npy",
     .options = FILES "value reference " PICTURES ENGINE,
     .operand = "model",
     .run = command_run},
    {.name = "inspect",
     .usage = "MODEL",
     .summary = "List a model's inputs, outputs, operators and size, and anything unsupported",
     .options = "shape " ENGINE,
     .operand = "model",
     .run = command_inspect},
    {.name = "check",
     .usage = "MODEL [-i [NAME=]FILE]... [--expect FILE]",
     .summary = "Find the first step that differs from the reference kernels, and the first NaN or "
                "infinity",
     .options = "input shape expect tolerance " ENGINE,
     .operand = "model",
     .run = command_check},
    {.name = "bench",
     .usage = "MODEL [--shape NAME=1x3x224x224]... [--profile] [--trace FILE]",
     .summary = "Measure a model's latency",
     .options = "shape input runs profile top:profile steps trace reference " ENGINE,
     .operand = "model",
     .run = command_bench},
    {.name = "batch",
     .usage =
         "MODEL -i [NAME=]FILE.npy... -o DIR [--ranks N], or MODEL -i FOLDER|LIST.txt [--detect]",
     .summary = "Run many pictures; or the rows of large inputs, among local ranks or under mpirun",
     .options = FILES "ranks " PICTURES ENGINE,
     .operand = "model",
     .run = command_batch},
    {.name = "video",
     .usage = "INPUT [--model M [--detect] --results F.jsonl] [--size WxH] [--hwaccel H] [--codec "
              "C] [-o "
              "FILE]",
     .summary = "Decode a file or a stream, run a model on each frame, and encode",
     .options =
         "output:video model results draw size codec codec-options hwaccel hwaccel-decode "
         "hwaccel-encode no-audio timeout:video reconnects ca-file insecure " PICTURES ENGINE,
     .operand = "input",
     .run = command_video},
    {.name = "serve",
     .usage = "PATH [--host H] [--port P] [--grpc-port P]",
     .summary = "Serve a model, or a folder of them, over HTTP and gRPC, and follow its files",
     .options =
         "host port grpc-port tls-cert tls-key tls-client-ca token-file allow-load "
         "strict-readiness "
         "poll workers queue max-batch batch-wait timeout idle-timeout max-body max-buffered "
         "max-connections max-sequences max-sequence-memory access-log log-format grace " ENGINE,
     .operand = "model or folder",
     .run = command_serve},
    {.name = "devices",
     .usage = "",
     .summary = "List what is usable, and why the rest is not",
     .options = "threads json help",
     .run = command_devices},
};

enum {
    COMMAND_COUNT = sizeof commands / sizeof *commands,
    LISTS = 5
};

static void print_help(FILE *stream)
{
    fputs("Usage: ferrule COMMAND [OPTIONS]\n\nCommands:\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`ferrule COMMAND --help` lists a command's options; `ferrule --version` prints the "
          "version.\n"
          "The exit status is 0, 1 for a failure, or 2 for wrong usage; an interrupted `video` "
          "gives\n128 and the signal's number.\n",
          stream);
}

static int run_command(const struct command *command, int count, char **words)
{
    const char **lists = calloc(LISTS * (size_t)count, sizeof *lists);

    if (!lists)
        return fail("out of memory");
    struct arguments arguments = {.device = "cpu",
                                  .inputs = {lists, 0},
                                  .shapes = {lists + count, 0},
                                  .values = {lists + 2 * (size_t)count, 0},
                                  .expected = {lists + 3 * (size_t)count, 0},
                                  .operator_libraries = {lists + 4 * (size_t)count, 0},
                                  .image.fit = -1,
                                  .image.antialias = -1,
                                  .video.reconnects = -1,
                                  .serve.port = 8000,
                                  .serve.grpc_port = -1};
    int status = arguments_parse(command, count, words, &arguments);

    if (status == 0 && arguments.help)
        print_command_help(command);
    else if (status == 0)
        status = command->run(&arguments);
    free(lists);
    return status;
}

static int dispatch(int count, char **words)
{
    if (count < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(words[1], commands[i].name) == 0)
            return run_command(&commands[i], count - 1, words + 1);
    }
    if (strcmp(words[1], "--version") == 0)
        printf("ferrule %s\n", frl_version());
    else if (strcmp(words[1], "--help") == 0 || strcmp(words[1], "-h") == 0 ||
             strcmp(words[1], "help") == 0)
        print_help(stdout);
    else
        return misuse("there is no command \"%s\". See `ferrule --help`", words[1]);
    return 0;
}

static void show_notice(void *context, frl_log_level level, const char *message)
{
    notice("%s", message);
}

int main(int count, char **words)
{
    static char line[BUFSIZ];

    /* Whole lines, since ranks share it. */
    setvbuf(stderr, line, _IOLBF, sizeof line);
    signal(SIGXFSZ, SIG_IGN);  /* so that the write fails, and its file is named */
    setenv("SVT_LOG", "1", 0); /* or that video encoder prints a page of settings */
    frl_set_log_callback(show_notice, NULL);
    int status = dispatch(count, words);

    if (fflush(stdout) != 0 || ferror(stdout))
        return fail("cannot write the results: %s", strerror(errno));
    return status;
}
