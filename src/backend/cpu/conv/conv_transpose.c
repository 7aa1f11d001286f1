/* Transposed convolution of up to three axes, channels-last, on the product tile.
 *
 * Along the outer axes each phase of the output is an ordinary convolution, whose taps are the
 * product's depth. Across, the taps are its columns, so that few filters still fill a tile: it
 * gives each input pixel's share of several outputs, and those are added up while in cache. Where
 * windows just abut, as in plain upsampling, the shares are the output. */
#include <string.h>

#include "backend/cpu/conv/overlap.h"
#include "backend/cpu/conv/plans.h"
#include "backend/cpu/conv/transposed_weights.h"
#include "backend/cpu/product/gemm.h"

enum {
    /* The rows of a product: few if its weights stay in L2, and else enough to pay for them. */
    CACHED_BYTES = 192 << 10,
    FEW_ROWS = 96,
    MANY_ROWS = 216
};

/* A phase of both outer axes. Its lines are the output's rows that it has, of all images. */
struct outer_phase {
    struct gemm_plan plan; /* without taps, it is not scheduled */
    const struct phase *deep, *down;
    int64_t lines, weights_at;
};

struct transposed_args {
    const struct overlap_kernels *overlap;
    struct phased_axis axes[VOLUME_AXES];
    const struct outer_phase *phases;
    struct step_weights weights;
    struct addends addends;
    struct split_activation activation;
    const float *zeros;
    int64_t image_stride, strides[VOLUME_AXES];
    int64_t filters, chunk, group_chunks, chunk_floats;
    bool is_direct;
    /* A unit is a chunk of a phase of a tile across of a block of lines. */
    int64_t blocks, tiles, phase_count, chunks, units, tasks;
    int64_t table_floats, bias_floats, thread_floats;
};

/* ---- Running ---- */

/* One product. Its rows are the pixels `sources` of each of its lines. */
struct piece {
    struct gemm_plan plan; /* first, for find_rows */
    const struct transposed_args *args;
    const struct outer_phase *phase;
    int64_t chunk;
    struct row_range lines, outputs, sources;
    const float *bias; /* of its chunk; if that is the only one, for each phase across */
};

struct line {
    int64_t image, z, y; /* the last two count within the phase */
};

static struct line line_of(const struct outer_phase *phase, int64_t index)
{
    const int64_t layer = floor_div(index, phase->down->count),
                  image = floor_div(layer, phase->deep->count);

    return (struct line){image, layer - image * phase->deep->count,
                         index - layer * phase->down->count};
}

static void find_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                      const float **table)
{
    const struct piece *piece = (const struct piece *)job->plan;
    const struct transposed_args *args = piece->args;
    const struct phased_axis *deep = &args->axes[DEEP], *down = &args->axes[DOWN];
    const struct outer_phase *phase = piece->phase;
    const int64_t width = piece->sources.end - piece->sources.first, *strides = args->strides;

    for (int64_t done = 0, run; done < count; done += run) {
        const int64_t index = floor_div(first + done, width), x = first + done - index * width;
        const struct line line = line_of(phase, piece->lines.first + index);
        const float **entry = table + done;
        int64_t z = phase->deep->origin + line.z;

        run = min64(count - done, width - x);
        for (int64_t i = 0; i < phase->deep->taps; i++, z += deep->dilation) {
            int64_t y = phase->down->origin + line.y;

            for (int64_t j = 0; j < phase->down->taps; j++, y += down->dilation, entry += count) {
                const bool is_inside = z >= 0 && z < deep->input && y >= 0 && y < down->input;
                const float *pixel = is_inside ? job->input + line.image * args->image_stride +
                                                     z * strides[DEEP] + y * strides[DOWN] +
                                                     (piece->sources.first + x) * strides[ACROSS]
                                               : args->zeros;

                for (int64_t k = 0; k < run; k++)
                    entry[k] = pixel + k * (is_inside ? strides[ACROSS] : 0);
            }
        }
    }
}

/* The element of the output at which a piece's part of a line begins. */
static int64_t output_at(const struct piece *piece, int64_t index)
{
    const struct phased_axis *axes = piece->args->axes;
    const struct line line = line_of(piece->phase, index);
    const int64_t z = piece->phase->deep->first + line.z * axes[DEEP].step,
                  y = piece->phase->down->first + line.y * axes[DOWN].step;
    const int64_t row = (line.image * axes[DEEP].output + z) * axes[DOWN].output + y;

    return (row * axes[ACROSS].output + piece->outputs.first) * piece->args->filters +
           piece->chunk * piece->args->chunk;
}

