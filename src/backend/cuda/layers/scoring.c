/* Classical models on the GPU: forests and linear models whose labels are integers, and the scaling
 * of their features. What their attributes hold is copied there at load. */
#include "backend/cuda/kernels/layers/scoring.h"

#include "backend/cuda/layers/layers.h"
#include "ops/ml/forest.h"
#include "ops/ml/linear.h"
#include "ops/ml/scaler.h"

struct scoring_step {
    struct scoring_arguments arguments;
    bool has_scores; /* among the outputs */
};

/* Into memory that the program owns. An empty array stays NULL. */
static frl_status upload_array(struct lowering *lowering, const void *items, size_t bytes,
                               const void **out)
{
    FRL_AUTO(tensor) *tensor = NULL;
    struct derived_weight *place = NULL;

    if (bytes == 0)
        return FRL_OK;
    FRL_TRY(lowering->add_derived(lowering, &place));
    FRL_TRY(upload_as(lowering->backend,
                      &(struct view){FRL_UINT8, {1, {(int64_t)bytes}}, (void *)items}, FRL_UINT8,
                      &tensor));
    *out = derived_weight_fill(place, FRL_MOVE(tensor));
    return FRL_OK;
}

#define UPLOAD(lowering, target, items, count) \
    upload_array(lowering, items, (size_t)(count) * sizeof *(target), (const void **)&(target))

static frl_status use_rows(struct step_request *request, struct feature_rows *out)
{
    const struct view *input = &request->call->inputs[0];
    int64_t features = ml_features(input);

    FRL_TRY(use_dense(request, 0));
    *out = (struct feature_rows){NULL, request->inputs[0].stored,
                                 shape_count(&input->shape) / features, features};
    return FRL_OK;
}

static frl_status run_scoring(const struct step_call *call)
{
    const struct scoring_step *step = call->args;
    struct scoring_arguments arguments = step->arguments;
    int64_t threads =
        arguments.rows.count * ceil_div(arguments.width, SCORED_AT_ONCE) * arguments.lanes;

    arguments.rows.data = call->inputs[0];
    arguments.scores = call->scratch;
    arguments.label_output = arguments.labels ? call->outputs[0] : NULL;
    arguments.output = step->has_scores ? call->outputs[arguments.labels != NULL] : NULL;
    FRL_TRY(step_launch(call, KERNEL_score_rows, threads, &arguments));
    return step_launch(call, KERNEL_label_rows, arguments.rows.count, &arguments);
}

static frl_status plan_scoring(struct step_request *request)
{
    struct scoring_step step = {*(const struct scoring_arguments *)request->state};
    struct scoring_arguments *arguments = &step.arguments;
    size_t scores_index = arguments->labels != NULL;

    FRL_TRY(use_rows(request, &arguments->rows));
    step.has_scores = request->call->output_count > scores_index;
    arguments->output_dtype = request->call->outputs[scores_index].dtype;
    scratch_part(request, arguments->rows.count * arguments->output_width, FRL_FLOAT64);
    return step_accept(request, "scores", run_scoring, &step, sizeof step);
}

static bool suits_gpu(const struct scorer *scorer)
{
    return scorer->labels.dtype == FRL_UNDEFINED || scorer->labels.dtype == FRL_INT64;
}

/* `model` has what is its own kind's. */
static frl_status claim_scorer(struct lowering *lowering, const struct scorer *scorer,
                               struct scoring_arguments model, struct kernel *out)
{
    struct scoring_arguments *state = NULL;

    model.width = scorer->width;
    model.output_width = scorer->first == FIRST_COMPUTED ? scorer->width : 2;
    model.transform = scorer->transform;
    model.first = scorer->first;
    /* Not by the number of rows, so that a row's bits do not depend on its company. */
    model.lanes = 1;
    while (model.lanes < min64(model.terms, GPU_BLOCK))
        model.lanes *= 2;
    if (scorer->labels.dtype != FRL_UNDEFINED)
        FRL_TRY(UPLOAD(lowering, model.labels, scorer->labels.data, ml_length(&scorer->labels)));
    FRL_TRY(REGION_NEW(lowering->region, state, 1));
    *state = model;
    *out = (struct kernel){plan_scoring, state};
    return FRL_OK;
}

