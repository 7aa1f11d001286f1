/* The portable matrix products. */
#include "ops/core/matmul.h"

/* Columns summed at once, on the stack. */
enum {
    STRIP = 128
};

/* Element (i, j) is at offset + i * row_stride + j * column_stride. */
struct matrix {
    const void *data;
    int64_t offset, row_stride, column_stride;
};

struct product {
    frl_dtype dtype;
    int64_t m, n, k;
    struct matrix a, b, addend;
    double alpha, beta;
    void *output;
    struct walk batches;
};

static int64_t at(const struct matrix *matrix, int64_t row, int64_t column)
{
    return matrix->offset + row * matrix->row_stride + column * matrix->column_stride;
}

static void real_strip(const struct product *product, int64_t row, int64_t first,
                       int64_t output_row)
{
    frl_dtype dtype = product->dtype;
    int64_t count = min64(STRIP, product->n - first);
    int64_t step = product->b.column_stride;
    double sums[STRIP] = {0};

    for (int64_t i = 0; i < product->k; i++) {
        double left = element_get(dtype, product->a.data, at(&product->a, row, i));
        int64_t start = at(&product->b, i, first);

        for (int64_t j = 0; j < count && dtype == FRL_FLOAT32; j++)
            sums[j] += left * ((const float *)product->b.data)[start + j * step];
        for (int64_t j = 0; j < count && dtype != FRL_FLOAT32; j++)
            sums[j] += left * element_get(dtype, product->b.data, start + j * step);
    }
    for (int64_t j = 0; j < count; j++) {
        double value = product->alpha * sums[j];

        if (product->addend.data)
            value += product->beta *
                     element_get(dtype, product->addend.data, at(&product->addend, row, first + j));
        element_set(dtype, product->output, output_row + first + j, value);
    }
}

/* Integers wrap, exactly. */
static void integer_strip(const struct product *product, int64_t row, int64_t first,
                          int64_t output_row)
{
    frl_dtype dtype = product->dtype;

    for (int64_t j = first; j < min64(first + STRIP, product->n); j++) {
        uint64_t sum = 0;

        for (int64_t i = 0; i < product->k; i++) {
            sum += (uint64_t)element_get_int(dtype, product->a.data, at(&product->a, row, i)) *
                   (uint64_t)element_get_int(dtype, product->b.data, at(&product->b, i, j));
        }
        if (product->addend.data)
            sum += (uint64_t)element_get_int(dtype, product->addend.data,
                                             at(&product->addend, row, j));
        element_set_int(dtype, product->output, output_row + j, (int64_t)sum);
    }
}

static void multiply_row(const void *context, int64_t index, int worker)
{
    struct product product = *(const struct product *)context;
    bool exact = dtype_in(product.dtype, DTYPES_INTEGER) && product.alpha == 1 && product.beta == 1;
    int64_t offsets[WALK_MAX_OPERANDS] = {0};

    walk_offsets(&product.batches, index / product.m, offsets);
    product.a.offset = offsets[1];
    product.b.offset = offsets[2];
    product.addend.offset = offsets[3];
    for (int64_t first = 0; first < product.n; first += STRIP)
        (exact ? integer_strip : real_strip)(&product, index % product.m, first, index * product.n);
}

frl_status matmul_shape(const struct op_call *call)
{
    struct matmul_geometry geometry;

    FRL_TRY(matmul_resolve(&call->inputs[0].shape, &call->inputs[1].shape, &geometry));
    call->outputs[0] = (struct view){call->inputs[0].dtype, geometry.output, NULL};
    return FRL_OK;
}

double matmul_flops(const struct op_call *call)
{
    const struct shape *a = &call->inputs[0].shape;

    return 2 * (double)shape_count(&call->outputs[0].shape) * (double)a->dims[a->rank - 1];
}

static frl_status matmul_run(const struct op_call *call)
{
    const struct view *a = &call->inputs[0];
    const struct view *b = &call->inputs[1];
    struct matmul_geometry geometry;

    FRL_TRY(matmul_resolve(&a->shape, &b->shape, &geometry));
    struct product product = {
        .dtype = a->dtype,
        .m = geometry.m,
        .n = geometry.n,
        .k = geometry.k,
        .a = {a->data, 0, geometry.k, 1},
        .b = {b->data, 0, geometry.n, 1},
        .alpha = 1,
        .beta = 1,
        .output = call->outputs[0].data,
        .batches = matmul_batches(&geometry, &a->shape, NULL, &b->shape, NULL),
    };
    pool_for(call->pool, shape_count(&geometry.batch) * geometry.m, multiply_row, &product);
    return FRL_OK;
}

const struct op op_matmul = {
    .name = "MatMul",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .same_type = INPUT_BIT(1),
    .flags = OP_WIDENS_HALF,
    .shape = matmul_shape,
    .run = matmul_run,
    .flops = matmul_flops,
};

