/* ferrule video: a line of JSON for each frame. */
#include <string.h>

#include "cli.h"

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

int write_frame_results(FILE *stream, const frl_video_frame *frame, const struct session *session,
                        const struct classes *classes)
{
    fprintf(stream, "{\"frame\":%" PRId64 ",\"time\":%.6f", frame->index, frame->time);
    if (classes->wanted) {
        fputc(',', stream);
        classes_write_json(stream, classes);
    }
    for (size_t i = 0; !classes->wanted && i < session->info.output_count; i++) {
        const char *name = session_output(session, i).name;

        fputs(i ? "," : ",\"outputs\":{", stream);
        write_json_text(stream, name, strlen(name));
        fputc(':', stream);
        TRY(write_tensor(stream, session->outputs[i]));
        fputs(i + 1 == session->info.output_count ? "}" : "", stream);
    }
    fputs("}\n", stream);
    return 0;
}
