/* Taking a batch of sequences through a recurrent layer, for the type `real`. */
#ifndef FRL_OPS_RECURRENT_DRIVER_H
#define FRL_OPS_RECURRENT_DRIVER_H

#include "base/threads/halt.h"
#include "ops/recurrent/cells.h"

enum {
    LARGEST_GROUP = 8,
    /* The input's share of the gates is computed for this many rows at once: enough to reuse the
     * weights, and few enough to stay in the cache. */
    BLOCK_ROWS = 32
};

struct layer_job {
    const struct op_call *call;
    struct layer_sizes sizes;
    struct pool *inner_pool;
    int64_t width;
    int64_t group_size;
    int64_t block_steps;
    int64_t scratch_size; /* of each worker */
    real *scratch;
};

/* A group's way through the sequence. One whose sequence has ended steps on, but is not read. */
struct pass {
    const struct layer_job *job;
    struct group group;
    int64_t direction;
    bool reversed;
    int64_t first_item;
    int64_t lengths[LARGEST_GROUP];
    real *bias;   /* [width] */
    real *inputs; /* [block_steps, count, input] */
    real *gates;  /* [block_steps, count, width] */
};

/* NULL for an input that is left out. */
static const real *input_at(const struct op_call *call, size_t input, int64_t offset)
{
    return op_has_input(call, input) && call->inputs[input].data
               ? (const real *)call->inputs[input].data + offset
               : NULL;
}

/* A NULL source stands for zeros. */
static void copy_row(real *destination, const real *source, int64_t count)
{
    if (source)
        memcpy(destination, source, (size_t)count * sizeof(real));
    else
        memset(destination, 0, (size_t)count * sizeof(real));
}

/* The row that holds a member's entry `index` of `count`, in a tensor of either layout. */
static int64_t row_of(const struct pass *pass, int64_t member, int64_t index, int64_t count)
{
    int64_t item = pass->first_item + member;

    return pass->group.layer->batch_first ? item * count + index
                                          : index * pass->job->sizes.batch + item;
}

static int64_t state_offset(const struct pass *pass, int64_t member)
{
    return row_of(pass, member, pass->direction, pass->group.layer->direction_count) *
           pass->group.hidden;
}

static int64_t time_of(const struct pass *pass, int64_t member, int64_t step)
{
    return pass->reversed ? pass->lengths[member] - 1 - step : step;
}

static void merge_biases(struct pass *pass)
{
    struct group *group = &pass->group;
    const real *biases = input_at(pass->job->call, LAYER_B, pass->direction * 2 * group->width);
    int64_t merged = group->width;

    copy_row(pass->bias, biases, group->width);
    if (!biases)
        return;
    if (group->layer->cell == CELL_GRU && group->layer->linear_before_reset) {
        merged -= group->hidden;
        group->inner_bias = biases + group->width + merged;
    }
    for (int64_t i = 0; i < merged; i++)
        pass->bias[i] += biases[group->width + i];
}

static struct pass start_pass(const struct layer_job *job, int64_t task, real *scratch)
{
    const struct op_call *call = job->call;
    const struct layer_params *layer = call->params;
    int64_t direction = task % layer->direction_count;
    int64_t first_item = task / layer->direction_count * job->group_size;
    int64_t count = min64(job->group_size, job->sizes.batch - first_item);
    int64_t hidden = job->sizes.hidden;
    struct pass pass = {
        .job = job,
        .group = {.layer = layer,
                  .activations = layer->activations[direction],
                  .pool = job->inner_pool,
                  .count = count,
                  .hidden = hidden,
                  .width = job->width,
                  .recurrence = input_at(call, LAYER_R, direction * job->width * hidden),
                  .peepholes = input_at(call, LAYER_PEEPHOLES, direction * 3 * hidden),
                  .h = scratch,
                  .c = scratch + count * hidden,
                  .temporary = scratch + 2 * count * hidden},
        .direction = direction,
        .reversed = layer->ends_reversed && direction == layer->direction_count - 1,
        .first_item = first_item,
        .bias = scratch + 3 * count * hidden,
    };

    pass.gates = pass.bias + job->width;
    pass.inputs = pass.gates + job->block_steps * count * job->width;
    merge_biases(&pass);
    for (int64_t member = 0; member < count; member++) {
        const struct view *lengths = &call->inputs[LAYER_LENGTHS];
        int64_t offset = state_offset(&pass, member);

        pass.lengths[member] =
            op_has_input(call, LAYER_LENGTHS)
                ? element_get_int(lengths->dtype, lengths->data, first_item + member)
                : job->sizes.steps;
        copy_row(pass.group.h + member * hidden, input_at(call, LAYER_INITIAL_H, offset), hidden);
        copy_row(pass.group.c + member * hidden, input_at(call, LAYER_INITIAL_C, offset), hidden);
    }
    return pass;
}

