/* The options, and their help. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const struct option_row {
    char letter;
    const char *name;
    const char *value; /* NULL for a switch */
    const char *help;
} rows[] = {
    {'i', "input", "[NAME=]FILE", "an input, as a .npy file; a lone input needs no name"},
    {'o', "output", "DIR", "write each output there, as a .npy file"},
    {'s', "shape", "[NAME=]1x3x8", "the shape of a made-up input; a batch dimension defaults to 1"},
    {'r', "runs", "N", "time N runs (default: as many as fit in two seconds)"},
    {'P', "profile", NULL, "also give each node's time, GFLOP/s, kernel and device"},
    {'R', "ranks", "N", "split the rows among N processes on this machine"},
    {'b', "batch-size", "N", "rows in one run (default: 32, or as many as the model fixes)"},
    {'d', "device", "NAME", "cpu (the default), cuda, cuda:N or auto"},
    {'t', "threads", "N", "CPU threads (default: FERRULE_THREADS, or all that are usable)"},
    {'p', "precision", "NAME", "fp32 (the default) or bf16; on a GPU also tf32 or fp16"},
    {'j', "json", NULL, "report in JSON"},
    {'h', "help", NULL, "print this"},
};

enum {
    ROW_COUNT = sizeof rows / sizeof *rows
};

static const char short_options[] = "-:i:o:h";

void print_command_help(const struct command *command)
{
    printf("Usage: ferrule %s %s\n\n%s.\n\nOptions:\n", command->name, command->usage,
           command->summary);
    for (const struct option_row *row = rows; row < rows + ROW_COUNT; row++) {
        char spelling[64];

        if (!strchr(command->options, row->letter))
            continue;
        snprintf(spelling, sizeof spelling, "-%c, --%s %s", row->letter, row->name,
                 row->value ? row->value : "");
        if (!strchr(short_options, row->letter))
            memset(spelling, ' ', 3);
        printf("  %-26s %s\n", spelling, row->help);
    }
}

static int parse_count(const char *option, const char *text, int64_t most, int64_t *out)
{
    char *end = NULL;

    *out = strtoll(text, &end, 10);
    if (end == text || *end || *out < 1 || *out > most)
        return misuse("%s takes a number from 1 to %" PRId64 ", not \"%s\"", option, most, text);
    return 0;
}

static int parse_precision(const char *text, frl_precision *out)
{
    static const char *const names[] = {[FRL_PRECISION_FP32] = "fp32",
                                        [FRL_PRECISION_TF32] = "tf32",
                                        [FRL_PRECISION_FP16] = "fp16",
                                        [FRL_PRECISION_BF16] = "bf16"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(text, names[i]) == 0) {
            *out = (frl_precision)i;
            return 0;
        }
    }
    return misuse("--precision takes fp32, tf32, fp16 or bf16, not \"%s\"", text);
}

static int take_operand(const struct command *command, const char *word, struct arguments *out)
{
    if (!command->takes_model || out->model)
        return misuse("unexpected argument \"%s\". See `ferrule %s --help`", word, command->name);
    out->model = word;
    return 0;
}

static int take_option(int letter, const char *value, struct arguments *out)
{
    enum {
        MOST_THREADS = 1024,
        MOST_RUNS = 10000000
    };

    out->profile |= letter == 'P';
    out->json |= letter == 'j';
    out->help |= letter == 'h';
    if (letter == 'i')
        out->inputs.items[out->inputs.count++] = value;
    if (letter == 's')
        out->shapes.items[out->shapes.count++] = value;
    if (letter == 'o')
        out->output = value;
    if (letter == 'd')
        out->device = value;
    if (letter == 'r')
        return parse_count("--runs", value, MOST_RUNS, &out->runs);
    if (letter == 'R')
        return parse_count("--ranks", value, MOST_RANKS, &out->ranks);
    if (letter == 'b')
        return parse_count("--batch-size", value, MOST_RUNS, &out->batch_size);
    if (letter == 't')
        return parse_count("--threads", value, MOST_THREADS, &out->threads);
    return letter == 'p' ? parse_precision(value, &out->precision) : 0;
}

int arguments_parse(const struct command *command, int count, char **words, struct arguments *out)
{
    struct option options[ROW_COUNT + 1] = {0};

    for (size_t i = 0; i < ROW_COUNT; i++)
        options[i] = (struct option){rows[i].name, rows[i].value != NULL, NULL, rows[i].letter};
    for (int at = optind, letter = 0;
         (letter = getopt_long(count, words, short_options, options, NULL)) != -1; at = optind) {
        if (letter == ':')
            return misuse("%s needs a value", words[at]);
        if (letter != 1 && !strchr(command->options, letter))
            return misuse("%s has no option %s. See `ferrule %s --help`", command->name, words[at],
                          command->name);
        TRY(letter == 1 ? take_operand(command, optarg, out) : take_option(letter, optarg, out));
    }
    for (; optind < count; optind++)
        TRY(take_operand(command, words[optind], out));
    if (command->takes_model && !out->model && !out->help)
        return misuse("no model was given. Usage: ferrule %s %s", command->name, command->usage);
    return 0;
}
