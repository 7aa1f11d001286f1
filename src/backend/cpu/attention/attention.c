/* Planning attention: its operands, its presents, and the lengths that it follows. */
#include "backend/cpu/attention/head.h"
#include "backend/cpu/attention/plans.h"
#include "backend/cpu/product/gemm.h"

static void follow_growth(const struct step_call *call, struct attention_args *args)
{
    const struct attention_args *later = call->later_args;

    args->problem.keys = grown(args->problem.keys, later->problem.keys, call->growth);
    args->problem.past = grown(args->problem.past, later->problem.past, call->growth);
    args->problem.visible = grown(args->problem.visible, later->problem.visible, call->growth);
    for (size_t i = 0; i < FUSED_ATTENTION_INPUTS; i++) {
        const struct head_strides a = args->strides[i], b = later->strides[i];

        args->strides[i] = (struct head_strides){
            grown(a.image, b.image, call->growth), grown(a.head, b.head, call->growth),
            grown(a.token, b.token, call->growth), grown(a.feature, b.feature, call->growth)};
    }
}

static frl_status run_attention(const struct step_call *call)
{
    struct attention_args args = *(const struct attention_args *)call->args;
    const struct attention_args *later = call->later_args;

    follow_growth(call, &args);
    if (args.problem.has_counts)
        FRL_TRY(attention_check_counts(call->inputs[ATTENTION_KEY_COUNTS], args.problem.images,
                                       args.problem.keys));
    for (int i = 0; args.appends && i < 2; i++)
        append_run(call, &args.appends[i], &later->appends[i]);
    attention_share(call, &args);
    return FRL_OK;
}

static bool lies_as(struct head_strides strides, const int64_t *dims, struct head_strides wanted)
{
    return (dims[0] == 1 || strides.image == wanted.image) && strides.head == wanted.head &&
           (dims[3] == 1 || strides.token == wanted.token) && strides.feature == wanted.feature;
}

/* PyTorch repeats each key head with Expand and Reshape. If the input is such a copy of
 * [image, head, repeat, token, feature], returns the repeats; and else 0. */
static int64_t repeats_of(struct step_request *request, const struct attention_args *args,
                          size_t index)
{
    const struct attention_problem *problem = &args->problem;
    const struct original original = request->original_of(request, index);
    const int64_t *dims = original.shape.dims,
                  depth = index == ATTENTION_KEY ? problem->depth : problem->value_depth;
    const int64_t heads = problem->heads / problem->group, size = problem->keys * depth;
    const struct layout *layout = &request->inputs[index].layout;

    if (original.shape.rank != 5 || original.layout.strides[2] != 0 ||
        original.layout.strides[4] != 1)
        return 0;
    return dims[0] == problem->images && dims[1] * dims[2] == heads && dims[3] == problem->keys &&
                   dims[4] == depth && layout->offset == 0 &&
                   lies_as(attention_input_strides(problem, request->call, index, layout), dims,
                           (struct head_strides){heads * size, size, depth, 1})
               ? dims[2]
               : 0;
}

static frl_status use_floats(struct step_request *request, size_t index)
{
    const struct operand *own = &request->inputs[index];

    return dtype_in(own->stored, DTYPES_HALF) ? step_use_row_major(request, index)
                                              : cpu_use_rows(request, index);
}