frl_status gemm_parse(const struct node *node, struct region *region, void *params)
{
    struct gemm_params *gemm = params;

    *gemm = (struct gemm_params){.alpha = 1, .beta = 1};
    FRL_TRY(attribute_float(node, "alpha", &gemm->alpha));
    FRL_TRY(attribute_float(node, "beta", &gemm->beta));
    FRL_TRY(attribute_bool(node, "transA", &gemm->transpose_a));
    return attribute_bool(node, "transB", &gemm->transpose_b);
}

/* A as the product reads it: [batch..., m, k]. One of rank 1 is a single row. */
struct left_factor {
    struct shape shape;
    struct layout layout;
};

static struct left_factor left_factor_of(const struct op_call *call)
{
    const struct shape *a = &call->inputs[0].shape;
    struct shape shape = a->rank > 1 ? *a : (struct shape){2, {1, shape_count(a)}};
    struct left_factor left = {shape, layout_row_major(&shape)};
    int last = shape.rank - 1;

    if (((const struct gemm_params *)call->params)->transpose_a && a->rank > 1) {
        left.shape.dims[last - 1] = shape.dims[last];
        left.shape.dims[last] = shape.dims[last - 1];
        left.layout.strides[last - 1] = 1;
        left.layout.strides[last] = shape.dims[last];
    }
    return left;
}

static frl_status gemm_shape(const struct op_call *call)
{
    const struct gemm_params *gemm = call->params;
    const struct shape *a = &call->inputs[0].shape;
    const struct shape *b = &call->inputs[1].shape;
    const struct shape *addend = &call->inputs[2].shape;
    struct shape output = a->rank > 1 ? left_factor_of(call).shape : *a;

    OP_CHECK((call->opset >= GEMM_ANY_RANK_SINCE ? a->rank > 0 : a->rank == 2) && b->rank == 2 &&
                 output.dims[a->rank - 1] == b->dims[gemm->transpose_b],
             "%s%s cannot be multiplied by %s%s", shape_format(a).text,
             gemm->transpose_a ? " transposed" : "", shape_format(b).text,
             gemm->transpose_b ? " transposed" : "");
    output.dims[a->rank - 1] = b->dims[!gemm->transpose_b];
    OP_CHECK(shape_broadcasts_to(addend, &output), "C, %s, does not broadcast to %s",
             shape_format(addend).text, shape_format(&output).text);
    call->outputs[0] = (struct view){call->inputs[0].dtype, output, NULL};
    return FRL_OK;
}

static double gemm_flops(const struct op_call *call)
{
    const struct gemm_params *gemm = call->params;

    return 2 * (double)shape_count(&call->outputs[0].shape) *
           (double)call->inputs[1].shape.dims[gemm->transpose_b];
}

static frl_status gemm_run(const struct op_call *call)
{
    const struct gemm_params *gemm = call->params;
    const struct view *b = &call->inputs[1];
    const struct view *addend = &call->inputs[2];
    struct left_factor left = left_factor_of(call);
    struct shape output = left.shape;
    int last = output.rank - 1;

    output.dims[last] = b->shape.dims[!gemm->transpose_b];
    struct layout own = layout_row_major(&addend->shape);
    struct layout spread = layout_broadcast(&addend->shape, &own, &output);
    struct shape batch = output;

    batch.rank -= 2;
    struct product product = {
        .dtype = b->dtype,
        .m = output.dims[last - 1],
        .n = output.dims[last],
        .k = left.shape.dims[last],
        .a = {call->inputs[0].data, 0, left.layout.strides[last - 1], left.layout.strides[last]},
        .b = {b->data, 0, gemm->transpose_b ? 1 : b->shape.dims[1],
              gemm->transpose_b ? b->shape.dims[1] : 1},
        .addend = {gemm->beta != 0 ? addend->data : NULL, 0, spread.strides[last - 1],
                   spread.strides[last]},
        .alpha = gemm->alpha,
        .beta = gemm->beta,
        .output = call->outputs[0].data,
        .batches = walk_start(&batch),
    };

    walk_add(&product.batches, &batch, NULL);
    walk_add(&product.batches, &batch, &left.layout);
    walk_add(&product.batches, &(struct shape){0}, NULL);
    walk_add(&product.batches, &batch, &spread);
    /* A walk counts rows, so each batch must be one. */
    product.batches.shape.dims[product.batches.shape.rank++] = 1;
    pool_for(call->pool, shape_count(&batch) * product.m, multiply_row, &product);
    return FRL_OK;
}

const struct op op_gemm = {
    .name = "Gemm",
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .same_type = INPUT_BIT(1) | INPUT_BIT(2),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct gemm_params),
    .parse = gemm_parse,
    .shape = gemm_shape,
    .run = gemm_run,
    .flops = gemm_flops,
};
