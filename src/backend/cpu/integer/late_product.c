/* Products whose second factor is known only at run time, as in attention. A task packs it for
 * itself, and takes some rows of one product of the batch. */
#include <string.h>

#include "backend/cpu/integer/layer.h"

struct late_args {
    struct gemm_plan plan; /* of one product */
    struct layer_finish finish;
    struct late_weights weights;
    int weight_input, weight_zero; /* among the node's inputs; -1 for no zero point */
    struct walk batch;             /* the first factors, and the second; a row for each product */
    int64_t row_stride, column_stride; /* of a first factor */
    int64_t parts, units, tasks;       /* a unit is one of the parts of a product's rows */
    /* After the finish's scratch memory, each thread has, in order: two lists by column, the
     * product's table, the packed weights, and the rows. */
    size_t table_bytes, thread_bytes;
};

struct late_job {
    const struct step_call *call;
    struct integer_epilogue epilogue;
    uint8_t zero;
    int weight_zero;
};

/* As unsigned bytes in whole words. */
static void copy_rows(const struct late_job *job, const uint8_t *source, int64_t count,
                      uint8_t *rows)
{
    const struct late_args *args = job->call->args;
    const int64_t stride = args->plan.depth * WORD_BYTES;
    const struct walk walk = walk_of_copy(
        &(struct shape){2, {count, args->weights.depth}}, &(struct layout){.strides = {stride, 1}},
        &(struct layout){.strides = {args->row_stride, args->column_stride}});

    if (stride != args->weights.depth)
        memset(rows, job->zero ^ (args->finish.is_signed ? SIGN_BIT : 0), (size_t)(count * stride));
    walk_copy(&walk, 1, rows, source, NULL);
    if (args->finish.is_signed)
        code_kernels_of(&args->weights.cpu->backend)->flip_signs(rows, rows, count * stride);
}

static void pack_factor(const struct late_job *late, int64_t offset, char *scratch,
                        struct integer_job *job)
{
    const struct late_args *args = late->call->args;
    const size_t list_bytes = args->finish.list_bytes;
    uint32_t *offsets = memset(scratch, 0, list_bytes), *zeros = (uint32_t *)(scratch + list_bytes);
    const struct integer_weights *weights = late_weights_pack(
        &args->weights, (const uint8_t *)late->call->inputs[args->weight_input] + offset,
        late->weight_zero, scratch + 2 * list_bytes + args->table_bytes);

    for (int64_t c = 0; c < args->plan.columns; c++)
        zeros[c] = (uint32_t)late->weight_zero;
    job->matrix = integer_matrix_of(weights, zeros);
    job->gemm.packed = weights->panels;
    job->epilogue.offsets = offsets;
    integer_add_zero_terms(&job->matrix, late->zero, 0, args->plan.columns, offsets);
}

static void *element_at(enum element_kind kind, const void *data, int64_t at)
{
    return data ? (char *)data + at * (kind == ELEMENTS_BYTES ? 1 : WORD_BYTES) : NULL;
}

static void late_task(const void *context, int64_t task, int worker)
{
    const struct late_job *late = context;
    const struct late_args *args = late->call->args;
    const struct integer_epilogue *whole = &late->epilogue;
    const int64_t end = share_start(args->units, args->tasks, task + 1);
    char *scratch = (char *)late->call->scratch + args->finish.scratch_bytes +
                    (size_t)worker * args->thread_bytes;
    char *table = scratch + 2 * args->finish.list_bytes;
    uint8_t *rows = (uint8_t *)table + args->table_bytes + args->weights.bytes;
    struct integer_job job = {
        {.plan = &args->plan, .input = (const float *)rows, .tables = (const float **)table},
        .kernels = sum_kernels_of(&args->weights.cpu->backend),
        *whole};

    for (int64_t unit = share_start(args->units, args->tasks, task), packed = 0; unit < end;
         unit++) {
        const int64_t first = share_start(args->plan.rows, args->parts, unit % args->parts);
        const int64_t count =
            share_start(args->plan.rows, args->parts, unit % args->parts + 1) - first;
        const int64_t at = (unit / args->parts * args->plan.rows + first) * args->plan.columns;
        int64_t offsets[WALK_MAX_OPERANDS];

        walk_offsets(&args->batch, unit / args->parts, offsets);
        if (!job.gemm.packed || offsets[1] != packed)
            pack_factor(late, packed = offsets[1], scratch, &job);
        copy_rows(late,
                  (const uint8_t *)late->call->inputs[args->finish.layer->input] + offsets[0] +
                      first * args->row_stride,
                  count, rows);
        job.epilogue.output = element_at(whole->output_kind, whole->output, at);
        job.epilogue.residual = element_at(whole->residual_kind, whole->residual, at);
        job.gemm.output = whole->output_kind == ELEMENTS_FLOAT ? job.epilogue.output : NULL;
        gemm_run_rows(&job.gemm, 0, count, 0);
    }
}

