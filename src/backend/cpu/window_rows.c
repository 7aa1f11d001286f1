/* Finding the rows of a convolution's product, tap by tap. */
#include "backend/cpu/window_rows.h"

static bool is_inside(int64_t position, const struct window_axis *axis)
{
    return (uint64_t)position < (uint64_t)axis->input;
}

/* Writes one pixel's taps, `count` apart. `position` is its image, and then its place on each axis.
 */
static void find_taps(const struct gemm_job *job, int64_t group, const int64_t *position, int count,
                      const float **table)
{
    const struct window_rows *rows = (const struct window_rows *)job->plan;
    const struct window_axis *deep = &rows->axes[0];
    const struct window_axis *down = &rows->axes[1];
    const struct window_axis *across = &rows->axes[2];
    const float *input = job->input + group * rows->group_words;

    for (int64_t i = 0, z = position[1] * deep->stride - deep->pad_before; i < deep->kernel;
         i++, z += deep->dilation) {
        for (int64_t j = 0, y = position[2] * down->stride - down->pad_before; j < down->kernel;
             j++, y += down->dilation) {
            bool row_inside = is_inside(z, deep) && is_inside(y, down);
            int64_t row = row_inside
                              ? ((position[0] * deep->input + z) * down->input + y) * across->input
                              : 0;
            int64_t x = position[3] * across->stride - across->pad_before;

            for (int64_t k = 0; k < across->kernel; k++, x += across->dilation, table += count)
                *table = row_inside && is_inside(x, across) ? input + (row + x) * rows->pixel_words
                                                            : job->zeros;
        }
    }
}

static void find_conv_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                           const float **table)
{
    const struct window_rows *rows = (const struct window_rows *)job->plan;
    const struct window_axis *axes = rows->axes, *across = &axes[MOST_AXES - 1];
    int64_t position[MOST_AXES + 1];

    for (int axis = MOST_AXES; axis > 0; axis--) {
        position[axis] = first % axes[axis - 1].output;
        first /= axes[axis - 1].output;
    }
    position[0] = first;
    /* Along a row of the image, a window that stays inside has its neighbour's taps, moved over. */
    const int64_t step = across->stride * rows->pixel_words;
    const int64_t reach = (across->kernel - 1) * across->dilation;

    for (int row = 0; row < count; row++) {
        int64_t x = position[MOST_AXES] * across->stride - across->pad_before;

        if (row > 0 && position[MOST_AXES] > 0 && x >= across->stride &&
            x + reach < across->input) {
            for (int64_t at = row; at < job->plan->taps * count; at += count)
                table[at] =
                    table[at - 1] + (table[at - 1] == job->zeros && !rows->is_padded ? 0 : step);
        } else {
            find_taps(job, group, position, count, table + row);
        }
        for (int axis = MOST_AXES; ++position[axis] == (axis ? axes[axis - 1].output : 0); axis--)
            position[axis] = 0;
    }
}

/* For a window of one pixel that visits every pixel. */
static void find_pointwise_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                                const float **table)
{
    const struct window_rows *rows = (const struct window_rows *)job->plan;

    for (int row = 0; row < count; row++)
        table[row] = job->input + (first + row) * rows->pixel_words + group * rows->group_words;
}

void window_rows_start(struct window_rows *rows, const struct window *window)
{
    rows->is_pointwise = true;
    rows->plan.taps = 1;
    for (int i = 0; i < MOST_AXES; i++) {
        struct window_axis axis = window_axis_of(window, MOST_AXES, i);

        rows->axes[i] = axis;
        rows->plan.taps *= axis.kernel;
        rows->is_pointwise &= axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
    }
    rows->plan.find_rows = rows->is_pointwise ? find_pointwise_rows : find_conv_rows;
}

int64_t window_rows_pad(struct window_rows *rows)
{
    struct window_axis *across = &rows->axes[MOST_AXES - 1];
    int64_t first_pixel = 0;

    for (struct window_axis *axis = rows->axes; axis <= across; axis++) {
        axis->input += axis->pad_before + axis->pad_after;
        first_pixel = first_pixel * axis->input + axis->pad_before;
        axis->pad_before = axis->pad_after = 0;
    }
    rows->is_padded = true;
    rows->plan.taps /= across->kernel;
    rows->plan.depth *= across->kernel;
    across->kernel = 1;
    return first_pixel;
}
