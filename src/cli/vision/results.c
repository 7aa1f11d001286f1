/* What the model has made of a picture, as JSON or as lines. */
#include <errno.h>
#include <string.h>

#include "cli/outputs.h"
#include "cli/vision/vision.h"

enum {
    LABEL_WIDTH = 16
};

/* As nested lists. `*next` counts the elements that have been written. */
static void write_elements(FILE *stream, const frl_tensor_info *info, size_t axis, size_t *next)
{
    if (axis < info->rank) {
        fputc('[', stream);
        for (int64_t i = 0; i < info->shape[axis]; i++) {
            fputs(i ? "," : "", stream);
            write_elements(stream, info, axis + 1, next);
        }
        fputc(']', stream);
    } else if (info->dtype == FRL_STRING) {
        const frl_string *text = (const frl_string *)info->data + (*next)++;

        write_json_text(stream, text->data, text->length);
    } else if (info->dtype == FRL_INT64) {
        fprintf(stream, "%" PRId64, ((const int64_t *)info->data)[(*next)++]);
    } else {
        write_json_number(stream, ((const double *)info->data)[(*next)++]);
    }
}

static int write_tensor(FILE *stream, frl_tensor tensor)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    SCOPED_TENSOR wide = {0};

    TRY_FRL(frl_tensor_get_info(tensor, &info));
    if (info.kind == FRL_KIND_DENSE && info.dtype != FRL_INT64) {
        TRY_FRL(frl_tensor_convert(tensor, FRL_FLOAT64, &wide));
        TRY_FRL(frl_tensor_get_info(wide, &info));
    }
    if (info.kind == FRL_KIND_ABSENT) {
        fputs("null", stream);
    } else if (info.kind == FRL_KIND_MAP) {
        TRY(write_json_map(stream, tensor, 0));
    } else if (info.kind == FRL_KIND_SEQUENCE || info.kind == FRL_KIND_MAP_SEQUENCE) {
        fputc('[', stream);
        for (size_t i = 0; i < info.count; i++) {
            SCOPED_TENSOR item = {0};

            fputs(i ? "," : "", stream);
            TRY_FRL(frl_tensor_get_item(tensor, i, &item));
            TRY(write_tensor(stream, item));
        }
        fputc(']', stream);
    } else {
        write_elements(stream, &info, 0, &(size_t){0});
    }
    return 0;
}

static void write_detections(FILE *stream, const frl_video_frame *frame)
{
    fputs("\"detections\":[", stream);
    for (size_t i = 0; i < frame->detection_count; i++) {
        const frl_detection *box = &frame->detections[i];

        fputs(i ? ",{" : "{", stream);
        class_write_json(stream, &(struct class_score){(size_t)box->index, box->label, box->score});
        fprintf(stream, ",\"box\":[%.2f,%.2f,%.2f,%.2f]}", box->left, box->top, box->right,
                box->bottom);
    }
    fputc(']', stream);
}

void print_detections(const frl_video_frame *frame)
{
    if (frame->detection_count == 0)
        puts("nothing was detected");
    for (size_t i = 0; i < frame->detection_count; i++) {
        const frl_detection *box = &frame->detections[i];

        printf("%.4f %5" PRId32 "  ", box->score, box->index);
        print_name(box->label ? box->label : "", LABEL_WIDTH);
        printf(" from %.0f,%.0f to %.0f,%.0f\n", box->left, box->top, box->right, box->bottom);
    }
}

int results_open(const char *path, FILE **out)
{
    *out = path && strcmp(path, "-") != 0 ? fopen(path, "we") : stdout;
    return *out ? 0 : fail("cannot write %s: %s", path, strerror(errno));
}

int results_write(FILE *stream, const struct analysis *analysis, const struct item *item)
{
    const struct session *session = &analysis->session;

    if (!session->model.id)
        return 0;
    fputc(',', stream);
    if (analysis->detector.id) {
        write_detections(stream, &item->frame);
    } else if (analysis->classes.wanted) {
        classes_write_json(stream, &analysis->classes);
    } else {
        fputs("\"outputs\":{", stream);
        for (size_t i = 0; i < session->info.output_count; i++) {
            const char *name = session_output(session, i).name;

            fputs(i ? "," : "", stream);
            write_json_text(stream, name, strlen(name));
            fputc(':', stream);
            TRY(write_tensor(stream, item->outputs[i]));
        }
        fputc('}', stream);
    }
    return 0;
}

int results_end_line(FILE *stream)
{
    fputs("}\n", stream);
    return fflush(stream) == 0 ? 0 : fail("cannot write the results: %s", strerror(errno));
}
