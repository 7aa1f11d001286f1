/* Planning attention, and sharing its heads and queries among the threads. */
#include "backend/cpu/attention/head.h"
#include "backend/cpu/attention/plans.h"
#include "backend/cpu/product/gemm.h"

static void locate_head(const struct step_call *call, int64_t index, struct head *head)
{
    const struct attention_problem *problem = &head->args->problem;
    const struct head_strides *strides = head->args->strides;
    const int64_t image = index / problem->heads, own = index % problem->heads;
    const int64_t count =
        problem->has_counts ? ((const int64_t *)call->inputs[ATTENTION_KEY_COUNTS])[image] : 0;
    const int64_t keys = problem->has_counts ? min64(count, problem->visible) : problem->visible;

    head->query = (const float *)call->inputs[ATTENTION_QUERY] +
                  image * strides[ATTENTION_QUERY].image + own * strides[ATTENTION_QUERY].head;
    for (int i = ATTENTION_KEY; i <= ATTENTION_VALUE; i++) {
        const float *data = problem->has_presents ? call->outputs[i] : call->inputs[i];

        *(i == ATTENTION_KEY ? &head->keys : &head->values) = (struct matrix){
            data + image * strides[i].image + own / problem->group * strides[i].head, keys,
            i == ATTENTION_KEY ? problem->depth : problem->value_depth, strides[i].token,
            strides[i].feature};
    }
    head->mask = call->inputs[ATTENTION_MASK];
    if (head->mask)
        head->mask += (image * strides[ATTENTION_MASK].image + own * strides[ATTENTION_MASK].head) *
                      (int64_t)frl_dtype_size(head->args->mask_dtype);
    head->output =
        (float *)call->outputs[0] + image * problem->output.image + own * problem->output.head;
    head->first_position = problem->has_counts ? count - problem->queries : problem->past;
}

/* Points `matrix` at a dense copy in `place`, which is made unless it holds `*held` already. */
static void make_dense(struct matrix *matrix, struct matrix *held, float *place)
{
    if (matrix->depth > 0 && (matrix->data != held->data || matrix->depth != held->depth))
        copy_matrix(*matrix, place, matrix->columns);
    *held = *matrix;
    *matrix = (struct matrix){place, matrix->depth, matrix->columns, matrix->columns, 1};
}

static void attention_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct attention_args *args = call->args;
    const struct attention_problem *problem = &args->problem;
    const int64_t units = problem->images * problem->heads * args->panels;
    const int64_t first = share_start(units, args->tasks, task),
                  end = share_start(units, args->tasks, task + 1);
    float *copies = (float *)call->scratch + worker * args->thread_floats;
    struct head head = {args, .scratch = copies + args->copy_floats};
    struct matrix held_keys = {0}, held_values = {0};

    for (int64_t unit = first; unit < end; unit++) {
        const int64_t query = unit % args->panels * args->panel_queries;

        if (unit == first || query == 0) {
            locate_head(call, unit / args->panels, &head);
            if (args->copy_floats > 0) {
                make_dense(&head.keys, &held_keys, copies);
                make_dense(&head.values, &held_values, copies + problem->keys * problem->depth);
            }
        }
        if (args->panel_queries == 1)
            attend_query(&head, query);
        else
            attend_panel(&head, query, min64(args->panel_queries, problem->queries - query));
    }
}

static frl_status run_attention(const struct step_call *call)
{
    const struct attention_args *args = call->args;

    if (args->problem.has_counts)
        FRL_TRY(attention_check_counts(call->inputs[ATTENTION_KEY_COUNTS], args->problem.images,
                                       args->problem.keys));
    for (int i = 0; i < args->copy_count; i++) {
        const struct present_copy *copy = &args->copies[i];

        walk_copy(&copy->walk, sizeof(float), (float *)call->outputs[copy->output] + copy->offset,
                  call->inputs[copy->input], call->pool);
    }
    pool_for(call->pool, args->tasks, attention_task, call);
    return FRL_OK;
}

static frl_status use_operands(struct step_request *request, struct attention_args *args)
{
    const struct op_call *call = request->call;

    FRL_TRY(cpu_use_rows(request, ATTENTION_QUERY));
    for (size_t i = ATTENTION_KEY; i < call->input_count; i++)
        FRL_TRY(i == ATTENTION_KEY_COUNTS ? step_use_row_major(request, i)
                : i == ATTENTION_MASK     ? cpu_use_rows(request, i)
                                          : request->use_input(request, i, NULL));
    for (size_t i = 0; i < FUSED_ATTENTION_INPUTS; i++)
        args->strides[i] =
            attention_input_strides(&args->problem, call, i, &request->inputs[i].layout);
    request->outputs[0].layout = args->problem.output_layout;
    if (!args->problem.has_presents)
        return FRL_OK;
    FRL_TRY(REGION_NEW(request->region, args->copies, PRESENT_COPIES));
    for (int i = 0; i < PRESENT_COPIES; i++) {
        const size_t input = attention_copied_input(i);

        if (op_has_input(call, input))
            args->copies[args->copy_count++] =
                attention_present_copy(&args->problem, call, i, &request->inputs[input].layout);
    }
    args->strides[ATTENTION_KEY] = attention_present_strides(call, ATTENTION_PRESENT_KEY);
    args->strides[ATTENTION_VALUE] = attention_present_strides(call, ATTENTION_PRESENT_VALUE);
    return FRL_OK;
}

frl_status cpu_plan_attention(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct attention_args args = {.kernels = kernels_of(request->backend),
                                  .tiles = attention_kernels_of(request->backend),
                                  .mask_dtype = call->inputs[ATTENTION_MASK].dtype};
    const struct attention_problem *problem = &args.problem;
    const bool has_mask = op_has_input(call, ATTENTION_MASK);

    if (!is_float32_call(request) || !attention_problem_of(request->node, call, &args.problem) ||
        (has_mask && args.mask_dtype != FRL_FLOAT32 && args.mask_dtype != FRL_BOOL))
        return FRL_OK;
    FRL_TRY(use_operands(request, &args));
    const int64_t heads = problem->images * problem->heads, keys = problem->keys;
    const bool is_few = 2 * problem->queries <= args.kernels->lanes;

    args.panel_queries = is_few ? 1 : tile_for(args.kernels, problem->queries).columns;
    args.panels = ceil_div(problem->queries, args.panel_queries);
    if ((!is_few && args.panels > 1) || args.strides[ATTENTION_KEY].feature != 1 ||
        args.strides[ATTENTION_VALUE].feature != 1)
        args.copy_floats = round_up(keys * (problem->depth + problem->value_depth), LINE_FLOATS);
    /* Threads that share a head each copy it, so there is more than one task for a thread only
     * where heads are as many. One query waits for memory, as long as a tile of them computes. */
    args.tasks =
        cpu_task_count(request->threads, min64(max64(heads, request->threads), heads * args.panels),
                       2 * request->node->op->flops(call) * (is_few ? MAX_TILE_ROWS : 1));
    args.thread_floats =
        args.copy_floats + round_up(max64(panel_floats(&args), query_floats(&args)), LINE_FLOATS);
    request->scratch_bytes = (size_t)(request->threads * args.thread_floats) * sizeof(float);
    return step_accept(request, "attention", run_attention, &args, sizeof args);
}