static const float *addend_at(const struct step_call *call, bool is_there, size_t input, int64_t at)
{
    return is_there ? (const float *)call->inputs[input] + at : NULL;
}

/* The bias, once for each phase across, in `spare`; or NULL. */
static const float *repeat_bias(const struct step_call *call, float *spare)
{
    const struct transposed_args *args = call->args;

    for (int64_t i = 0; args->addends.bias && i < args->axes[ACROSS].phase_count; i++)
        memcpy(spare + i * args->filters, call->inputs[FUSED_BIAS],
               (size_t)args->filters * sizeof *spare);
    return args->addends.bias ? spare : NULL;
}

/* How many phases, up to `most`, take adjacent shares of the same pixels, as if they were one. */
static int64_t alike_phases(const struct phase *phases, int64_t most)
{
    int64_t count = 1;

    while (count < most && phases[count].origin == phases->origin &&
           phases[count].taps == phases->taps &&
           phases[count].first_tap == phases->first_tap + count)
        count++;
    return count;
}

static void add_shares(const struct step_call *call, const struct piece *piece, const float *shares,
                       int64_t at)
{
    const struct transposed_args *args = piece->args;
    const struct phased_axis *across = &args->axes[ACROSS];
    const int64_t pixels = piece->outputs.end - piece->outputs.first,
                  j = floor_div(piece->outputs.first, across->step);
    float *output = (float *)call->outputs[0] + at;

    for (int64_t i = 0, together; i < min64(pixels, across->step); i += together) {
        const struct phase *phase = &across->phases[i];
        const int64_t count = ceil_div(pixels - i, across->step),
                      as_many = min64(pixels - (count - 1) * across->step, across->step) - i;

        together = alike_phases(phase, args->chunks == 1 ? as_many : 1);
        args->overlap->add(&(struct overlap){
            .shares = shares,
            .width = piece->plan.taps ? piece->sources.end - piece->sources.first : 0,
            .columns = piece->plan.columns,
            .origin = phase->origin + j - piece->sources.first,
            .dilation = across->dilation,
            .taps = phase->taps,
            .column = phase->first_tap * args->chunk,
            .column_step = across->tap_step * args->chunk,
            .output = output + i * args->filters,
            .count = count,
            .filters = together * args->chunk,
            .output_stride = across->step * args->filters,
            .epilogue = {
                piece->bias,
                addend_at(call, args->addends.residual, FUSED_RESIDUAL, at + i * args->filters),
                args->activation.low, args->activation.high}});
    }
    const int64_t length = args->chunks == 1 ? pixels * args->filters : args->chunk;

    for (int64_t i = 0; args->activation.rest.code != SCALAR_IDENTITY && i < pixels * args->filters;
         i += max64(length, args->filters))
        piece->plan.kernels->unary(args->activation.rest, output + i, output + i, length);
}

static void multiply_in_place(const struct step_call *call, struct piece *piece,
                              struct gemm_job *job)
{
    const struct transposed_args *args = piece->args;
    const int64_t width = piece->sources.end - piece->sources.first;

    job->bias = piece->bias;
    piece->plan.activation = args->activation;
    for (; piece->lines.first < piece->lines.end; piece->lines.first++) {
        const int64_t at = output_at(piece, piece->lines.first);

        job->output = (float *)call->outputs[0] + at;
        job->residual = addend_at(call, args->addends.residual, FUSED_RESIDUAL, at);
        gemm_run_rows(job, 0, width, 0);
    }
}

