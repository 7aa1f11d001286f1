/* Attention, one head at a time: its scores never leave the cache. */
#include "ops/fused/attention.h"
#include "backend/cpu/gemm.h"

/* Query rows whose scores are held at once. A multiple of every tile's height. */
enum {
    SCORE_ROWS = 24
};

struct attention_args {
    const struct cpu_kernels *kernels;
    struct attention_geometry geometry;
    struct fused_attention_params params;
    int64_t parts; /* of a head's queries, when heads are too few to share */
    int64_t units, tasks;
    int64_t key_floats, value_floats, thread_floats; /* of the scratch memory */
};

static const float *head_of(const void *data, const int64_t *strides, int64_t image, int64_t head)
{
    return data ? (const float *)data + image * strides[0] + head * strides[1] : NULL;
}

static void attend(const struct step_call *call, int64_t unit, float *scratch)
{
    const struct attention_args *args = call->args;
    const struct attention_geometry *g = &args->geometry;
    const int64_t(*strides)[4] = g->strides;
    int64_t head = unit / args->parts % g->heads;
    int64_t image = unit / args->parts / g->heads;
    const float *inputs[ATTENTION_INPUT_COUNT];
    float *output =
        (float *)call->outputs[0] + image * g->output_strides[0] + head * g->output_strides[1];
    float *keys = scratch;
    float *values = keys + args->key_floats;
    float *scores = values + args->value_floats;
    int64_t end = share_start(g->queries, args->parts, unit % args->parts + 1);

    for (int i = 0; i < ATTENTION_INPUT_COUNT; i++)
        inputs[i] = head_of(call->inputs[i], strides[i], image, head);
    gemm_pack(args->kernels,
              &(struct matrix){inputs[ATTENTION_KEYS], g->depth, g->keys,
                               strides[ATTENTION_KEYS][2], strides[ATTENTION_KEYS][3]},
              keys);
    gemm_pack(args->kernels,
              &(struct matrix){inputs[ATTENTION_VALUES], g->keys, g->value_depth,
                               strides[ATTENTION_VALUES][2], strides[ATTENTION_VALUES][3]},
              values);
    for (int64_t first = share_start(g->queries, args->parts, unit % args->parts); first < end;
         first += SCORE_ROWS) {
        int64_t rows = min64(SCORE_ROWS, end - first);
        int64_t query_stride = strides[ATTENTION_QUERY][2],
                mask_stride = strides[ATTENTION_MASK][2];
        const float *mask = inputs[ATTENTION_MASK];
        float factors[SCORE_ROWS];

        gemm_small(args->kernels, &(struct small_product){
                                      inputs[ATTENTION_QUERY] + first * query_stride, query_stride,
                                      keys, scores, g->keys, rows, g->depth, g->keys});
        args->kernels->softmax_rows(&(struct softmax_rows){
            scores, mask ? mask + first * mask_stride : NULL, scores, rows, g->keys, mask_stride,
            args->params.scale, args->params.zero_nan, factors});
        gemm_small(args->kernels,
                   &(struct small_product){scores, g->keys, values,
                                           output + first * g->output_strides[2],
                                           g->output_strides[2], rows, g->keys, g->value_depth});
        /* The results are fewer than the scores. */
        for (int64_t i = 0; i < rows; i++) {
            float *result = output + (first + i) * g->output_strides[2];

            args->kernels->binary(SCALAR_MUL, (struct stream_of_floats){result},
                                  (struct stream_of_floats){factors + i, true}, result,
                                  g->value_depth);
        }
    }
}

static void attention_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct attention_args *args = call->args;
    int64_t end = share_start(args->units, args->tasks, task + 1);

    for (int64_t unit = share_start(args->units, args->tasks, task); unit < end; unit++)
        attend(call, unit, (float *)call->scratch + worker * args->thread_floats);
}

static frl_status run_attention(const struct step_call *call)
{
    pool_for(call->pool, ((const struct attention_args *)call->args)->tasks, attention_task, call);
    return FRL_OK;
}

frl_status cpu_plan_attention(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct attention_args args = {.kernels = kernels_of(request->backend),
                                  .params = *(const struct fused_attention_params *)call->params};
    struct attention_geometry *geometry = &args.geometry;

    if (!is_float32_call(request))
        return FRL_OK;
    FRL_TRY(cpu_use_rows(request, ATTENTION_QUERY));
    FRL_TRY(request->use_input(request, ATTENTION_KEYS, NULL));
    FRL_TRY(request->use_input(request, ATTENTION_VALUES, NULL));
    FRL_TRY(cpu_use_rows(request, ATTENTION_MASK));
    request->outputs[0].layout = attention_output_layout(&call->outputs[0].shape);
    *geometry = attention_geometry(call, &request->outputs[0].layout);
    for (int i = 0; i < ATTENTION_INPUT_COUNT; i++)
        attention_strides(&call->inputs[i].shape, &request->inputs[i].layout, geometry->strides[i]);
    if (op_has_input(call, ATTENTION_MASK) && geometry->keys > 1 &&
        geometry->strides[ATTENTION_MASK][3] != 1)
        return FRL_OK;

    int64_t heads = geometry->images * geometry->heads;
    args.parts = min64(ceil_div(request->threads, heads), ceil_div(geometry->queries, SCORE_ROWS));
    args.units = heads * args.parts;
    args.tasks = cpu_task_count(request->threads, args.units, 2 * request->node->op->flops(call));
    args.key_floats =
        round_up(packed_floats(args.kernels, geometry->depth, geometry->keys), LINE_FLOATS);
    args.value_floats =
        round_up(packed_floats(args.kernels, geometry->keys, geometry->value_depth), LINE_FLOATS);
    args.thread_floats =
        args.key_floats + args.value_floats + round_up(SCORE_ROWS * geometry->keys, LINE_FLOATS);
    request->scratch_bytes = (size_t)(request->threads * args.thread_floats) * sizeof(float);
    return step_accept(request, "attention", run_attention, &args, sizeof args);
}
