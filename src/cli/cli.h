/* The `ferrule` command. It uses the public interface alone. */
#ifndef FRL_CLI_CLI_H
#define FRL_CLI_CLI_H

#include <ferrule/ferrule.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    EXIT_USAGE = 2,
    MOST_RANKS = 128
};

/* Returns the exit status of `call` if that is a failure. */
#define TRY(call)                  \
    do {                           \
        int exit_status_ = (call); \
        if (exit_status_ != 0)     \
            return exit_status_;   \
    } while (0)

/* The same for a call into the library, whose message it prints. */
#define TRY_FRL(call) TRY((call) == FRL_OK ? 0 : fail("%s", frl_last_error()))

static inline void release_tensor(const frl_tensor *tensor)
{
    frl_tensor_release(*tensor);
}

/* A handle that is released when it leaves scope. */
#define TENSOR(name) __attribute__((cleanup(release_tensor))) frl_tensor name

/* ---- arguments.c ---- */

struct word_list {
    const char **items;
    size_t count;
};

struct arguments {
    const char *model;
    const char *device;
    const char *output;
    struct word_list inputs; /* NAME=FILE */
    struct word_list shapes; /* NAME=1x3x224x224 */
    int64_t threads;
    int64_t runs;              /* 0: as many as fit in a while */
    int64_t ranks, batch_size; /* 0 unless given */
    frl_precision precision;
    bool json;
    bool profile;
    bool help;
};

struct command {
    const char *name;
    const char *usage;
    const char *summary;
    const char *options; /* the letters of those it takes, as arguments.c lists them */
    bool takes_model;
    int (*run)(const struct arguments *arguments);
};

/* The caller gives both lists room for `count` words. */
int arguments_parse(const struct command *command, int count, char **words, struct arguments *out);
void print_command_help(const struct command *command);

/* ---- session.c ---- */

/* A model with its tensors, all released by session_close. All zeros is closed. */
struct session {
    frl_device device;
    frl_model model;
    frl_predictor predictor;
    frl_model_info info;
    frl_tensor *inputs;
    frl_tensor *outputs;
};

int session_open(const struct arguments *arguments, bool describe_only, struct session *session);
void session_close(struct session *session);
frl_status session_try(struct session *session, const frl_run_options *options);
int session_run(struct session *session, const frl_run_options *options);
frl_value_info session_input(const struct session *session, size_t index);
frl_value_info session_output(const struct session *session, size_t index);

#define SESSION(name) __attribute__((cleanup(session_close))) struct session name = {0}

/* ---- inputs.c ---- */

/* Loads the -i files. Inputs without one are an error, or with `invent`, get made-up elements. */
int session_fill_inputs(struct session *session, const struct arguments *arguments, bool invent);

/* The FILE of an -i argument, and the input that it is for. */
int split_input_argument(const struct session *session, const char *argument, size_t *index,
                         const char **file);

/* ---- outputs.c ---- */

int make_folders(const char *folder);

/* The file under -o for an output, or for its item `item` unless that is negative. It is never an
 * input. `path` has room for PATH_MAX. */
int output_path(const struct session *session, const struct arguments *arguments, size_t index,
                int64_t item, char *path);

/* As a line, or as an element of a JSON array. */
void print_output_file(const char *name, const char *path, bool is_first, bool json);

/* ---- progress.c ---- */

/* All zeros shows nothing. */
struct progress {
    const char *unit;
    int64_t total; /* 0 if it is not known */
    double started, drawn;
    bool is_terminal, is_showing;
};

double seconds_now(void);
struct progress progress_start(const char *unit, int64_t total);
void progress_show(struct progress *progress, int64_t done);
void progress_end(struct progress *progress);

/* ---- profile.c ---- */

/* Runs the model `runs` times, and prints each step's mean time: as a table, or as a JSON array. */
int print_profile(struct session *session, int64_t runs, bool json);

/* ---- summary.c ---- */

/* A tensor's type, range and first elements: as lines, or as a JSON object. */
int print_summary(const char *name, frl_tensor tensor, bool json);

/* ---- print.c ---- */

/* Each prints one line on stderr. `fail` returns 1, and `misuse` EXIT_USAGE. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define fail(...) (notice(__VA_ARGS__), 1)
#define misuse(...) (notice(__VA_ARGS__), EXIT_USAGE)

/* Prints text from a file or a user, so that it cannot drive a terminal, padded to `width`. */
void print_text(FILE *stream, const char *text, size_t length, int width);
void print_name(const char *name, int width);

void print_json_text(const char *text, size_t length);

/* Prints `before`, and then the quoted string. */
void print_json_field(const char *before, const char *text);

/* NaN and the infinities become the strings "NaN", "Infinity" and "-Infinity". */
void print_json_number(double number);

/* As [1,3,224,224], which is JSON too. */
void print_shape(const int64_t *shape, size_t rank);

int command_run(const struct arguments *arguments);
int command_inspect(const struct arguments *arguments);
int command_bench(const struct arguments *arguments);
int command_batch(const struct arguments *arguments);
int command_devices(const struct arguments *arguments);

#endif
