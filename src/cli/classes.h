/* A classifier's best classes, by name. */
#ifndef FRL_CLI_CLASSES_H
#define FRL_CLI_CLASSES_H

#include "cli/arguments.h"
#include "extension/text_file.h"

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

#endif
