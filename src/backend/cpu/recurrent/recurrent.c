/* LSTM and GRU with constant weights and the usual activations. One product gives the input's share
 * of every step's gates. Then each task takes a few sequences through one direction. */
#include <math.h>
#include <string.h>

#include "backend/cpu/product/gemm.h"
#include "backend/cpu/recurrent/plans.h"
#include "ops/recurrent/layer.h"

struct recurrent_weights {
    const float *input;      /* [input, directions * width], packed */
    const float *recurrence; /* for each direction, [hidden, width], packed */
};

struct recurrent_args {
    struct gemm_plan plan;
    const struct layer_params *layer;
    struct recurrent_weights weights;
    struct layer_sizes sizes;
    int64_t width, group_size, tasks;
    size_t output_count;
    /* The scratch memory: tables, the input's share, and then each thread's floats. */
    size_t table_bytes;
    int64_t share_floats, thread_floats;
};

/* Of [directions, width, depth], as `details[0]` matrices. */
static frl_status pack_transposed(const struct backend *backend, const struct weight_form *form,
                                  const struct view *weight, struct tensor **out)
{
    const struct cpu_kernels *kernels = kernels_of(backend);
    const int64_t count = form->details[0], depth = weight->shape.dims[2];
    const int64_t columns = shape_span(&weight->shape, 0, 2) / count;
    const int64_t floats = packed_floats(kernels, depth, columns);

    FRL_TRY(tensor_create(FRL_FLOAT32, &(struct shape){2, {count, floats}}, out));
    for (int64_t i = 0; i < count; i++)
        gemm_pack(kernels,
                  &(struct matrix){(const float *)weight->data + i * columns * depth, depth,
                                   columns, 1, depth},
                  (float *)(*out)->view.data + i * floats);
    return FRL_OK;
}

static void apply(const struct cpu_kernels *kernels, enum scalar_code code, const float *input,
                  float *output, int64_t count)
{
    kernels->unary((struct scalar_function){.code = code}, input, output, count);
}

static void combine(const struct cpu_kernels *kernels, enum scalar_code code, float *values,
                    const float *others, int64_t count)
{
    kernels->binary(code, (struct stream_of_floats){values}, (struct stream_of_floats){others},
                    values, count);
}

/* `share` is the input's part of the gates, and `gates` the state's; both have their biases. */
static void lstm_update(const struct cpu_kernels *kernels, int64_t hidden, const float *share,
                        float *gates, float *h, float *c)
{
    float *input = gates, *output = gates + hidden, *forget = gates + 2 * hidden;
    float *candidate = gates + 3 * hidden;

    combine(kernels, SCALAR_ADD, gates, share, 4 * hidden);
    apply(kernels, SCALAR_SIGMOID, gates, gates, 3 * hidden);
    apply(kernels, SCALAR_TANH, candidate, candidate, hidden);
    combine(kernels, SCALAR_MUL, candidate, input, hidden);
    combine(kernels, SCALAR_MUL, c, forget, hidden);
    combine(kernels, SCALAR_ADD, c, candidate, hidden);
    apply(kernels, SCALAR_TANH, c, h, hidden);
    combine(kernels, SCALAR_MUL, h, output, hidden);
}

static void gru_update(const struct cpu_kernels *kernels, int64_t hidden, const float *share,
                       float *gates, float *h)
{
    float *update = gates, *reset = gates + hidden, *candidate = gates + 2 * hidden;

    combine(kernels, SCALAR_ADD, gates, share, 2 * hidden);
    apply(kernels, SCALAR_SIGMOID, gates, gates, 2 * hidden);
    combine(kernels, SCALAR_MUL, candidate, reset, hidden);
    combine(kernels, SCALAR_ADD, candidate, share + 2 * hidden, hidden);
    apply(kernels, SCALAR_TANH, candidate, candidate, hidden);
    combine(kernels, SCALAR_SUB, h, candidate, hidden);
    combine(kernels, SCALAR_MUL, h, update, hidden);
    combine(kernels, SCALAR_ADD, h, candidate, hidden);
}

