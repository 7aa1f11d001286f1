/* Building and running cuDNN's descriptors. */
#include "backend/cuda/dnn_graph.h"

enum {
    MOST_ENGINES = 48,
    MOST_OPERATIONS = 4,
    MOST_WORKSPACE = 512 << 20
};

/* A descriptor is made from a list of these, which ends with a count of 0. */
struct setting {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
};

#define DESCRIPTOR(name, address)                       \
    {                                                   \
        name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, address \
    }
#define INTEGERS(name, count, values)         \
    {                                         \
        name, CUDNN_TYPE_INT64, count, values \
    }
#define SETTINGS(...) ((const struct setting[]){__VA_ARGS__, {0}})

static const cudnnDataType_t float32_type = CUDNN_DATA_FLOAT;

/* The first failure sticks, and later steps do nothing: so a graph is checked once, at its end. */
struct builder {
    struct dnn_plan *plan;
    cudnnHandle_t handle;
    cudnnDataType_t type;
    cudnnStatus_t status;
    cudnnBackendDescriptor_t operations[MOST_OPERATIONS];
    int operation_count;
};

static void destroy_descriptor(cudnnBackendDescriptor_t *descriptor)
{
    if (*descriptor)
        vendor.cudnnBackendDestroyDescriptor(FRL_MOVE(*descriptor));
}

#define SCOPED_DESCRIPTOR(name) \
    __attribute__((cleanup(destroy_descriptor))) cudnnBackendDescriptor_t name = NULL

static cudnnStatus_t make(cudnnBackendDescriptorType_t type, const struct setting *settings,
                          cudnnBackendDescriptor_t *out)
{
    cudnnStatus_t status = vendor.cudnnBackendCreateDescriptor(type, out);

    for (; status == CUDNN_STATUS_SUCCESS && settings->count; settings++)
        status = vendor.cudnnBackendSetAttribute(*out, settings->name, settings->type,
                                                 settings->count, settings->values);
    return status == CUDNN_STATUS_SUCCESS ? vendor.cudnnBackendFinalize(*out) : status;
}

static cudnnBackendDescriptor_t add(struct builder *builder, cudnnBackendDescriptorType_t type,
                                    const struct setting *settings)
{
    cudnnBackendDescriptor_t *place =
        &builder->plan->descriptors[builder->plan->descriptor_count++];

    if (builder->status == CUDNN_STATUS_SUCCESS)
        builder->status = make(type, settings, place);
    return *place;
}

/* Ids from DNN_OPERAND_COUNT on are intermediate results, which stay in float32 and in registers.
 */
static cudnnBackendDescriptor_t add_tensor(struct builder *builder, int64_t id,
                                           const struct shape *shape)
{
    const int64_t alignment = OPERAND_ALIGNMENT;
    struct layout layout = layout_channels_last(shape);
    bool is_virtual = id >= DNN_OPERAND_COUNT;

    return add(builder, CUDNN_BACKEND_TENSOR_DESCRIPTOR,
               SETTINGS({CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1,
                         is_virtual ? &float32_type : &builder->type},
                        INTEGERS(CUDNN_ATTR_TENSOR_DIMENSIONS, 4, shape->dims),
                        INTEGERS(CUDNN_ATTR_TENSOR_STRIDES, 4, layout.strides),
                        INTEGERS(CUDNN_ATTR_TENSOR_UNIQUE_ID, 1, &id),
                        INTEGERS(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1, &alignment),
                        {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &is_virtual}));
}

/* The result of the operation that is added next. */
static cudnnBackendDescriptor_t add_result(struct builder *builder,
                                           const struct dnn_problem *problem)
{
    bool is_last =
        builder->operation_count == problem->has_residual + problem->has_bias + problem->has_relu;

    return add_tensor(builder, is_last ? DNN_OUTPUT : DNN_OPERAND_COUNT + builder->operation_count,
                      &problem->output);
}

