/* RNN, GRU and LSTM. One product gives the input's part of every step's gates. A pass then takes a
 * few sequences through one direction. Each thread has passes of its own; or if they are too few,
 * all threads share each step, and each keeps its part of the weights in its cache. */
#include <string.h>

#include "backend/cpu/recurrent/cells.h"
#include "backend/cpu/recurrent/plans.h"
#include "backend/cpu/recurrent/products.h"
#include "base/threads/halt.h"

/* What each sequence has in each direction. */
enum state {
    EVEN_H,
    ODD_H,
    MEMORY, /* an LSTM's c, or a GRU's h behind its reset gate */
    STATE_COUNT
};

/* In floats, after the input product's scratch memory. */
struct scratch_places {
    int64_t biases, shares, states, late_input, late_state, threads;
    int64_t thread_floats;
};

struct recurrent_args {
    const struct layer_params *layer;
    const struct recurrent_weights *weights; /* NULL if each run packs them */
    struct layer_sizes sizes;
    struct input_product input;
    int64_t width, padded;             /* of all gates; of one, in whole vectors */
    int64_t panel_units, panels;       /* of one gate */
    int64_t group_size, passes, parts; /* the sequences of a pass; the tasks of its step */
    int phases;
    frl_dtype length_dtype;
    size_t output_count;
    struct scratch_places places;
};

struct recurrent_job {
    const struct step_call *call;
    const struct recurrent_args *args;
    struct recurrent_weights weights;
    float *scratch;
    int64_t step; /* with the phase, if the threads share steps */
    int phase;
};

/* A task's part of one step. */
struct portion {
    int64_t direction, step;
    bool resets; /* it only applies a GRU's reset gate */
    int64_t first_unit, units;
};

static int64_t length_of(const struct recurrent_job *job, int64_t item)
{
    const void *lengths = job->call->inputs[LAYER_LENGTHS];

    return lengths ? element_get_int(job->args->length_dtype, lengths, item)
                   : job->args->sizes.steps;
}

static float *state_of(const struct recurrent_job *job, int64_t direction, int64_t item,
                       int64_t state)
{
    const struct recurrent_args *args = job->args;

    return job->scratch + args->places.states +
           ((direction * args->sizes.batch + item) * STATE_COUNT + state) *
               round_up(args->padded, LINE_FLOATS);
}

/* In the initial and the final states. */
static int64_t state_offset(const struct recurrent_args *args, int64_t direction, int64_t item)
{
    return args->sizes.hidden * (args->layer->batch_first
                                     ? item * args->layer->direction_count + direction
                                     : direction * args->sizes.batch + item);
}

/* Where a sequence's step is in the input's parts of the gates, and in Y. */
static int64_t row_of(const struct recurrent_args *args, const struct portion *portion,
                      int64_t item, int64_t length)
{
    const int64_t directions = args->layer->direction_count;
    const bool is_reversed = args->layer->ends_reversed && portion->direction == directions - 1;
    const int64_t time = is_reversed ? length - 1 - portion->step : portion->step;

    return directions * (args->layer->batch_first ? item * args->sizes.steps + time
                                                  : time * args->sizes.batch + item) +
           portion->direction;
}

static void update(const struct recurrent_job *job, const struct portion *portion, int64_t item,
                   const float *sums)
{
    const struct recurrent_args *args = job->args;
    const struct layer_params *layer = args->layer;
    const struct cell_kernels *kernels = cell_kernels_of(args->input.backend);
    const int64_t hidden = args->sizes.hidden, unit = portion->first_unit,
                  direction = portion->direction;
    const int64_t length = length_of(job, item), row = row_of(args, portion, item, length);
    const float *biases = job->call->inputs[LAYER_B];
    const float *peepholes = layer->cell == CELL_LSTM ? job->call->inputs[LAYER_PEEPHOLES] : NULL;
    const size_t bytes = (size_t)portion->units * sizeof(float);
    const struct cell_step cell = {
        .layer = layer,
        .direction = direction,
        .count = portion->units,
        .of_input = job->scratch + args->places.shares + row * args->width + unit,
        .of_state = sums + unit,
        .input_stride = hidden,
        .state_stride = args->padded,
        .peepholes = peepholes ? peepholes + direction * 3 * hidden + unit : NULL,
        .inner_bias = biases && layer->cell == CELL_GRU && layer->linear_before_reset
                          ? biases + (direction + 1) * 2 * args->width - hidden + unit
                          : NULL,
        .h = state_of(job, direction, item, portion->step % 2) + unit,
        .c = state_of(job, direction, item, MEMORY) + unit,
        .result =
            state_of(job, direction, item, portion->resets ? MEMORY : (portion->step + 1) % 2) +
            unit,
    };

    if (portion->resets) {
        kernels->reset(&cell);
        return;
    }
    kernels->advance[layer->cell](&cell);
    memcpy((float *)job->call->outputs[LAYER_Y] + row * hidden + unit, cell.result, bytes);
    for (size_t i = LAYER_FINAL_H; portion->step == length - 1 && i < args->output_count; i++)
        memcpy((float *)job->call->outputs[i] + state_offset(args, direction, item) + unit,
               i == LAYER_FINAL_H ? cell.result : cell.c, bytes);
}