static frl_status use_keys(struct step_request *request, struct attention_args *args)
{
    struct attention_problem *problem = &args->problem;
    const int64_t repeats = repeats_of(request, args, ATTENTION_KEY);
    const bool is_repeated = repeats > 0 && repeats == repeats_of(request, args, ATTENTION_VALUE);

    for (size_t i = ATTENTION_KEY; i <= ATTENTION_VALUE; i++) {
        const int64_t *strides = request->inputs[i].layout.strides;

        if (is_repeated) {
            request->use_original(request, i);
            args->strides[i] =
                (struct head_strides){strides[0], strides[1], strides[3], strides[4]};
        } else {
            const bool is_across =
                attention_input_strides(problem, request->call, i, &request->inputs[i].layout)
                    .feature != 1;

            FRL_TRY(is_across && request->inputs[i].stored != FRL_FLOAT32
                        ? step_use_row_major(request, i)
                        : request->use_input(request, i, NULL));
            args->strides[i] =
                attention_input_strides(problem, request->call, i, &request->inputs[i].layout);
        }
        args->stored[i] = request->inputs[i].stored;
    }
    problem->group *= is_repeated ? repeats : 1;
    if (args->strides[ATTENTION_KEY].head == 0 && args->strides[ATTENTION_VALUE].head == 0)
        problem->group = problem->heads;
    return FRL_OK;
}

/* The presents are written first, and then serve as the keys and values. */
static frl_status use_presents(struct step_request *request, struct attention_args *args)
{
    FRL_TRY(REGION_NEW(request->region, args->appends, 2));
    for (size_t i = ATTENTION_KEY; i <= ATTENTION_VALUE; i++) {
        struct append *append = &args->appends[i - ATTENTION_KEY];
        const int64_t *strides = request->outputs[i].layout.strides;

        *append = (struct append){
            .past = ATTENTION_PAST_KEY + i - ATTENTION_KEY, .added = i, .present = i, .axis = 2};
        FRL_TRY(append_plan(request, append));
        const struct head_strides added =
            attention_input_strides(&args->problem, request->call, i, &request->inputs[i].layout);

        append->added_layout =
            (struct layout){0, {added.image, added.head, added.token, added.feature}};
        args->strides[i] = (struct head_strides){strides[0], strides[1], strides[2], strides[3]};
        args->stored[i] = request->outputs[i].stored;
    }
    return FRL_OK;
}

static frl_status use_operands(struct step_request *request, struct attention_args *args)
{
    static const size_t others[] = {ATTENTION_QUERY, ATTENTION_MASK};

    for (size_t i = 0; i < COUNT_OF(others); i++) {
        FRL_TRY(use_floats(request, others[i]));
        args->stored[others[i]] = request->inputs[others[i]].stored;
        args->strides[others[i]] = attention_input_strides(&args->problem, request->call, others[i],
                                                           &request->inputs[others[i]].layout);
    }
    if (args->problem.has_counts)
        FRL_TRY(step_use_row_major(request, ATTENTION_KEY_COUNTS));
    request->outputs[0].layout = args->problem.output_layout;
    return args->problem.has_presents ? use_presents(request, args) : use_keys(request, args);
}

frl_status cpu_plan_attention(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct attention_args args = {.backend = request->backend,
                                  .kernels = kernels_of(request->backend),
                                  .tiles = attention_kernels_of(request->backend),
                                  .rows = row_kernels_of(request->backend),
                                  .threads = request->threads};
    const struct attention_problem *problem = &args.problem;
    const frl_dtype mask = call->inputs[ATTENTION_MASK].dtype;

    if (!is_float32_call(request) || !attention_problem_of(request->node, call, &args.problem) ||
        (mask != FRL_UNDEFINED && mask != FRL_FLOAT32 && mask != FRL_BOOL))
        return FRL_OK;
    FRL_TRY(use_operands(request, &args));
    const bool is_few = 2 * problem->queries <= args.kernels->lanes;

    args.panel_queries = is_few ? 1 : tile_for(args.kernels, problem->queries).columns;
    for (size_t i = ATTENTION_KEY; !is_few && i <= ATTENTION_VALUE; i++)
        args.copies_heads |= problem->queries > args.panel_queries ||
                             args.strides[i].feature != 1 || args.stored[i] != FRL_FLOAT32;
    request->scratch_bytes = attention_scratch_bytes(&args);
    return step_accept(request, "attention", run_attention, &args, sizeof args);
}
