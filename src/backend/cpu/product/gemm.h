/* The driver of the product kernels: blocks, panels and tasks, for dense layers and convolutions.
 *
 * Weights are packed once, as panels as wide as a tile. Activations are read where they lie,
 * through a table of row pointers that each task builds for its block of rows. Depths and strides
 * count words, so that it serves the narrow kernels too.
 */
#ifndef FRL_BACKEND_CPU_PRODUCT_GEMM_H
#define FRL_BACKEND_CPU_PRODUCT_GEMM_H

#include "backend/cpu/lowerings.h"

/* The depth is cut into slices, so that a block's rows, a panel and the next fit L2 together.
 * Summing each apart also rounds less: twice this depth is 1% faster, and takes Whisper's encoder
 * from 6e-5 to 1e-4 of ONNX Runtime's answer. */
enum {
    SLICE_DEPTH = 192,
    /* Weights up to this size stay in L2, so a few rows at a time go through all of them, and the
     * output is written in order. Larger ones are streamed once for each block of many rows. */
    CACHED_PANEL_BYTES = 192 << 10
};

/* The tile for a product of `columns` columns. They are spread evenly, so that no panel is thin. */
struct tile_size {
    int rows, columns;
};

static inline struct tile_size tile_for(const struct cpu_kernels *kernels, int64_t columns)
{
    int64_t vectors =
        max64((columns + kernels->lanes - 1) >> __builtin_ctz((unsigned)kernels->lanes), 1);
    int64_t width = vectors <= kernels->tile_vectors
                        ? vectors
                        : ceil_div(vectors, ceil_div(vectors, kernels->tile_vectors));

    return (struct tile_size){kernels->tile_rows[width - 1], (int)width * kernels->lanes};
}

/* The floats that `depth` rows of `columns` columns take when packed. */
static inline int64_t packed_floats(const struct cpu_kernels *kernels, int64_t depth,
                                    int64_t columns)
{
    return depth * ((columns + kernels->lanes - 1) & -kernels->lanes);
}

void gemm_pack(const struct cpu_kernels *kernels, const struct matrix *source, float *packed);

/* An activation as the clamp that a kernel applies itself, and what is left to do after it. */
struct split_activation {
    float low, high;
    struct scalar_function rest;
};

struct split_activation activation_split(struct scalar_function activation);

/* In place, on `count` rows that lie `stride` apart. */
void gemm_activate(const struct cpu_kernels *kernels, struct scalar_function function, float *data,
                   int64_t count, int64_t length, int64_t stride);

/* Where a product's rows come from. It writes the pointers of `count` rows, from row `first` of
 * `group` on, as table[tap * count + row]. */
struct gemm_job;
typedef void (*row_finder)(const struct gemm_job *job, int64_t group, int64_t first, int count,
                           const float **table);

/* The tiles of a block that lie in one panel. Their row pointers follow each other. */
struct tile_stack {
    struct gemm_tile first;      /* without its row count */
    int count, short_rows, tall; /* the first `tall` have one row more */
    int64_t group, column, at;   /* where it starts in the group, and in the output */
};

/* `groups` independent products, side by side in the columns of one output. */
struct gemm_plan {
    const struct cpu_kernels *kernels;
    int64_t groups, rows, columns; /* columns of one group */
    int64_t taps, depth;
    struct split_activation activation;
    row_finder find_rows;
    tile_kernel narrow_tile; /* NULL for float32 */
    /* Optional: it takes the tiles' place, and gets the whole depth at once. */
    void (*multiply_stack)(const struct gemm_job *job, const struct tile_stack *stack);
    int64_t output_stride; /* of the residual too; 0 if the rows follow each other */
    bool skips_zeros;      /* many of its tiles have taps that are all the job's zeros */
    /* Weights that are smaller than float32: panels of a half type; or codes. Each slice of a panel
     * becomes floats just before its tiles read it. */
    frl_dtype stored;
    const struct coded_weights *codes;
    const struct backend *backend; /* for either */

    /* Set by gemm_cross. */
    const struct crossed_kernels *crossed;
    float *balance;

    /* Set by gemm_schedule. */
    struct tile_size tile;
    int64_t tiles, block_tiles, panels;
    /* A slice of the depth is several whole taps, or a part of one. */
    int64_t slice_taps, slice_depth;
    int64_t slices;
    /* A task is a run of units. A unit is one panel of one part of a group's rows; or, if the
     * product `is_one_row`, one slice of a panel. */
    int64_t row_parts, units, tasks;
    bool is_one_row;
    bool shares_panels;     /* a task of one row may end within a panel */
    int64_t table_pointers; /* of all threads; one row's sums follow */
    int64_t table_length;   /* of each thread's, in pointers */
    int64_t table_entries;  /* of those; a block's spare memory follows */
};

static inline int64_t gemm_output_stride(const struct gemm_plan *plan)
{
    return plan->output_stride ? plan->output_stride : plan->groups * plan->columns;
}

bool gemm_crossing_pays(const struct backend *backend, const struct gemm_plan *plan);

/* Makes the product a crossed one (crossed.h), unless most of its weights are unfit. Its sizes must
 * be set, and it is scheduled afterwards. `place` is for the balance of these weights. */
frl_status gemm_cross(const struct backend *backend, const void *packed,
                      struct derived_weight *place, struct gemm_plan *plan);

static inline frl_status gemm_try_crossing(const struct backend *backend, const void *packed,
                                           struct derived_weight *place, struct gemm_plan *plan)
{
    return gemm_crossing_pays(backend, plan) ? gemm_cross(backend, packed, place, plan) : FRL_OK;
}

/* The plan of a bare product whose input is row-major. */
struct gemm_plan gemm_plain(const struct cpu_kernels *kernels, int64_t rows, int64_t depth,
                            int64_t columns);

/* Returns the scratch bytes that gemm_run needs. */
size_t gemm_schedule(struct gemm_plan *plan, int threads);

struct gemm_job {
    const struct gemm_plan *plan;
    const float *input; /* for find_rows */
    const float *zeros; /* likewise */
    float *patches;     /* likewise */
    const void *packed;
    const float *bias, *residual;
    float *output; /* NULL if multiply_stack writes anything but floats */
    const float **tables;
};

void gemm_run(const struct gemm_job *job, struct pool *pool);

void gemm_run_one_row(const struct gemm_job *job, struct pool *pool);

/* Only rows first .. end - 1, on this thread. */
void gemm_run_rows(const struct gemm_job *job, int64_t first, int64_t end, int worker);

/* Rows that lie `stride` apart, times packed columns, on this thread. For products of activations.
 */
struct small_product {
    const float *input;
    int64_t input_stride;
    const float *packed;
    float *output;
    int64_t output_stride;
    int64_t rows, depth, columns;
    const float *next; /* optional: as many packed floats again, to prefetch meanwhile */
};

void gemm_small(const struct cpu_kernels *kernels, const struct small_product *product);

#endif
