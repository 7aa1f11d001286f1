/* The command line. */
#ifndef FRL_CLI_ARGUMENTS_H
#define FRL_CLI_ARGUMENTS_H

#include "cli/print.h"
#include "serve/serve.h"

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
    const char *options; /* the keys of those it takes, as options.c lists them */
    const char *operand; /* what its one operand is; NULL if it has none */
    int (*run)(const struct arguments *arguments);
};

/* The caller gives each list room for `count` words. */
int arguments_parse(const struct command *command, int count, char **words, struct arguments *out);
void print_command_help(const struct command *command);

#endif