static cudnnBackendDescriptor_t add_convolution(struct builder *builder,
                                                const struct dnn_problem *problem)
{
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    const struct window_axis *y = &problem->axes[0];
    const struct window_axis *x = &problem->axes[1];
    const int64_t figures[][2] = {{y->pad_before, x->pad_before},
                                  {y->pad_after, x->pad_after},
                                  {y->dilation, x->dilation},
                                  {y->stride, x->stride}};
    const int64_t rank = 2;
    const float factors[] = {1, 0};
    cudnnBackendDescriptor_t input = add_tensor(builder, DNN_INPUT, &problem->input);
    cudnnBackendDescriptor_t weights = add_tensor(builder, DNN_WEIGHTS, &problem->weights);
    cudnnBackendDescriptor_t result = add_result(builder, problem);
    cudnnBackendDescriptor_t window =
        add(builder, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
            SETTINGS({CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &float32_type},
                     {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
                     INTEGERS(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 1, &rank),
                     INTEGERS(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 2, figures[0]),
                     INTEGERS(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 2, figures[1]),
                     INTEGERS(CUDNN_ATTR_CONVOLUTION_DILATIONS, 2, figures[2]),
                     INTEGERS(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 2, figures[3])));

    builder->operations[builder->operation_count++] =
        add(builder, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            SETTINGS(
                DESCRIPTOR(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, &input),
                DESCRIPTOR(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, &weights),
                DESCRIPTOR(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, &result),
                DESCRIPTOR(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, &window),
                {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1, &factors[0]},
                {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 1, &factors[1]}));
    return result;
}

/* Adds `addend`, or applies ReLU if that is NULL. */
static cudnnBackendDescriptor_t add_pointwise(struct builder *builder,
                                              const struct dnn_problem *problem,
                                              cudnnBackendDescriptor_t input,
                                              cudnnBackendDescriptor_t addend)
{
    const cudnnPointwiseMode_t mode = addend ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD;
    cudnnBackendDescriptor_t result = add_result(builder, problem);
    cudnnBackendDescriptor_t function =
        add(builder, CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
            SETTINGS({CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode},
                     {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, 1, &float32_type}));

    builder->operations[builder->operation_count++] =
        add(builder, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
            SETTINGS(DESCRIPTOR(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, &function),
                     DESCRIPTOR(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, &input),
                     DESCRIPTOR(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, &result),
                     {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                      addend != NULL, &addend}));
    return result;
}

static cudnnBackendDescriptor_t add_graph(struct builder *builder,
                                          const struct dnn_problem *problem)
{
    cudnnBackendDescriptor_t value = add_convolution(builder, problem);

    if (problem->has_residual)
        value = add_pointwise(builder, problem, value,
                              add_tensor(builder, DNN_RESIDUAL, &problem->output));
    if (problem->has_bias)
        value = add_pointwise(
            builder, problem, value,
            add_tensor(builder, DNN_BIAS, &(struct shape){4, {1, problem->output.dims[1], 1, 1}}));
    if (problem->has_relu)
        add_pointwise(builder, problem, value, NULL);
    return add(builder, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
               SETTINGS({CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &builder->handle},
                        {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                         builder->operation_count, builder->operations}));
}

/* An engine's notes of one kind, as bits; all of them if they cannot be read. */
static uint64_t notes_of(cudnnBackendDescriptor_t engine, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, int64_t most)
{
    int notes[64] = {0};
    int64_t count = 0;
    uint64_t bits = 0;

    if (vendor.cudnnBackendGetAttribute(engine, name, type, most, &count, notes) !=
        CUDNN_STATUS_SUCCESS)
        return UINT64_MAX;
    for (int64_t i = 0; i < min64(count, most); i++)
        bits |= UINT64_C(1) << (notes[i] & 63);
    return bits;
}

static bool is_acceptable(const struct dnn_problem *problem, cudnnBackendDescriptor_t configuration)
{
    SCOPED_DESCRIPTOR(engine);
    uint64_t unwanted = 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                        1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC |
                        1U << CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION;
    int64_t count = 0;

    if (problem->stored == FRL_FLOAT32 && !problem->allows_tf32)
        unwanted |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
    if (vendor.cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine) !=
            CUDNN_STATUS_SUCCESS ||
        vendor.cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                                        CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                                        &engine) != CUDNN_STATUS_SUCCESS)
        return false;
    return !(notes_of(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                      CUDNN_NUMERICAL_NOTE_TYPE_COUNT) &
             unwanted) &&
           !(notes_of(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                      CUDNN_BEHAVIOR_NOTE_TYPE_COUNT) &
             1U << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
}

static void try_engine(struct builder *builder, cudnnBackendDescriptor_t *configuration)
{
    SCOPED_DESCRIPTOR(execution);
    struct dnn_plan *plan = builder->plan;
    int64_t count = 0;

    if (make(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
             SETTINGS({CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &builder->handle},
                      DESCRIPTOR(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)),
             &execution) != CUDNN_STATUS_SUCCESS ||
        vendor.cudnnBackendGetAttribute(execution, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                        CUDNN_TYPE_INT64, 1, &count,
                                        &plan->workspace_bytes) != CUDNN_STATUS_SUCCESS ||
        plan->workspace_bytes > MOST_WORKSPACE)
        return;
    plan->execution = FRL_MOVE(execution);
    plan->descriptors[plan->descriptor_count++] = FRL_MOVE(*configuration);
    plan->descriptors[plan->descriptor_count++] = plan->execution;
}

