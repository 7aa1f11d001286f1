/* The step of an element-wise operator, or of a chain of them. */
#include <stdlib.h>

#include "backend/cpu/elementwise/plans.h"
#include "backend/cpu/elementwise/terms.h"

struct pointwise_args {
    struct schedule schedule;
    int64_t height, row_length; /* of the output as an image, for bands */
};

struct sweep_job {
    const struct step_call *call;
    const struct sweep *sweep;
    atomic_bool *failed;
};

static char *memory_of(const struct step_call *call, int worker)
{
    const struct schedule *schedule = &((const struct pointwise_args *)call->args)->schedule;

    return schedule->worker_bytes ? (char *)call->scratch + schedule->shared_bytes +
                                        (size_t)worker * schedule->worker_bytes
                                  : NULL;
}

/* No two tasks write to one cache line. */
static void sweep_task(const void *context, int64_t task, int worker)
{
    const struct sweep_job *job = context;
    const struct sweep *sweep = job->sweep;
    const int64_t grains = ceil_div(sweep->count, MEMORY_ALIGNMENT);
    const int64_t first = share_start(grains, sweep->tasks, task) * MEMORY_ALIGNMENT;
    const int64_t end = share_start(grains, sweep->tasks, task + 1) * MEMORY_ALIGNMENT;

    if (!sweep_run(sweep, job->call, first, min64(end, sweep->count), memory_of(job->call, worker)))
        atomic_store(job->failed, true);
}

static frl_status run_pointwise(const struct step_call *call)
{
    const struct pointwise_args *args = call->args;
    atomic_bool failed = false;

    for (const struct sweep *sweep = args->schedule.first; sweep; sweep = sweep->next) {
        if (sweep->tasks > 1)
            pool_for(call->pool, sweep->tasks, sweep_task,
                     &(struct sweep_job){call, sweep, &failed});
        else if (!sweep_run(sweep, call, 0, sweep->count, memory_of(call, 0)))
            atomic_store(&failed, true);
    }
    OP_CHECK(!atomic_load(&failed), "an integer is divided by zero");
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct pointwise_args *args = call->args;

    sweep_run(args->schedule.first, call, (image * args->height + rows.first) * args->row_length,
              (image * args->height + rows.end) * args->row_length, memory_of(call, worker));
}

static int64_t distinct_elements(const struct shape *shape, const struct layout *layout)
{
    int64_t count = 1;

    for (int axis = 0; axis < shape->rank; axis++)
        count *= layout->strides[axis] ? shape->dims[axis] : 1;
    return count;
}

/* The output lies like the first of the largest inputs, so channels-last stays so. */
static frl_status use_inputs(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *output = &call->outputs[0].shape;
    int64_t most = 0;

    for (size_t i = 0; i < call->input_count; i++) {
        if (!op_has_input(call, i) || op_mask_has(request->node->op->shape_inputs, i))
            continue;
        FRL_TRY(request->use_input(request, i, NULL));
        const int64_t count = distinct_elements(&call->inputs[i].shape, &request->inputs[i].layout);

        if (count > most && shape_equal(&call->inputs[i].shape, output)) {
            request->outputs[0].layout = layout_like(output, &request->inputs[i].layout);
            most = count;
        }
    }
    return FRL_OK;
}

/* An input that lies across the output would cost a cache line for each element. A copy in blocks
 * is quicker, unless the lines last until their other elements are wanted. */
static frl_status align_input(struct step_request *request, size_t index)
{
    const int64_t most_lines = 8, fewest_elements = 4096;
    const struct shape *output = &request->call->outputs[0].shape;
    const struct shape *shape = &request->call->inputs[index].shape;
    const struct operand *input = &request->inputs[index];
    const struct layout *order = &request->outputs[0].layout;

    if (shape->rank > output->rank || shape_count(shape) < fewest_elements ||
        distinct_elements(shape, &input->layout) < shape_count(shape) ||
        !shape_broadcasts_to(shape, output))
        return FRL_OK;
    const struct layout spread = layout_broadcast(shape, &input->layout, output);
    const struct walk walk = walk_of_copy(output, order, &spread);
    struct layout model = {0};

    if (walk_length(&walk) <= most_lines || llabs(walk_step(&walk, 1)) <= most_lines ||
        walk.shape.rank == 1)
        return FRL_OK;
    for (int axis = 0; axis < shape->rank; axis++)
        model.strides[axis] = order->strides[output->rank - shape->rank + axis];
    return request->use_input(request, index,
                              &(struct operand){input->stored, layout_like(shape, &model)});
}

static void offer_bands(struct step_request *request, struct pointwise_args *args)
{
    const struct op_call *call = request->call;
    const struct shape *output = &call->outputs[0].shape;

    args->height = output->dims[2];
    args->row_length = output->dims[1] * output->dims[3];
    request->bands.run = run_band;
    for (size_t i = 0; i < call->input_count; i++)
        request->bands.by_rows |= (uint32_t)shape_equal(&call->inputs[i].shape, output) << i;
}

static frl_status plan_program(struct step_request *request,
                               const struct pointwise_program *program)
{
    const struct op_call *call = request->call;
    struct pointwise_args args = {0};
    struct terms terms;

    FRL_TRY(use_inputs(request));
    for (size_t i = 0; i < call->input_count; i++) {
        if (op_has_input(call, i) && !op_mask_has(request->node->op->shape_inputs, i))
            FRL_TRY(align_input(request, i));
    }
    FRL_TRY(terms_from_program(request, program, &terms));
    if (terms.count == 0)
        return FRL_OK;
    request->outputs[0].stored = terms.items[terms.count - 1].dtype;
    FRL_TRY(schedule_terms(&terms, &args.schedule));
    request->scratch_bytes =
        args.schedule.shared_bytes + (size_t)request->threads * args.schedule.worker_bytes;
    if (call->outputs[0].shape.rank == 4 && !args.schedule.first->next && !terms.may_divide_by_zero)
        offer_bands(request, &args);
    return step_accept(request, "pointwise", run_pointwise, &args, sizeof args);
}

static frl_status plan_pointwise(struct step_request *request)
{
    struct pointwise_instruction instructions[POINTWISE_MAX_INSTRUCTIONS];
    struct pointwise_program program = {(int)request->node->input_count, 0, instructions};
    int registers[POINTWISE_MAX_INPUTS];

    for (int i = 0; i < POINTWISE_MAX_INPUTS; i++)
        registers[i] = i;
    pointwise_append(&program, request->node, registers);
    return plan_program(request, &program);
}

frl_status cpu_lower_pointwise(struct lowering *lowering, const struct node *node,
                               struct kernel *out)
{
    out->plan = pointwise_length(node) > 0 ? plan_pointwise : NULL;
    return FRL_OK;
}