static frl_status run_late_product(const struct step_call *call)
{
    const struct late_args *args = call->args;
    struct late_job job = {call, layer_finish_bind(&args->finish, call, call->scratch),
                           layer_input_zero(&args->finish, call)};

    if (args->weight_zero >= 0)
        job.weight_zero = (int)element_get_int(args->weights.is_signed ? FRL_INT8 : FRL_UINT8,
                                               call->inputs[args->weight_zero], 0);
    pool_for(call->pool, args->tasks, late_task, &job);
    return FRL_OK;
}

static bool suits(const struct op_call *call, const struct integer_product *product)
{
    for (enum product_role role = ROLE_A_ZERO; role < ROLE_COUNT; role++) {
        const struct view *view = &product->operands[role].view;

        if (view->dtype != FRL_UNDEFINED && (role == ROLE_BIAS || shape_count(&view->shape) != 1))
            return false;
    }
    return product->operands[ROLE_A].view.shape.rank >= 2 &&
           product->operands[ROLE_B].view.shape.rank >= 2 &&
           product->k <= MOST_TAP_WORDS * WORD_BYTES && product->k * product->n < INT32_MAX / 2 &&
           !op_has_input(call, INTEGER_ADDED_BIAS);
}

/* The layer's lists by column leave everything to the two scales. */
static frl_status complete_layer(struct step_request *request, int64_t columns,
                                 struct lowered_layer **out)
{
    uint32_t *zeros = NULL;
    float *floats = NULL;

    FRL_TRY(REGION_NEW(request->region, *out, 1));
    FRL_TRY(REGION_NEW(request->region, zeros, columns));
    FRL_TRY(REGION_NEW(request->region, floats, 2 * columns));
    for (int64_t c = 0; c < columns; c++)
        floats[c] = 1;
    **out = *(const struct lowered_layer *)request->state;
    (*out)->columns = columns;
    (*out)->integer_biases = zeros;
    (*out)->weight_scales = floats;
    (*out)->biases = floats + columns;
    return FRL_OK;
}

/* Adds the factor's matrices to the batch, and gives the layout of one. */
static frl_status use_factor(struct step_request *request, int index, struct walk *batch,
                             struct layout *out)
{
    struct shape matrices = request->call->inputs[index].shape;
    const struct layout *layout = &request->inputs[index].layout;

    FRL_TRY(request->use_input(request, (size_t)index, NULL));
    *out = (struct layout){
        .strides = {layout->strides[matrices.rank - 2], layout->strides[matrices.rank - 1]}};
    matrices.dims[--matrices.rank - 1] = 1;
    walk_add(batch, &matrices, layout);
    return FRL_OK;
}

frl_status integer_late_product_plan(struct step_request *request)
{
    const uint8_t *places =
        ((const struct lowered_layer *)request->state)->params.layer.layer->inputs;
    struct late_args args = {.weight_input = places[ROLE_B] - 1,
                             .weight_zero = places[ROLE_B_ZERO] - 1};
    struct lowered_layer *layer = NULL;
    struct integer_product product;
    struct layout first, second;

    FRL_TRY(integer_layer_resolve(request->call, &product, &(struct view){0}));
    if (!suits(request->call, &product))
        return FRL_OK;
    const int64_t count = shape_count(&product.batch);

    FRL_TRY(complete_layer(request, product.n, &layer));
    FRL_TRY(layer_finish_plan(request, layer, &args.finish));
    FRL_TRY(request->use_input(request, (size_t)args.weight_zero, NULL));
    args.weight_zero =
        op_has_input(request->call, (size_t)args.weight_zero) ? args.weight_zero : -1;
    product.batch.dims[product.batch.rank++] = 1;
    args.batch = walk_start(&product.batch);
    FRL_TRY(use_factor(request, layer->input, &args.batch, &first));
    FRL_TRY(use_factor(request, args.weight_input, &args.batch, &second));
    args.row_stride = first.strides[0];
    args.column_stride = first.strides[1];
    args.weights = late_weights_plan(
        request->backend,
        &(struct view){product.operands[ROLE_B].view.dtype, {2, {product.k, product.n}}}, &second);
    args.plan = gemm_plain(kernels_of(request->backend), product.m, ceil_div(product.k, WORD_BYTES),
                           product.n);
    args.plan.multiply_stack = integer_multiply_stack;
    args.plan.activation.rest = args.finish.activation;
    args.table_bytes = gemm_schedule(&args.plan, 1);
    args.parts = min64(ceil_div(request->threads, count), args.plan.tiles);
    args.units = count * args.parts;
    args.tasks = cpu_task_count(request->threads, args.units, integer_layer_flops(request->call));
    args.thread_bytes =
        2 * args.finish.list_bytes + args.table_bytes + args.weights.bytes +
        (size_t)round_up(ceil_div(product.m, args.parts) * args.plan.depth, LINE_FLOATS) *
            WORD_BYTES;
    request->scratch_bytes =
        args.finish.scratch_bytes + (size_t)request->threads * args.thread_bytes;
    return step_accept(request, "matmul_int8", run_late_product, &args, sizeof args);
}