/* A GRU that resets its state before the product takes two phases. */
static void multiply_states(const struct recurrent_job *job, const struct portion *portion,
                            const int64_t *items, struct state_product *product)
{
    const unsigned update_gate = 1, reset_gate = 2, candidate = 4;

    product->gates = job->args->phases == 1 ? (1U << product->gate_count) - 1
                     : portion->resets      ? reset_gate
                                            : update_gate;
    for (int row = 0; row < product->row_count; row++)
        product->rows[row] = state_of(job, portion->direction, items[row], portion->step % 2);
    state_product_run(product);
    if (job->args->phases == 1 || portion->resets)
        return;
    product->gates = candidate;
    for (int row = 0; row < product->row_count; row++)
        product->rows[row] = state_of(job, portion->direction, items[row], MEMORY);
    state_product_run(product);
}

/* A task is a part of a pass. */
static void step_task(const void *context, int64_t task, int worker)
{
    const struct recurrent_job *job = context;
    const struct recurrent_args *args = job->args;
    const int64_t pass = floor_div(task, args->parts), part = task - pass * args->parts;
    const int64_t group = floor_div(pass, args->layer->direction_count),
                  first = group * args->group_size;
    const int64_t row_floats = args->layer->gate_count * args->padded;
    const struct row_range panels = {share_start(args->panels, args->parts, part),
                                     share_start(args->panels, args->parts, part + 1)};
    const struct portion portion = {.direction = pass - group * args->layer->direction_count,
                                    .step = job->step,
                                    .resets = job->phase + 1 < args->phases,
                                    .first_unit = panels.first * args->panel_units,
                                    .units =
                                        min64(panels.end * args->panel_units, args->sizes.hidden) -
                                        panels.first * args->panel_units};
    float *sums = job->scratch + args->places.threads + worker * args->places.thread_floats;
    struct state_product product = {.backend = args->input.backend,
                                    .matrix = &job->weights.state,
                                    .hidden = args->sizes.hidden,
                                    .padded = args->padded,
                                    .panel_units = args->panel_units,
                                    .first_matrix = portion.direction * args->layer->gate_count,
                                    .gate_count = args->layer->gate_count,
                                    .panels = panels,
                                    .is_backwards = job->step % 2,
                                    .sums = sums,
                                    .codes = (uint8_t *)(sums + args->group_size * row_floats)};
    int64_t items[MOST_SEQUENCES];

    for (int64_t item = first; item < min64(first + args->group_size, args->sizes.batch); item++) {
        if (job->step < length_of(job, item))
            items[product.row_count++] = item;
    }
    if (product.row_count > 0)
        multiply_states(job, &portion, items, &product);
    for (int row = 0; row < product.row_count; row++)
        update(job, &portion, items[row], sums + row * row_floats);
}

static void pass_task(const void *context, int64_t pass, int worker)
{
    struct recurrent_job job = *(const struct recurrent_job *)context;

    for (job.step = 0; job.step < job.args->sizes.steps && !halt_is_due(); job.step++) {
        for (job.phase = 0; job.phase < job.args->phases; job.phase++)
            step_task(&job, pass, worker);
    }
}

