/* The parts of a detector. */
#ifndef FRL_VIDEO_DETECT_DETECT_H
#define FRL_VIDEO_DETECT_DETECT_H

#include <ferrule/detector.h>

#include "extension/text_file.h"

struct extent {
    int64_t width, height;
};

/* What a model says of itself. */
struct hints {
    const char *form; /* NULL until the user or the first run has told it */
    const char *const *output_names;
    struct lines labels;
    int64_t own_class_count; /* in its metadata, or 0 */
    bool is_transformer, is_paddle;
};

/* ---- forms.c ---- */

enum box_coding {
    BOX_CORNERS,    /* left, top, right, bottom */
    BOX_TRANSPOSED, /* top, left, bottom, right */
    BOX_CENTRE,     /* x, y, width, height */
    BOX_IN_CELL     /* x and y from the row's cell, and the logarithms of the sizes, in strides */
};

enum score_coding {
    SCORE_PLAIN,
    SCORE_SOFTMAX, /* with a last column for no object */
    SCORE_SIGMOID  /* a box may be of several classes */
};

struct form {
    const char *name;
    const char *shape; /* for people */
    const char *preprocess;
    double confidence, iou; /* as in the family's own tools */
};

/* Some columns of an output. With no data, the form lacks them. */
struct columns {
    const float *data;
    int64_t row_step, step;
};

static inline float column_at(struct columns columns, int64_t row, int64_t column)
{
    return columns.data[row * columns.row_step + column * columns.step];
}

/* One picture's outputs, as a row for each box. */
struct rows {
    const struct form *form;
    int64_t count;
    struct columns boxes, objectness, scores;
    struct columns classes; /* if it has them, there is one column of scores */
    int64_t class_count;    /* of scores, and otherwise 0 */
    int64_t first_class;    /* 1 if the first is the background */
    enum box_coding box_coding;
    enum score_coding score_coding;
    bool is_relative; /* boxes are in parts of the tensor's size, and not in its pixels */
};

/* A dense output, as float32 in host memory. Any other has no data. */
struct output {
    const char *name;
    const float *data;
    const int64_t *shape;
    size_t rank;
    int64_t count;
    bool is_integer;
};

frl_status form_check_name(const char *name);

/* `size` is that of the input's picture. */
frl_status rows_recognize(const struct hints *hints, const struct output *outputs, size_t count,
                          struct extent size, struct rows *out);

static inline int64_t cells_at_stride(struct extent size, int64_t stride)
{
    return ceil_div(size.width, stride) * ceil_div(size.height, stride);
}

/* ---- boxes.c ---- */

struct selection {
    double confidence, iou;
    frl_detection *best; /* in the tensor's pixels, and without labels */
    size_t capacity, count;
};

/* Leaves out what lies wholly outside `picture`. */
frl_status rows_select(const struct rows *rows, struct extent size, frl_image_area picture,
                       struct selection *selection);

/* ---- labels.c ---- */

/* From the options, or else from `metadata`, which may be NULL. */
frl_status labels_read(const frl_detector_options *options, const char *metadata,
                       struct region *region, struct lines *out);

/* Fails unless there is one for each class. */
frl_status labels_match(struct lines *labels, const struct rows *rows);

/* ---- feeds.c ---- */

/* What an input is for. */
struct feed {
    enum feed_role {
        FEED_PICTURE,
        FEED_MASK,
        FEED_WIDTH_HEIGHT,
        FEED_HEIGHT_WIDTH,
        FEED_SCALE,
        FEED_ABSENT
    } role;
    frl_dtype dtype;
    struct extent mask; /* -1 for a side that follows the picture's */
};

/* `feeds` has one for each of the model's `count` inputs. */
frl_status feeds_describe(frl_model model, struct feed *feeds, size_t count, size_t *picture);

/* For any role but the picture's. */
frl_status feed_make(const struct feed *feed, int64_t batch, struct extent size, frl_tensor *out);

#endif
