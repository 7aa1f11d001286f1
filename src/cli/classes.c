/* A classifier's best classes, by name. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum {
    DEFAULT_TOP = 5
};

int classes_open(const struct arguments *arguments, struct classes *classes)
{
    classes->path = arguments->labels;
    classes->wanted = arguments->top                               ? (size_t)arguments->top
                      : arguments->labels || arguments->video.draw ? DEFAULT_TOP
                                                                   : 0;
    if (arguments->labels)
        TRY_FRL(text_file_read_lines(arguments->labels, &classes->region, &classes->labels));
    return 0;
}

void classes_close(struct classes *classes)
{
    region_free(&classes->region);
    free(classes->best);
}

/* An empty line is a class without a name if the count needs it, and otherwise nothing. */
static int match_labels(struct classes *classes, size_t count)
{
    size_t named = 0;

    if (!classes->labels.items || classes->labels.count == count)
        return 0;
    for (size_t i = 0; i < classes->labels.count; i++) {
        if (*classes->labels.items[i])
            classes->labels.items[named++] = classes->labels.items[i];
    }
    classes->labels.count = named;
    return named == count
               ? 0
               : fail("%s has %zu labels, but the model has %zu classes. Give one label a line",
                      classes->path, named, count);
}

static void make_probabilities(double *scores, size_t count)
{
    double least = INFINITY, most = -INFINITY, sum = 0;

    for (size_t i = 0; i < count; i++) {
        least = fmin(least, scores[i]);
        most = fmax(most, scores[i]);
    }
    if (least >= 0 && most <= 1)
        return;
    for (size_t i = 0; i < count; i++)
        sum += scores[i] = exp(scores[i] - most);
    for (size_t i = 0; i < count; i++)
        scores[i] /= sum;
}

static void keep_if_best(struct classes *classes, struct class_score score)
{
    size_t at = classes->count;

    classes->count += classes->count < classes->wanted;
    for (; at > 0 && score.score > classes->best[at - 1].score; at--)
        classes->best[at] = classes->best[at - 1];
    classes->best[at] = score;
}

int classes_rank(struct classes *classes, frl_tensor output)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    SCOPED_TENSOR wide = {0};
    size_t long_axes = 0;

    TRY_FRL(frl_tensor_convert(output, FRL_FLOAT64, &wide));
    TRY_FRL(frl_tensor_get_info(wide, &info));
    for (size_t axis = 0; axis < info.rank; axis++)
        long_axes += info.shape[axis] != 1;
    if (long_axes > 1 || info.count == 0)
        return fail(
            "the model's first output is not one list of scores, so it has no best classes. "
            "For a detector, use --detect");
    TRY(match_labels(classes, info.count));
    classes->best =
        classes->best ? classes->best : calloc(classes->wanted + 1, sizeof *classes->best);
    if (!classes->best)
        return fail("out of memory");
    make_probabilities(info.data, info.count);
    classes->count = 0;
    for (size_t i = 0; i < info.count; i++)
        keep_if_best(classes, (struct class_score){
                                  i, classes->labels.items ? classes->labels.items[i] : NULL,
                                  ((double *)info.data)[i]});
    return 0;
}

void class_write_json(FILE *stream, const struct class_score *class)
{
    fprintf(stream, "\"index\":%zu,", class->index);
    if (class->label) {
        fputs("\"label\":", stream);
        write_json_text(stream, class->label, strlen(class->label));
        fputc(',', stream);
    }
    fputs("\"score\":", stream);
    write_json_number(stream, class->score);
}

void classes_write_json(FILE *stream, const struct classes *classes)
{
    fputs("\"top\":[", stream);
    for (size_t i = 0; i < classes->count; i++) {
        fputs(i ? ",{" : "{", stream);
        class_write_json(stream, &classes->best[i]);
        fputc('}', stream);
    }
    fputc(']', stream);
}

void classes_print(const struct classes *classes)
{
    for (size_t i = 0; i < classes->count; i++) {
        printf("%.4f %5zu  ", classes->best[i].score, classes->best[i].index);
        print_name(classes->best[i].label ? classes->best[i].label : "", 0);
        putchar('\n');
    }
}