/* Some sequences of the batch, in one direction. */
struct pass {
    int64_t direction, first, count;
    float *states[2]; /* h and c, each [count, hidden] */
    float *gates;     /* [count, width] */
};

static void take_step(const struct step_call *call, const struct pass *pass, int64_t time)
{
    const struct recurrent_args *args = call->args;
    const struct cpu_kernels *kernels = args->plan.kernels;
    const int64_t hidden = args->sizes.hidden, width = args->width;
    const float *biases = call->inputs[LAYER_B];
    float *shares = (float *)((char *)call->scratch + args->table_bytes);

    gemm_small(kernels,
               &(struct small_product){pass->states[0], hidden,
                                       args->weights.recurrence +
                                           pass->direction * packed_floats(kernels, hidden, width),
                                       pass->gates, width, pass->count, hidden, width});
    for (int64_t i = 0; i < pass->count; i++) {
        float *share = shares + (time * args->sizes.batch + pass->first + i) * args->plan.columns +
                       pass->direction * width;
        float *gates = pass->gates + i * width, *h = pass->states[0] + i * hidden;

        if (biases) {
            combine(kernels, SCALAR_ADD, share, biases + 2 * pass->direction * width, width);
            combine(kernels, SCALAR_ADD, gates, biases + (2 * pass->direction + 1) * width, width);
        }
        if (args->layer->cell == CELL_LSTM)
            lstm_update(kernels, hidden, share, gates, h, pass->states[1] + i * hidden);
        else
            gru_update(kernels, hidden, share, gates, h);
    }
}

static void pass_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct recurrent_args *args = call->args;
    const struct layer_sizes sizes = args->sizes;
    const int64_t directions = args->layer->direction_count;
    const int64_t state_count = args->layer->cell == CELL_LSTM ? 2 : 1;
    float *scratch = (float *)((char *)call->scratch + args->table_bytes) + args->share_floats +
                     worker * args->thread_floats;
    struct pass pass = {task % directions, task / directions * args->group_size};

    pass.count = min64(args->group_size, sizes.batch - pass.first);
    pass.gates = scratch + 2 * pass.count * sizes.hidden;
    const bool reversed = args->layer->ends_reversed && pass.direction == directions - 1;
    const int64_t at = (pass.direction * sizes.batch + pass.first) * sizes.hidden;
    const size_t bytes = (size_t)(pass.count * sizes.hidden) * sizeof(float);

    for (int64_t i = 0; i < state_count; i++) {
        const float *initial = call->inputs[LAYER_INITIAL_H + i];

        pass.states[i] = scratch + i * pass.count * sizes.hidden;
        if (initial)
            memcpy(pass.states[i], initial + at, bytes);
        else
            memset(pass.states[i], 0, bytes);
    }
    for (int64_t step = 0; step < sizes.steps; step++) {
        int64_t time = reversed ? sizes.steps - 1 - step : step;

        take_step(call, &pass, time);
        memcpy((float *)call->outputs[LAYER_Y] + time * directions * sizes.batch * sizes.hidden +
                   at,
               pass.states[0], bytes);
    }
    /* As in ONNX Runtime, zeros are an empty sequence's final state. */
    for (size_t i = LAYER_FINAL_H; i < args->output_count; i++) {
        if (sizes.steps == 0)
            memset(pass.states[i - LAYER_FINAL_H], 0, bytes);
        memcpy((float *)call->outputs[i] + at, pass.states[i - LAYER_FINAL_H], bytes);
    }
}

static frl_status run_recurrent(const struct step_call *call)
{
    const struct recurrent_args *args = call->args;
    struct gemm_job job = {.plan = &args->plan,
                           .input = call->inputs[LAYER_X],
                           .packed = args->weights.input,
                           .output = (float *)((char *)call->scratch + args->table_bytes),
                           .tables = call->scratch};

    if (args->plan.rows > 0)
        gemm_run(&job, call->pool);
    pool_for(call->pool, args->tasks, pass_task, call);
    return FRL_OK;
}

