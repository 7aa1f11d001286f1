/* The `ferrule` command. It uses the public interface alone. */
#ifndef FRL_CLI_CLI_H
#define FRL_CLI_CLI_H

#include <ferrule/ferrule.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "extension/extension.h"
#include "extension/text_file.h"
#include "extension/video_loader.h"
#include "serve/serve.h"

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

static inline void free_block(void *address)
{
    free(*(void **)address);
}

/* A pointer that is freed when it leaves scope. */
#define FREED __attribute__((cleanup(free_block)))

/* ---- arguments.c ---- */

struct word_list {
    const char **items;
    size_t count;
};

struct size {
    int64_t width, height;
};

struct channel_numbers {
    float values[3];
    bool is_given;
};

struct image_arguments {
    const char *preprocess;
    int fit, antialias; /* -1 unless given */
    struct size size;
    int64_t shorter_side, longer_side, side_multiple;
    struct channel_numbers mean, deviation;
    bool bgr;
};

struct detection_arguments {
    bool is_wanted;
    const char *form;
    double confidence, iou;
};

struct video_arguments {
    const char *results, *font, *codec, *codec_options, *ca_file;
    const char *hwaccel, *hwaccel_decode, *hwaccel_encode;
    struct size size;
    double timeout;
    int64_t reconnects; /* -1 unless given */
    bool draw, no_audio, insecure;
};

/* What is not given is zero, unless main.c sets it. */
struct arguments {
    const char *operand;
    const char *model;
    const char *device;
    const char *output;
    const char *labels, *token_file;
    struct word_list inputs; /* NAME=FILE */
    struct word_list shapes; /* NAME=1x3x224x224 */
    struct word_list values, expected, operator_libraries;
    const char *trace;
    double tolerance;
    bool reference, is_checked, lists_steps;
    int64_t threads, runs, ranks, batch_size, top;
    int64_t memory_limit; /* in MiB */
    int precision;
    bool json;
    bool profile;
    bool help;
    struct image_arguments image;
    struct detection_arguments detection;
    struct video_arguments video;
    struct serve_options serve;
    int log_format;
};

struct command {
    const char *name;
    const char *usage;
    const char *summary;
    const char *options; /* the keys of those it takes, as arguments.c lists them */
    const char *operand; /* what its one operand is; NULL if it has none */
    int (*run)(const struct arguments *arguments);
};

/* The caller gives each list room for `count` words. */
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

int session_open_device(const struct arguments *arguments, struct session *session);
frl_model_options model_options_of(const struct arguments *arguments);
int session_open(const struct arguments *arguments, struct session *session);
/* One that cannot run, and has read no weights. */
int session_describe(const struct arguments *arguments, bool validates, struct session *session);
/* For a session that has only its `info`. The model stays the caller's. */
int session_add_predictor(struct session *session, frl_model model);
void session_close(struct session *session);
frl_status session_try(struct session *session, const frl_run_options *options);
int session_run(struct session *session, const frl_run_options *options);
frl_value_info session_input(const struct session *session, size_t index);
frl_value_info session_output(const struct session *session, size_t index);

#define SESSION(name) __attribute__((cleanup(session_close))) struct session name = {0}

/* ---- arrays.c ---- */

/* All zeros is closed. */
struct arrays {
    struct region region;
    LIST(struct named_array {
        const char *name;
        frl_tensor tensor;
    }) list;
};

void arrays_close(struct arrays *arrays);

/* It takes over the tensor, also when it fails. `context` is the arrays. */
frl_status arrays_add(void *context, const char *name, frl_tensor tensor);

bool is_npz_file(const char *path);
int arrays_read_npz(struct arrays *arrays, const char *path);

/* The N of arr_N, as NumPy calls arrays that were given no name; else SIZE_MAX. */
size_t unnamed_place(const char *name);

/* From a number, a list of them, or for an input of strings any text. */
bool looks_like_numbers(const char *text);
int array_from_words(const frl_value_info *input, const char *text, frl_tensor *out);

/* ---- inputs.c ---- */

/* Loads the -i files. Inputs without one are an error, or with `invent`, get made-up elements. */
int session_fill_inputs(struct session *session, const struct arguments *arguments, bool invent);

/* The FILE of an -i argument, and the input that it is for. */
int split_input_argument(const struct session *session, const char *argument, size_t *index,
                         const char **file);

/* ---- outputs.c ---- */

