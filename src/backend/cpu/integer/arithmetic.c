/* Element-wise operators from codes to codes: tables, sums and products. */
#include "backend/cpu/integer/codes.h"
#include "backend/cpu/integer/plans.h"
#include "ops/operators.h"
#include "ops/quantize/codes.h"

struct arithmetic_args {
    const struct code_kernels *kernels;
    struct walk walk; /* the output, and the one or two operands */
    int64_t count, tasks;
    struct code_combination combination;
};

enum {
    /* Of QLinearAdd's and QLinearMul's inputs. Each has a scale and a zero point after it. */
    LEFT = 0,
    RIGHT = 3,
    OUTPUT_SCALE = 6
};

static void table_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct arithmetic_args *args = call->args;
    const int64_t first = share_start(args->count, args->tasks, task);

    args->kernels->look_up(call->inputs[1], (const uint8_t *)call->inputs[0] + first,
                           (uint8_t *)call->outputs[0] + first,
                           share_start(args->count, args->tasks, task + 1) - first);
}

static frl_status run_table(const struct step_call *call)
{
    pool_for(call->pool, ((const struct arithmetic_args *)call->args)->tasks, table_task, call);
    return FRL_OK;
}

static struct arithmetic_args start_args(const struct step_request *request)
{
    const double work_per_element = 16;
    const int64_t count = shape_count(&request->call->outputs[0].shape);

    return (struct arithmetic_args){
        code_kernels_of(request->backend), .count = count,
        .tasks = cpu_task_count(request->threads, count, work_per_element * (double)count)};
}

frl_status cpu_plan_code_table(struct step_request *request)
{
    const struct shape *input = &request->call->inputs[0].shape;
    const struct arithmetic_args args = start_args(request);

    if (input->rank == request->call->outputs[0].shape.rank) {
        request->outputs[0].layout = layout_like(input, &request->inputs[0].layout);
        FRL_TRY(step_use_as(request, 0, request->outputs[0].layout));
    } else {
        FRL_TRY(step_use_row_major(request, 0));
    }
    FRL_TRY(step_use_row_major(request, 1));
    return step_accept(request, "table_int8", run_table, &args, sizeof args);
}

static void combine_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct arithmetic_args *args = call->args;
    const struct walk *walk = &args->walk;
    const int64_t length = walk_length(walk), end = share_start(args->count, args->tasks, task + 1);
    const int64_t left_step = walk_step(walk, 1), right_step = walk_step(walk, 2);
    const int outer = walk->shape.rank - 2;
    int64_t at = share_start(args->count, args->tasks, task), row = at / length,
            first = at % length;
    int64_t offsets[WALK_MAX_OPERANDS], rows_left = 0;

    for (int64_t count; at < end; at += count, row++, first = 0) {
        /* Rows may be short, so it steps from one to the next where it can. */
        if (rows_left-- > 0) {
            offsets[1] += walk->strides[1][outer];
            offsets[2] += walk->strides[2][outer];
        } else {
            walk_offsets(walk, row, offsets);
            rows_left = outer < 0 ? 0 : walk->shape.dims[outer] - 1 - row % walk->shape.dims[outer];
        }
        count = min64(length - first, end - at);
        args->kernels->combine(&args->combination,
                               (struct code_stream){(const uint8_t *)call->inputs[LEFT] +
                                                        offsets[1] + first * left_step,
                                                    left_step == 0},
                               (struct code_stream){(const uint8_t *)call->inputs[RIGHT] +
                                                        offsets[2] + first * right_step,
                                                    right_step == 0},
                               (uint8_t *)call->outputs[0] + at, count);
    }
}

static frl_status run_combination(const struct step_call *call)
{
    pool_for(call->pool, ((const struct arithmetic_args *)call->args)->tasks, combine_task, call);
    return FRL_OK;
}

static bool read_known(const struct op_call *call, size_t scale, struct byte_codes *out)
{
    if (!call->inputs[scale].data ||
        (op_has_input(call, scale + 1) && !call->inputs[scale + 1].data))
        return false;
    const struct affine affine = affine_read(call->inputs + scale);

    *out =
        (struct byte_codes){affine.scale, (int32_t)affine.zero, call->outputs[0].dtype == FRL_INT8};
    return true;
}

static struct walk walk_of(const struct step_request *request)
{
    const struct op_call *call = request->call;
    struct walk walk = walk_start(&call->outputs[0].shape);

    walk_add(&walk, &call->outputs[0].shape, &request->outputs[0].layout);
    walk_add(&walk, &call->inputs[LEFT].shape, &request->inputs[LEFT].layout);
    walk_add(&walk, &call->inputs[RIGHT].shape, &request->inputs[RIGHT].layout);
    walk_simplify(&walk);
    return walk;
}

/* The output lies like the first operand that is as large, and an operand that runs across its rows
 * is copied to lie so too. */
static frl_status use_operands(struct step_request *request, struct walk *walk)
{
    const struct op_call *call = request->call;
    const struct shape *output = &call->outputs[0].shape;

    for (int i = RIGHT; i >= LEFT; i -= RIGHT) {
        FRL_TRY(request->use_input(request, (size_t)i, NULL));
        if (shape_equal(&call->inputs[i].shape, output))
            request->outputs[0].layout = layout_like(output, &request->inputs[i].layout);
    }
    *walk = walk_of(request);
    for (int side = 0; side < 2; side++) {
        const struct shape *shape = &call->inputs[side * RIGHT].shape;
        struct layout model = {0};

        if (walk_step(walk, 1 + side) == 0 || walk_step(walk, 1 + side) == 1)
            continue;
        for (int axis = 0; axis < shape->rank; axis++)
            model.strides[axis] =
                request->outputs[0].layout.strides[output->rank - shape->rank + axis];
        FRL_TRY(step_use_as(request, (size_t)(side * RIGHT), layout_like(shape, &model)));
    }
    *walk = walk_of(request);
    return FRL_OK;
}

frl_status cpu_plan_code_arithmetic(struct step_request *request)
{
    struct arithmetic_args args = start_args(request);
    struct code_combination *c = &args.combination;
    struct byte_codes output;

    if (!read_known(request->call, LEFT + 1, &c->left) ||
        !read_known(request->call, RIGHT + 1, &c->right) ||
        !read_known(request->call, OUTPUT_SCALE, &output))
        return FRL_OK;
    c->multiplies = node_is(request->node, &op_qlinear_mul);
    c->left.scale /= output.scale;
    c->right.scale /= c->multiplies ? 1 : output.scale;
    c->zero = output.zero;
    c->low = (float)((output.is_signed ? INT8_MIN : 0) - output.zero);
    c->high = c->low + UINT8_MAX;
    FRL_TRY(use_operands(request, &args.walk));
    return step_accept(request, "arithmetic_int8", run_combination, &args, sizeof args);
}