static void try_heuristic(struct builder *builder, const struct dnn_problem *problem,
                          cudnnBackendDescriptor_t graph, cudnnBackendHeurMode_t mode)
{
    SCOPED_DESCRIPTOR(heuristic);
    cudnnBackendDescriptor_t configurations[MOST_ENGINES] = {NULL};
    int64_t count = 0;
    cudnnStatus_t status =
        make(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
             SETTINGS(DESCRIPTOR(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, &graph),
                      {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode}),
             &heuristic);

    for (int i = 0; i < MOST_ENGINES && status == CUDNN_STATUS_SUCCESS; i++)
        status = vendor.cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                                                     &configurations[i]);
    if (status == CUDNN_STATUS_SUCCESS)
        status = vendor.cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                                 CUDNN_TYPE_BACKEND_DESCRIPTOR, MOST_ENGINES,
                                                 &count, configurations);
    for (int i = 0; i < MOST_ENGINES; i++) {
        if (status == CUDNN_STATUS_SUCCESS && i < count && !builder->plan->execution &&
            is_acceptable(problem, configurations[i]))
            try_engine(builder, &configurations[i]);
        destroy_descriptor(&configurations[i]);
    }
}

static void dnn_plan_destroy(struct object *object)
{
    struct dnn_plan *plan = (struct dnn_plan *)object;

    if (gate_try_enter(plan->context)) {
        while (plan->descriptor_count > 0)
            destroy_descriptor(&plan->descriptors[--plan->descriptor_count]);
        gate_leave(plan->context);
    }
    memory_free(plan);
}

frl_status dnn_plan_create(struct card *card, const struct dnn_problem *problem,
                           struct dnn_plan **out)
{
    FRL_AUTO(dnn_plan) *plan = NULL;
    cudnnDataType_t half_type =
        problem->stored == FRL_FLOAT16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;

    FRL_TRY(MEMORY_NEW(plan, 1));
    object_init(&plan->object, dnn_plan_destroy);
    plan->context = card->context;
    GATE_SCOPE(card->context);
    MUTEX_SCOPE(&card->planning);
    struct builder builder = {.plan = plan,
                              .handle = card->dnn,
                              .type =
                                  problem->stored == FRL_FLOAT32 ? CUDNN_DATA_FLOAT : half_type};
    cudnnBackendDescriptor_t graph = add_graph(&builder, problem);

    if (builder.status == CUDNN_STATUS_SUCCESS)
        try_heuristic(&builder, problem, graph, CUDNN_HEUR_MODE_A);
    /* The fallback engines are slow. A plain convolution and a second kernel beat a fused one
     * there. */
    if (builder.status == CUDNN_STATUS_SUCCESS && !plan->execution && builder.operation_count == 1)
        try_heuristic(&builder, problem, graph, CUDNN_HEUR_MODE_FALLBACK);
    gate_rearm(AFTER_DNN_PLAN);
    if (builder.status != CUDNN_STATUS_SUCCESS && builder.operation_count == 1 &&
        CUDNN_STATUS_CATEGORY(builder.status) != CUDNN_STATUS_NOT_SUPPORTED)
        return dnn_failure(builder.status, "describing the convolution to cuDNN");
    *out = plan->execution ? FRL_MOVE(plan) : NULL;
    return FRL_OK;
}

frl_status dnn_plan_run(struct dnn_plan *plan, struct queue *queue, void *const *operands,
                        void *workspace)
{
    SCOPED_DESCRIPTOR(pack);
    void *pointers[DNN_OPERAND_COUNT];
    int64_t ids[DNN_OPERAND_COUNT];
    int64_t count = 0;

    for (int id = 0; id < DNN_OPERAND_COUNT; id++) {
        ids[count] = id;
        pointers[count] = operands[id];
        count += operands[id] != NULL;
    }
    if (!queue->dnn)
        DNN_TRY(cudnnCreate, &queue->dnn);
    DNN_TRY(cudnnSetStream, queue->dnn, queue->stream);
    cudnnStatus_t status =
        make(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
             SETTINGS({CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers},
                      INTEGERS(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, count, ids),
                      {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace}),
             &pack);
    if (status != CUDNN_STATUS_SUCCESS)
        return dnn_failure(status, "binding the convolution's operands");
    MUTEX_SCOPE(&plan->running);
    DNN_TRY(cudnnBackendExecute, queue->dnn, plan->execution, pack);
    return FRL_OK;
}