/* Points the branches that test for membership at copies of their sets on the GPU. */
static frl_status upload_members(struct lowering *lowering, struct branch *branches, size_t count)
{
    FRL_BUFFER(struct real_list) *sets = NULL;
    FRL_BUFFER(double) *members = NULL;
    const struct real_list *device_sets = NULL;
    const double *device_members = NULL;
    size_t set_count = 0, member_count = 0;

    for (size_t i = 0; i < count; i++) {
        set_count += branches[i].has_members;
        member_count += branches[i].has_members ? branches[i].members->count : 0;
    }
    FRL_TRY(MEMORY_NEW(sets, set_count));
    FRL_TRY(MEMORY_NEW(members, member_count));
    for (size_t i = 0, set = 0, member = 0; i < count; i++) {
        if (!branches[i].has_members)
            continue;
        sets[set++].count = branches[i].members->count;
        for (size_t j = 0; j < branches[i].members->count; j++)
            members[member++] = branches[i].members->items[j];
    }
    FRL_TRY(UPLOAD(lowering, device_members, members, member_count));
    for (size_t set = 0, member = 0; set < set_count && device_members; member += sets[set++].count)
        sets[set].items = device_members + member;
    FRL_TRY(UPLOAD(lowering, device_sets, sets, set_count));
    for (size_t i = 0, set = 0; i < count; i++) {
        if (branches[i].has_members)
            branches[i].members = &device_sets[set++];
    }
    return FRL_OK;
}

frl_status gpu_lower_forest(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    FRL_BUFFER(struct branch) *branches = NULL;
    const struct forest *forest = node->params;
    struct scoring_arguments model = {.terms = (int64_t)forest->tree_count,
                                      .aggregate = forest->aggregate};

    if (!suits_gpu(&forest->scorer))
        return FRL_OK;
    FRL_TRY(MEMORY_NEW(branches, forest->branch_count));
    for (size_t i = 0; i < forest->branch_count; i++)
        branches[i] = forest->branches[i];
    FRL_TRY(upload_members(lowering, branches, forest->branch_count));
    FRL_TRY(UPLOAD(lowering, model.branches, branches, forest->branch_count));
    FRL_TRY(UPLOAD(lowering, model.roots, forest->roots, forest->tree_count));
    FRL_TRY(UPLOAD(lowering, model.leaves, forest->leaves, forest->leaf_count));
    FRL_TRY(UPLOAD(lowering, model.votes, forest->votes, forest->vote_count));
    FRL_TRY(UPLOAD(lowering, model.base, forest->base.items, forest->base.count));
    return claim_scorer(lowering, &forest->scorer, model, out);
}

frl_status gpu_lower_linear(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct linear_model *linear = node->params;
    const struct real_list *coefficients = &linear->coefficients;
    struct scoring_arguments model = {.terms = (int64_t)coefficients->count / linear->scorer.width,
                                      .aggregate = AGGREGATE_SUM};

    if (!suits_gpu(&linear->scorer))
        return FRL_OK;
    FRL_TRY(UPLOAD(lowering, model.coefficients, coefficients->items, coefficients->count));
    FRL_TRY(UPLOAD(lowering, model.base, linear->intercepts.items, linear->intercepts.count));
    return claim_scorer(lowering, &linear->scorer, model, out);
}

static frl_status run_rescaling(const struct step_call *call)
{
    struct rescaling_arguments arguments = *(const struct rescaling_arguments *)call->args;
    const struct feature_rows *rows = &arguments.rows;

    arguments.rows.data = call->inputs[0];
    arguments.output = call->outputs[0];
    return arguments.scales
               ? step_launch(call, KERNEL_scale_features, rows->count * rows->features, &arguments)
               : step_launch(call, KERNEL_normalize_features, rows->count * GPU_WARP, &arguments);
}

static frl_status plan_scaler(struct step_request *request)
{
    struct rescaling_arguments arguments = *(const struct rescaling_arguments *)request->state;

    FRL_TRY(use_rows(request, &arguments.rows));
    return step_accept(request, "scaler", run_rescaling, &arguments, sizeof arguments);
}

frl_status gpu_lower_scaler(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct scaler_params *scaler = node->params;
    struct rescaling_arguments *state = NULL;

    FRL_TRY(REGION_NEW(lowering->region, state, 1));
    state->offset_step = scaler->offsets.count > 1;
    state->scale_step = scaler->scales.count > 1;
    FRL_TRY(UPLOAD(lowering, state->offsets, scaler->offsets.items, scaler->offsets.count));
    FRL_TRY(UPLOAD(lowering, state->scales, scaler->scales.items, scaler->scales.count));
    *out = (struct kernel){plan_scaler, state};
    return FRL_OK;
}

frl_status gpu_plan_normalizer(struct step_request *request)
{
    struct rescaling_arguments arguments = {.norm = *(const int *)request->call->params};

    FRL_TRY(use_rows(request, &arguments.rows));
    return step_accept(request, "normalizer", run_rescaling, &arguments, sizeof arguments);
}