/* A tile's outputs begin where a pixel's window would, were there no padding. */
static void run_piece(const struct step_call *call, struct piece *piece, int64_t tile, int worker)
{
    const struct transposed_args *args = piece->args;
    const struct phased_axis *across = &args->axes[ACROSS];
    const int64_t steps = across->phases[0].count;
    float *own =
        (float *)call->scratch + args->weights.scratch_floats + worker * args->thread_floats;
    float *shares = own + args->table_floats + args->bias_floats;

    piece->plan = piece->phase->plan;
    piece->outputs = (struct row_range){
        share_start(steps, args->tiles, tile) * across->step,
        min64(share_start(steps, args->tiles, tile + 1) * across->step, across->output)};
    const struct row_range needs = phased_needs(across, piece->outputs);
    const int64_t first = max64(needs.first, 0),
                  width = max64(min64(needs.end, across->input) - first, 0);
    const int64_t rows = piece->plan.taps ? (piece->lines.end - piece->lines.first) * width : 0;
    struct gemm_job job = {.plan = &piece->plan,
                           .input = (const float *)call->inputs[FUSED_INPUT] +
                                    piece->chunk / args->group_chunks * piece->plan.depth,
                           .packed = step_weights_of(&args->weights, call) +
                                     piece->chunk * args->chunk_floats + piece->phase->weights_at,
                           .output = shares,
                           .tables = (void *)own};

    piece->sources = (struct row_range){first, first + width};
    piece->bias = args->chunks == 1
                      ? repeat_bias(call, own + args->table_floats)
                      : addend_at(call, args->addends.bias, FUSED_BIAS, piece->chunk * args->chunk);
    if (rows > 0 && args->is_direct) {
        multiply_in_place(call, piece, &job);
        return;
    }
    if (rows > 0)
        gemm_run_rows(&job, 0, rows, 0);
    for (int64_t line = piece->lines.first; line < piece->lines.end; line++)
        add_shares(call, piece, shares + (line - piece->lines.first) * width * piece->plan.columns,
                   output_at(piece, line));
}

static void transposed_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct transposed_args *args = call->args;
    const int64_t end = share_start(args->units, args->tasks, task + 1);

    for (int64_t unit = share_start(args->units, args->tasks, task); unit < end; unit++) {
        const int64_t rest = unit / args->chunks, tile = rest / args->phase_count,
                      block = tile / args->tiles;
        const struct outer_phase *phase = &args->phases[rest % args->phase_count];
        struct piece piece = {.args = args,
                              .phase = phase,
                              .chunk = unit % args->chunks,
                              .lines = {share_start(phase->lines, args->blocks, block),
                                        share_start(phase->lines, args->blocks, block + 1)}};

        run_piece(call, &piece, tile % args->tiles, worker);
    }
}

static frl_status run_transposed(const struct step_call *call)
{
    const struct transposed_args *args = call->args;

    step_weights_prepare(&args->weights, call);
    pool_for(call->pool, args->tasks, transposed_task, call);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct transposed_args *args = call->args;
    const int64_t step = args->axes[DOWN].step;

    for (int64_t y = rows.first; y < rows.end; y++) {
        const struct outer_phase *phase = &args->phases[y % step];
        const int64_t line = image * phase->down->count + y / step;

        for (int64_t i = 0; i < args->tiles * args->chunks; i++)
            run_piece(call,
                      &(struct piece){.args = args,
                                      .phase = phase,
                                      .chunk = i % args->chunks,
                                      .lines = {line, line + 1}},
                      i / args->chunks, worker);
    }
}

static struct row_range band_needs(const void *args, struct row_range rows)
{
    return phased_needs(&((const struct transposed_args *)args)->axes[DOWN], rows);
}

/* ---- Planning ---- */

/* Returns the most rows that a product has. */
static int64_t cut_into_units(const struct step_request *request, const struct chunking *c,
                              struct transposed_args *args)
{
    const struct phased_axis *deep = &args->axes[DEEP], *down = &args->axes[DOWN],
                             *across = &args->axes[ACROSS];
    const bool is_cached = deep->most_taps * down->most_taps * c->grouping.depth * across->kernel *
                               c->filters * (int64_t)sizeof(float) <=
                           CACHED_BYTES;
    const int64_t steps = across->phases[0].count, halo = ceil_div(across->reach, across->step);
    const int64_t lines =
        request->call->outputs[0].shape.dims[0] * deep->phases[0].count * down->phases[0].count;

    args->is_direct = args->chunks == 1 && across->kernel == across->step &&
                      across->reach == across->kernel - 1 && across->lead == -across->reach &&
                      across->output == across->input * across->step &&
                      (is_cached || across->input >= FEW_ROWS);
    /* Neighbouring tiles both compute the pixels between them. */
    const int64_t rows = is_cached && !args->is_direct ? FEW_ROWS : MANY_ROWS;

    args->tiles = max64(steps / max64(rows, 16 * halo), 1);
    const int64_t width = clamp64(ceil_div(steps, args->tiles) + halo, 1, max64(across->input, 1));
    const int64_t others = args->tiles * args->phase_count * args->chunks;

    args->blocks =
        min64(round_up(ceil_div(lines, max64(rows / width, 1)), ceil_div(request->threads, others)),
              lines);
    args->units = args->blocks * others;
    args->tasks =
        cpu_task_count(request->threads, args->units, request->node->op->flops(request->call));
    return ceil_div(lines, args->blocks) * width;
}