static void project_inputs(const struct pass *pass, int64_t first_step, int64_t step_count)
{
    const struct layer_job *job = pass->job;
    int64_t count = pass->group.count;
    int64_t size = job->sizes.input;
    const real *weights = input_at(job->call, LAYER_W, pass->direction * job->width * size);

    for (int64_t row = 0; row < step_count * count; row++) {
        int64_t member = row % count;
        int64_t step = first_step + row / count;
        int64_t source = row_of(pass, member, time_of(pass, member, step), job->sizes.steps);

        copy_row(pass->inputs + row * size,
                 step < pass->lengths[member] ? input_at(job->call, LAYER_X, source * size) : NULL,
                 size);
        copy_row(pass->gates + row * job->width, pass->bias, job->width);
    }
    if (size > 0)
        multiply(job->inner_pool,
                 &(struct product){step_count * count, job->width, size, pass->inputs, weights,
                                   pass->gates, job->width});
}

static void store_step(const struct pass *pass, int64_t member, int64_t step)
{
    const struct op_call *call = pass->job->call;
    int64_t directions = pass->group.layer->direction_count;
    int64_t hidden = pass->group.hidden;
    int64_t row = row_of(pass, member, time_of(pass, member, step) * directions + pass->direction,
                         pass->job->sizes.steps * directions);

    copy_row((real *)call->outputs[LAYER_Y].data + row * hidden, pass->group.h + member * hidden,
             hidden);
    if (step < pass->lengths[member] - 1)
        return;
    for (size_t i = LAYER_FINAL_H; i < call->output_count; i++)
        copy_row((real *)call->outputs[i].data + state_offset(pass, member),
                 (i == LAYER_FINAL_H ? pass->group.h : pass->group.c) + member * hidden, hidden);
}

static void run_pass(const void *context, int64_t task, int worker)
{
    const struct layer_job *job = context;
    struct pass pass = start_pass(job, task, job->scratch + worker * job->scratch_size);
    const struct group *group = &pass.group;
    int64_t longest = 0;

    for (int64_t member = 0; member < group->count; member++)
        longest = max64(longest, pass.lengths[member]);
    for (int64_t step = 0; step < longest && !halt_is_due(); step++) {
        int64_t place = step % job->block_steps;

        if (place == 0)
            project_inputs(&pass, step, min64(job->block_steps, longest - step));
        cell_steps[group->layer->cell](group, pass.gates + place * group->count * job->width);
        for (int64_t member = 0; member < group->count; member++) {
            if (step < pass.lengths[member])
                store_step(&pass, member, step);
        }
    }
}

/* Threads share out the groups; if there is only one, they share its products. */
static frl_status run_layer(const struct op_call *call)
{
    FRL_BUFFER(real) *scratch = NULL;
    const struct layer_params *layer = call->params;
    struct layer_sizes sizes = layer_sizes_of(call);
    int64_t width = layer->gate_count * sizes.hidden;
    int64_t threads = pool_threads(call->pool);
    int64_t group_size = clamp64(ceil_div(sizes.batch * layer->direction_count, threads), 1,
                                 min64(sizes.batch, LARGEST_GROUP));
    int64_t tasks = ceil_div(sizes.batch, group_size) * layer->direction_count;
    int64_t block_steps = min64(BLOCK_ROWS / group_size, sizes.steps);
    int64_t needed = width + group_size * (3 * sizes.hidden + block_steps * (width + sizes.input));
    struct layer_job job = {.call = call,
                            .sizes = sizes,
                            .inner_pool = tasks == 1 ? call->pool : NULL,
                            .width = width,
                            .group_size = group_size,
                            .block_steps = block_steps,
                            .scratch_size = round_up(needed, MEMORY_ALIGNMENT)};

    FRL_TRY(MEMORY_NEW(scratch, job.scratch_size * (tasks == 1 ? 1 : threads)));
    job.scratch = scratch;
    /* Zeros follow a sequence's end, and as in ONNX Runtime they are an empty one's final state. */
    for (size_t i = 0; i < call->output_count; i++) {
        size_t bytes = view_bytes(&call->outputs[i]);

        if (bytes > 0 && (op_has_input(call, LAYER_LENGTHS) || sizes.steps == 0))
            memset(call->outputs[i].data, 0, bytes);
    }
    pool_for(tasks == 1 ? NULL : call->pool, tasks, run_pass, &job);
    return FRL_OK;
}

#endif