int make_folders(const char *folder);
bool is_regular_file(const char *path);
bool is_same_file(const char *a, const char *b);

/* The file under -o for an output, or for its item `item` unless that is negative. It is never an
 * input. `path` has room for PATH_MAX. */
int output_path(const struct session *session, const struct arguments *arguments, size_t index,
                int64_t item, char *path);

/* As a line, or as an element of a JSON array. */
void print_output_file(const char *name, const char *path, bool is_first, bool json);

/* ---- pictures.c ---- */

/* `suffixes` are parted by spaces, and have no dot. Their case does not count. */
bool has_suffix(const char *path, const char *suffixes);
bool has_picture_suffix(const char *path);
bool is_npy_file(const char *path);

/* By its suffix or its first bytes. */
bool looks_like_picture(const char *path);

/* For a file that the user has named. With --preprocess, that is whatever is not a .npy file. */
bool is_picture_file(const struct arguments *arguments, const char *path);

bool names_pixel_values(const struct arguments *arguments);
bool has_picture_options(const struct arguments *arguments);

/* Applies the arguments to a detector's usual format, or with NULL to the default one. It also
 * loads the video library. */
int adjust_image_format(const struct session *session, const struct arguments *arguments,
                        size_t input, const frl_image_format *detectors, frl_image_format *out);

/* The same for a model that is no detector, with a notice of what has been assumed. */
int choose_image_format(const struct session *session, const struct arguments *arguments,
                        size_t input, frl_image_format *out);

/* ---- classes.c ---- */

struct class_score {
    size_t index;
    const char *label; /* NULL without --labels */
    double score;
};

/* All zeros is closed. */
struct classes {
    size_t wanted; /* 0 if the arguments ask for none */
    const char *path;
    struct region region;
    struct lines labels;
    struct class_score *best;
    size_t count;
};

int classes_open(const struct arguments *arguments, struct classes *classes);
void classes_close(struct classes *classes);

/* Scores that are not all from 0 to 1 go through a softmax. */
int classes_rank(struct classes *classes, frl_tensor output);

/* As members of a JSON object. */
void class_write_json(FILE *stream, const struct class_score *class);

/* As the member "top" of a JSON object; or as lines. */
void classes_write_json(FILE *stream, const struct classes *classes);
void classes_print(const struct classes *classes);

/* ---- vision/ ---- */

/* Whether the arguments are for run_picture_job. With `takes_one_picture`, the command itself can
 * give a picture to each of the model's inputs. */
bool wants_picture_job(const struct arguments *arguments, bool takes_one_picture);

/* With `may_print`, a lone picture's detections are printed for people. */
int run_picture_job(const struct arguments *arguments, bool may_print);

/* ---- codecs.c ---- */

void print_codecs(bool json);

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

/* Runs the model `runs` times, and prints the mean times: as tables, or as more members of a
 * JSON object. It also writes any trace. */
int print_profile(struct session *session, const struct arguments *arguments, int64_t runs);

/* ---- summary.c ---- */

/* Map `index` of a tensor of them, as a JSON object. */
int write_json_map(FILE *stream, frl_tensor maps, size_t index);

/* A tensor's type, range and first elements: as lines, or as a JSON object. */
int print_summary(const char *name, frl_tensor tensor, bool json);

/* ---- print.c ---- */

/* Each prints one line on stderr. `fail` returns 1, and `misuse` EXIT_USAGE. */
void notice(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define fail(...) (notice(__VA_ARGS__), 1)
#define misuse(...) (notice(__VA_ARGS__), EXIT_USAGE)

/* Prints text from a file or a user, so that it cannot drive a terminal, padded to `width`. */
void print_name(const char *name, int width);

void write_json_text(FILE *stream, const char *text, size_t length);

/* Prints `before`, and then the quoted string. */
void print_json_field(const char *before, const char *text);

/* NaN and the infinities become the strings "NaN", "Infinity" and "-Infinity". */
void write_json_number(FILE *stream, double number);

/* As [1,3,224,224], which is JSON too. */
void print_shape(const int64_t *shape, size_t rank);

int command_run(const struct arguments *arguments);
int command_inspect(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_bench(const struct arguments *arguments);
int command_batch(const struct arguments *arguments);
int command_video(const struct arguments *arguments);
int command_serve(const struct arguments *arguments);
int command_devices(const struct arguments *arguments);

#endif