static frl_status plan_phases(const struct step_request *request, const struct chunking *c,
                              int64_t rows, struct transposed_args *args)
{
    const struct phased_axis *deep = &args->axes[DEEP], *down = &args->axes[DOWN];
    const struct cpu_kernels *kernels = kernels_of(request->backend);
    const int64_t depth = c->grouping.depth, columns = c->kernel[ACROSS] * c->filters;
    struct outer_phase *phases = NULL;

    FRL_TRY(REGION_NEW(request->region, phases, args->phase_count));
    for (int64_t i = 0; i < args->phase_count; i++) {
        const struct phase *z = &deep->phases[i / down->phase_count],
                           *y = &down->phases[i % down->phase_count];
        const int64_t before =
            taps_before(c, args->weights.form.details + FORM_PERIODS, z->first_tap, y->first_tap);
        struct gemm_plan *plan = &phases[i].plan;

        phases[i] = (struct outer_phase){
            .plan = gemm_plain(kernels, rows, depth, columns),
            .deep = z,
            .down = y,
            .lines = request->call->outputs[0].shape.dims[0] * z->count * y->count,
            .weights_at = packed_floats(kernels, before * depth, columns)};
        plan->taps = z->taps * y->taps;
        plan->find_rows = find_rows;
        if (plan->taps > 0)
            args->table_floats =
                max64(args->table_floats, (int64_t)(gemm_schedule(plan, 1) / sizeof(float)));
    }
    args->phases = phases;
    return FRL_OK;
}

static frl_status plan_transposed(struct step_request *request)
{
    const struct weight_form form = transposed_form(request->node);
    const struct chunking c = chunking_of(kernels_of(request->backend), &form,
                                          &request->call->inputs[FUSED_WEIGHTS].shape);
    struct transposed_args args = {.overlap = overlap_kernels_of(request->backend),
                                   .activation = activation_split(conv_activation(request->node)),
                                   .filters = c.grouping.groups * c.grouping.filters,
                                   .chunk = c.filters,
                                   .group_chunks = c.grouping.filters / c.filters,
                                   .chunk_floats = c.floats};

    FRL_TRY(phased_window(request, args.axes));
    request->outputs[0].layout = layout_channels_last(&request->call->outputs[0].shape);
    FRL_TRY(use_pixels(request, &args.image_stride, args.strides));
    FRL_TRY(use_addends(request, &args.addends));
    FRL_TRY(step_weights_plan(request, &transposed_packer, &form, &args.weights));
    FRL_TRY(REGION_NEW(request->region, args.zeros, c.grouping.depth));
    args.chunks = args.filters / args.chunk;
    args.phase_count = args.axes[DEEP].phase_count * args.axes[DOWN].phase_count;
    const struct shape shares = {
        2, {cut_into_units(request, &c, &args), c.kernel[ACROSS] * c.filters}};

    FRL_TRY(shape_check(&shares));
    FRL_TRY(plan_phases(request, &c, shares.dims[0], &args));
    args.bias_floats =
        args.chunks == 1 ? round_up(args.axes[ACROSS].phase_count * args.filters, LINE_FLOATS) : 0;
    args.thread_floats = args.table_floats + args.bias_floats +
                         (args.is_direct ? 0 : round_up(shape_count(&shares), LINE_FLOATS));
    request->scratch_bytes += (size_t)(request->threads * args.thread_floats) * sizeof(float);
    if (args.weights.packed)
        request->bands = (struct step_bands){
            run_band, band_needs, INPUT_BIT(FUSED_INPUT) | INPUT_BIT(FUSED_RESIDUAL),
            (size_t)(args.chunks * c.floats + args.thread_floats) * sizeof(float)};
    return step_accept(request, "conv_transpose", run_transposed, &args, sizeof args);
}

static frl_status plan_with_run_time_weights(struct step_request *request)
{
    const struct conv_params *conv = request->node->params;

    return is_float32_call(request) &&
                   weights_have_groups(&request->call->inputs[FUSED_WEIGHTS].shape, conv->groups)
               ? plan_transposed(request)
               : FRL_OK;
}

frl_status cpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out)
{
    const struct constant *weights = float32_weights(node);
    const struct weight_form form = transposed_form(node);

    if (!node->inputs[FUSED_WEIGHTS]->constant)
        out->plan = plan_with_run_time_weights;
    if (!weights || !weights_have_groups(&weights->view.shape, form.details[FORM_GROUPS]))
        return FRL_OK;
    return claim_packed(lowering, node, &form, plan_transposed, out);
}