static void start_states(const struct recurrent_job *job)
{
    const struct recurrent_args *args = job->args;
    const size_t bytes = (size_t)args->sizes.hidden * sizeof(float);

    for (int64_t i = 0; i < args->layer->direction_count * args->sizes.batch; i++) {
        const int64_t direction = i / args->sizes.batch, item = i % args->sizes.batch;

        for (int is_c = 0; is_c <= (args->layer->cell == CELL_LSTM); is_c++) {
            const float *initial = job->call->inputs[LAYER_INITIAL_H + is_c];
            float *state = state_of(job, direction, item, is_c ? MEMORY : EVEN_H);

            if (initial)
                memcpy(state, initial + state_offset(args, direction, item), bytes);
            else
                memset(state, 0, bytes);
        }
    }
}

/* The sum of the two that each gate has, unless a reset gate comes between them. */
static const float *merge_biases(const struct recurrent_job *job)
{
    const struct recurrent_args *args = job->args;
    const bool keeps_last = args->layer->cell == CELL_GRU && args->layer->linear_before_reset;
    const int64_t width = args->width, merged = width - (keeps_last ? args->sizes.hidden : 0);
    const float *given = job->call->inputs[LAYER_B];
    float *restrict biases = job->scratch + args->places.biases;

    if (!given)
        return memset(biases, 0, (size_t)args->input.plan.columns * sizeof *biases);
    for (int64_t at = 0; at < args->input.plan.columns; at += width, given += 2 * width) {
        for (int64_t i = 0; i < merged; i++)
            biases[at + i] = given[i] + given[width + i];
        memcpy(biases + at + merged, given + merged, (size_t)(width - merged) * sizeof *biases);
    }
    return biases;
}

static struct recurrent_weights pack_late(const struct recurrent_job *job)
{
    const struct recurrent_args *args = job->args;
    const struct cpu_kernels *kernels = args->input.plan.kernels;
    const int64_t columns = args->input.plan.columns, hidden = args->sizes.hidden;
    float *input = job->scratch + args->places.late_input;
    float *state = job->scratch + args->places.late_state;

    recurrent_pack(kernels, job->call->inputs[LAYER_W], 1, columns, args->sizes.input, input);
    recurrent_pack(kernels, job->call->inputs[LAYER_R], columns / hidden, hidden, hidden, state);
    return (struct recurrent_weights){{input}, {state}};
}

/* Zeros follow a sequence's end, and as in ONNX Runtime they are an empty one's final state. */
static void clear_outputs(const struct step_call *call)
{
    const struct recurrent_args *args = call->args;
    const int64_t floats = args->layer->direction_count * args->sizes.batch * args->sizes.hidden;

    for (size_t i = args->sizes.steps == 0; i < args->output_count; i++)
        memset(call->outputs[i], 0,
               (size_t)(floats * (i == LAYER_Y ? args->sizes.steps : 1)) * sizeof(float));
}

static frl_status run_recurrent(const struct step_call *call)
{
    const struct recurrent_args *args = call->args;
    struct recurrent_job job = {
        call, args, .scratch = (float *)((char *)call->scratch + args->input.scratch_bytes)};

    FRL_TRY(layer_check_lengths(
        &(struct view){args->length_dtype, .data = call->inputs[LAYER_LENGTHS]}, args->sizes));
    if (call->inputs[LAYER_LENGTHS] || args->sizes.steps == 0)
        clear_outputs(call);
    if (args->sizes.steps == 0)
        return FRL_OK;
    job.weights = args->weights ? *args->weights : pack_late(&job);
    start_states(&job);
    input_product_run(&args->input, &job.weights.input, call, merge_biases(&job),
                      job.scratch + args->places.shares);
    if (args->parts == 1) {
        pool_for(call->pool, args->passes, pass_task, &job);
        return FRL_OK;
    }
    for (job.step = 0; job.step < args->sizes.steps; job.step++) {
        for (job.phase = 0; job.phase < args->phases; job.phase++)
            pool_for(call->pool, args->passes * args->parts, step_task, &job);
    }
    return FRL_OK;
}

