/* A classifier's best classes, by name. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/classes.h"
#include "extension/top_k.h"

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

static int keep_best(struct classes *classes, const double *scores, size_t count)
{
    FREED struct scored *order = calloc(count, sizeof *order);

    classes->count = classes->wanted < count ? classes->wanted : count;
    classes->best = classes->best ? classes->best : calloc(classes->wanted, sizeof *classes->best);
    if (!order || !classes->best)
        return fail("out of memory");
    for (size_t i = 0; i < count; i++)
        order[i] = (struct scored){key_of_real(scores[i]), i};
    top_k(order, count, classes->count);
    for (size_t i = 0; i < classes->count; i++) {
        const size_t index = order[i].index;

        classes->best[i] = (struct class_score){
            index, classes->labels.items ? classes->labels.items[index] : NULL, scores[index]};
    }
    return 0;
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
    make_probabilities(info.data, info.count);
    return keep_best(classes, info.data, info.count);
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
