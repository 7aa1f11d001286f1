/* A recurrent layer's two products, in float32 or in integers: of W with all of the input, and of R
 * with the states of one step. */
#ifndef FRL_BACKEND_CPU_RECURRENT_PRODUCTS_H
#define FRL_BACKEND_CPU_RECURRENT_PRODUCTS_H

#include "backend/cpu/integer/multiply.h"
#include "ops/recurrent/layer.h"

/* W is one matrix for all directions, and R is one for each gate of each direction. */
struct layer_matrix {
    const float *panels;
    struct integer_matrix codes; /* with the scales, if the layer is quantized */
    const float *scales;         /* by column */
};

struct recurrent_weights {
    struct layer_matrix input, state;
};

/* Of [matrices * columns, depth], as that many packed matrices. */
void recurrent_pack(const struct cpu_kernels *kernels, const float *weights, int64_t matrices,
                    int64_t columns, int64_t depth, float *packed);

struct input_product {
    const struct backend *backend;
    struct gemm_plan plan;
    int64_t depth; /* in elements */
    size_t table_bytes, list_bytes, scratch_bytes;
};

struct input_product input_product_plan(const struct step_request *request, int64_t columns);

/* `biases` has one for each column. */
void input_product_run(const struct input_product *product, const struct layer_matrix *matrix,
                       const struct step_call *call, const float *biases, float *output);

enum {
    MOST_SEQUENCES = 32 /* of one product with R */
};

/* sums[row][gate][unit] for some gates, and the units of some panels. */
struct state_product {
    const struct backend *backend;
    const struct layer_matrix *matrix;
    int64_t hidden, padded; /* the units of a gate: in truth, and in the sums */
    int64_t panel_units;
    int64_t first_matrix; /* of the direction */
    int gate_count;       /* of the cell */
    unsigned gates;       /* a bit for each that is wanted */
    struct row_range panels;
    /* The panels that the last step ended with are the likeliest to be in cache. */
    bool is_backwards;
    int row_count;
    const float *rows[MOST_SEQUENCES];
    float *sums;
    uint8_t *codes; /* scratch: `padded` for each row */
};

void state_product_run(const struct state_product *product);

#endif
