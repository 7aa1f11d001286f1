/* Finding the rows of a convolution's product, tap by tap. */
#include "backend/cpu/conv/window_rows.h"

#include <string.h>

static bool is_inside(int64_t position, const struct window_axis *axis)
{
    return (uint64_t)position < (uint64_t)axis->input;
}

/* A merged tap from pixel `x` of `line` on, with its padding. Each entry of a table has a patch. */
static const float *make_patch(const struct gemm_job *job, const float *line, int64_t x,
                               const float **entry)
{
    const struct window_rows *rows = (const struct window_rows *)job->plan;
    const struct window_axis *across = &rows->axes[MOST_AXES - 1];
    const int64_t first = max64(x, 0), end = min64(x + across->kernel, across->input);
    const int64_t worker = floor_div(entry - job->tables, rows->plan.table_length);
    const int64_t index =
        entry - job->tables - worker * (rows->plan.table_length - rows->plan.table_entries);
    float *patch = job->patches + index * rows->plan.depth;

    memcpy(patch, job->zeros, (size_t)rows->plan.depth * sizeof *patch);
    if (first < end)
        memcpy(patch + (first - x) * rows->pixel_words, line + first * rows->pixel_words,
               (size_t)((end - first) * rows->pixel_words) * sizeof *patch);
    return patch;
}

/* Pixels that follow each other in one row of the output, and where their entries start. */
struct stretch {
    int64_t x; /* in the input, of the first one's window */
    int count;
    const float **table;
    int tap_stride;
};

/* Writes the taps in one row of the window, which is `line`, or padding if that is NULL. Returns
 * where the next row's go. */
static const float **find_line(const struct gemm_job *job, const float *line,
                               struct stretch stretch)
{
    const struct window_rows *rows = (const struct window_rows *)job->plan;
    const struct window_axis across = rows->axes[MOST_AXES - 1];
    const int64_t words = rows->pixel_words, taps = rows->merges_taps ? 1 : across.kernel;
    const int64_t last_start = across.input - (rows->merges_taps ? across.kernel : 1);

    for (int64_t tap = 0; tap < taps; tap++, stretch.table += stretch.tap_stride) {
        int64_t x = stretch.x + tap * across.dilation;

        for (int i = 0; i < stretch.count; i++, x += across.stride) {
            if (line && x >= 0 && x <= last_start)
                stretch.table[i] = line + x * words;
            else
                stretch.table[i] = line && rows->merges_taps
                                       ? make_patch(job, line, x, stretch.table + i)
                                       : job->zeros;
        }
    }
    return stretch.table;
}

static void find_conv_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                           const float **table)
{
    const struct window_rows *rows = (const struct window_rows *)job->plan;
    const struct window_axis *deep = &rows->axes[0], *down = &rows->axes[1],
                             *across = &rows->axes[2];
    const float *input = job->input + group * rows->group_words;

    for (int done = 0; done < count;) {
        const int64_t line = floor_div(first + done, across->output),
                      column = first + done - line * across->output;
        const int64_t plane = floor_div(line, down->output);
        const int64_t image = deep->output == 1 ? plane : floor_div(plane, deep->output);
        struct stretch stretch = {column * across->stride - across->pad_before,
                                  (int)min64(count - done, across->output - column), table + done,
                                  count};
        int64_t z = (plane - image * deep->output) * deep->stride - deep->pad_before;

        for (int64_t i = 0; i < deep->kernel; i++, z += deep->dilation) {
            int64_t y = (line - plane * down->output) * down->stride - down->pad_before;

            for (int64_t j = 0; j < down->kernel; j++, y += down->dilation) {
                bool inside = is_inside(z, deep) && is_inside(y, down);
                int64_t pixel =
                    inside ? ((image * deep->input + z) * down->input + y) * across->input : 0;

                stretch.table =
                    find_line(job, inside ? input + pixel * rows->pixel_words : NULL, stretch);
            }
        }
        done += stretch.count;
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

void window_rows_size(struct window_rows *rows, const struct window *window)
{
    struct gemm_plan *plan = &rows->plan;
    const struct window_axis *across = &rows->axes[MOST_AXES - 1];

    rows->is_pointwise = true;
    plan->taps = 1;
    for (int i = 0; i < MOST_AXES; i++) {
        struct window_axis axis = window_axis_of(window, MOST_AXES, i);

        rows->axes[i] = axis;
        plan->taps *= axis.kernel;
        rows->is_pointwise &=
            axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output && !axis.pad_before;
    }
    plan->find_rows = rows->is_pointwise ? find_pointwise_rows : find_conv_rows;
    if (rows->merges_taps) {
        plan->taps /= across->kernel;
        plan->depth *= across->kernel;
    }
}

size_t window_rows_schedule(struct window_rows *rows, const struct window *window, int threads)
{
    struct gemm_plan *plan = &rows->plan;
    const struct window_axis *across = &rows->axes[MOST_AXES - 1];

    if (!plan->find_rows)
        window_rows_size(rows, window);
    rows->table_bytes = gemm_schedule(plan, threads);
    bool has_patches = rows->merges_taps && (across->pad_before || across->pad_after);

    return rows->table_bytes +
           (has_patches
                ? (size_t)round_up(threads * plan->table_entries * plan->depth, LINE_FLOATS) *
                      sizeof(float)
                : 0);
}

void window_rows_bind(struct gemm_job *job, void *scratch)
{
    job->tables = scratch;
    job->patches =
        (float *)((char *)scratch + ((const struct window_rows *)job->plan)->table_bytes);
}