static frl_status plan_recurrent(struct step_request *request)
{
    const struct layer_params *layer = request->node->params;
    const struct layer_sizes sizes = layer_sizes_of(request->call);
    const int64_t width = layer->gate_count * sizes.hidden;
    struct recurrent_args args = {
        .plan = gemm_plain(kernels_of(request->backend), sizes.steps * sizes.batch, sizes.input,
                           layer->direction_count * width),
        .layer = layer,
        .weights = *(const struct recurrent_weights *)request->state,
        .sizes = sizes,
        .width = width,
        .group_size = clamp64(ceil_div(sizes.batch * layer->direction_count, request->threads), 1,
                              2 * MAX_TILE_ROWS),
        .output_count = request->call->output_count,
    };
    const struct shape shares = {2, {args.plan.rows, args.plan.columns}};

    FRL_TRY(shape_check(&shares));
    for (size_t i = 0; i < request->call->input_count; i++)
        FRL_TRY(i == LAYER_W || i == LAYER_R ? FRL_OK : step_use_row_major(request, i));
    args.tasks = ceil_div(sizes.batch, args.group_size) * layer->direction_count;
    args.table_bytes = args.plan.rows > 0 ? gemm_schedule(&args.plan, request->threads) : 0;
    args.share_floats = round_up(shape_count(&shares), LINE_FLOATS);
    args.thread_floats = round_up(args.group_size * (2 * sizes.hidden + width), LINE_FLOATS);
    request->scratch_bytes =
        args.table_bytes +
        (size_t)(args.share_floats + request->threads * args.thread_floats) * sizeof(float);
    return step_accept(request, "recurrent", run_recurrent, &args, sizeof args);
}

static bool is_usual(const struct node *node)
{
    const struct layer_params *layer = node->params;
    const bool is_lstm = layer->cell == CELL_LSTM;

    for (int direction = 0; direction < layer->direction_count; direction++) {
        for (int i = 0; i < 2 + is_lstm; i++) {
            if (layer->activations[direction][i].function != (i == 0 ? GATE_SIGMOID : GATE_TANH))
                return false;
        }
    }
    for (int i = LAYER_W; i <= LAYER_R; i++) {
        const struct view *view =
            node->inputs[i]->constant ? &node->inputs[i]->constant->view : NULL;

        if (!view || dtype_computed(view->dtype) != FRL_FLOAT32 || view->shape.rank != 3 ||
            shape_count(&view->shape) == 0)
            return false;
    }
    return !layer->batch_first && isinf(layer->clip) && !node->inputs[LAYER_LENGTHS] &&
           (is_lstm ? !layer->input_forget && !node->inputs[LAYER_PEEPHOLES]
                    : layer->linear_before_reset);
}

frl_status cpu_lower_recurrent(struct lowering *lowering, const struct node *node,
                               struct kernel *out)
{
    const struct constant *recurrence = node->inputs[LAYER_R]->constant;
    const void *packed[2] = {NULL};
    struct recurrent_weights *weights = NULL;

    if (!is_usual(node))
        return FRL_OK;
    FRL_TRY(lowering->pack(lowering, node->inputs[LAYER_W]->constant,
                           &(struct weight_form){pack_transposed, {1}}, &packed[0]));
    FRL_TRY(lowering->pack(lowering, recurrence,
                           &(struct weight_form){pack_transposed, {recurrence->view.shape.dims[0]}},
                           &packed[1]));
    FRL_TRY(REGION_NEW(lowering->region, weights, 1));
    *weights = (struct recurrent_weights){packed[0], packed[1]};
    *out = (struct kernel){plan_recurrent, weights, INPUT_BIT(LAYER_W) | INPUT_BIT(LAYER_R)};
    return FRL_OK;
}