static void cut_into_tasks(struct recurrent_args *args, int64_t threads)
{
    /* Fewer weights take about as long as handing a step to another thread does. */
    const int64_t least_part_bytes = 96 << 10;
    /* With fewer sequences, a pass waits for its weights. */
    const int64_t ample_sequences = 8;
    const int64_t directions = args->layer->direction_count, batch = args->sizes.batch;
    const int64_t bytes = args->width * args->sizes.hidden * (args->layer->is_quantized ? 1 : 4);
    const int64_t sharers = max64(threads / directions, 1);
    const int64_t most_parts = clamp64(bytes / (args->phases * least_part_bytes), 1, args->panels);
    const int64_t groups =
        max64(min64(sharers, batch / ample_sequences), sharers / min64(most_parts, sharers));

    args->group_size = ceil_div(batch, round_up(ceil_div(batch, MOST_SEQUENCES), groups));
    args->passes = directions * ceil_div(batch, args->group_size);
    args->parts = clamp64(threads / args->passes, 1, most_parts);
}

static int64_t take_floats(int64_t *used, int64_t count)
{
    const int64_t start = *used;

    *used += round_up(count, LINE_FLOATS);
    return start;
}

/* Returns the floats that it takes. */
static int64_t lay_out_scratch(struct recurrent_args *args, int threads)
{
    const struct gemm_plan *plan = &args->input.plan;
    const struct layer_sizes sizes = args->sizes;
    struct scratch_places *places = &args->places;
    int64_t used = 0;

    places->biases = take_floats(&used, plan->columns);
    places->shares = take_floats(&used, plan->rows * plan->columns);
    places->states = take_floats(&used, args->layer->direction_count * sizes.batch * STATE_COUNT *
                                            round_up(args->padded, LINE_FLOATS));
    if (!args->weights) {
        places->late_input =
            take_floats(&used, packed_floats(plan->kernels, sizes.input, plan->columns));
        places->late_state = take_floats(&used, plan->columns * args->padded);
    }
    places->thread_floats =
        round_up(args->group_size * (args->layer->gate_count + 1) * args->padded, LINE_FLOATS);
    places->threads = take_floats(&used, threads * places->thread_floats);
    return used;
}

frl_status cpu_plan_recurrent(struct step_request *request)
{
    /* Fewer rows do not repay packing the weights in each run. */
    const int64_t fewest_late_rows = 3;
    const struct op_call *call = request->call;
    const struct layer_params *layer = request->node->params;
    const struct layer_sizes sizes = layer_sizes_of(call);
    const struct cpu_kernels *kernels = kernels_of(request->backend);
    struct recurrent_args args = {
        .layer = layer,
        .weights = request->state,
        .sizes = sizes,
        .width = layer->gate_count * sizes.hidden,
        .padded = round_up(sizes.hidden, kernels->lanes),
        .panel_units = tile_for(kernels, sizes.hidden).columns,
        .phases = layer->cell == CELL_GRU && !layer->linear_before_reset ? 2 : 1,
        .length_dtype = call->inputs[LAYER_LENGTHS].dtype,
        .output_count = call->output_count,
    };
    const int64_t columns = layer->direction_count * args.width;

    if (!args.weights &&
        (!is_float32_call(request) || sizes.steps * sizes.batch < fewest_late_rows))
        return FRL_OK;
    FRL_TRY(shape_check(&(struct shape){3, {max64(sizes.steps, 1), sizes.batch, columns}}));
    for (size_t i = 0; i < call->input_count && i < LAYER_W_SCALE; i++)
        FRL_TRY(args.weights && (i == LAYER_W || i == LAYER_R) ? FRL_OK
                                                               : step_use_row_major(request, i));
    /* The directions side by side, as what follows the layer wants them. */
    if (!layer->batch_first)
        request->outputs[LAYER_Y].layout =
            layout_in_order(&call->outputs[LAYER_Y].shape, (const int[]){0, 2, 1, 3});
    args.input = input_product_plan(request, columns);
    args.panels = ceil_div(sizes.hidden, args.panel_units);
    cut_into_tasks(&args, request->threads);
    request->scratch_bytes =
        args.input.scratch_bytes + (size_t)lay_out_scratch(&args, request->threads) * sizeof(float);
    return step_accept(request, layer->is_quantized ? "recurrent_int8" : "recurrent", run_recurrent,
                       &args, sizeof args);
}
