/* ArgMax, ArgMin, Hardmax and TopK along any axis. */
#include "ops/reduce/ranking.h"

#include <string.h>

#include "backend/cpu/reduce/bytes.h"
#include "backend/cpu/reduce/plans.h"

enum {
    /* Up to this k, each candidate is put in its place at once. Beyond it they are merged. */
    MOST_INSERTED = 16
};

struct ranking_args {
    struct line_step step;
    const struct key_kernel *kernel;
    struct key_order order;
    int64_t size; /* of an element */
    bool last_of_equals, has_short_lines;
    int64_t k;
    int64_t capacity; /* of each of a thread's two lists of candidates */
};

struct key_order key_order_for(frl_dtype dtype, bool largest, bool nan_is_best)
{
    const int64_t most = INT64_MAX >> (64 - dtype_bits(dtype));
    const int64_t infinity = dtype == FRL_FLOAT32 ? 0x7F800000 : INT64_C(0x7FF) << 52;
    const int64_t flip = largest ? 0 : -1;

    if (dtype_in(dtype, DTYPES_FLOAT))
        return (struct key_order){most, infinity, flip, nan_is_best ? most : ~most};
    return (struct key_order){-1, most, dtype_in(dtype, DTYPES_UNSIGNED) ? flip ^ ~most : flip};
}

static void arg_block(const void *context, const struct line_block *block)
{
    const struct step_call *call = context;
    const struct ranking_args *args = call->args;

    args->kernel->find_best(&args->order, block->lines,
                            (const char *)call->inputs[0] + block->offset * args->size,
                            args->last_of_equals, (int64_t *)call->outputs[0] + block->index);
}

static void hardmax_block(const void *context, const struct line_block *block)
{
    const struct step_call *call = context;
    const struct ranking_args *args = call->args;
    const struct lines lines = block->lines;
    const frl_dtype dtype = args->size == sizeof(float) ? FRL_FLOAT32 : FRL_FLOAT64;
    char *output = (char *)call->outputs[0] + block->offset * args->size;
    int64_t best[MOST_LINES];

    args->kernel->find_best(&args->order, lines,
                            (const char *)call->inputs[0] + block->offset * args->size, false,
                            best);
    if (lines.step == 1)
        memset(output, 0, (size_t)(lines.count * lines.length * args->size));
    for (int64_t i = 0; lines.step > 1 && i < lines.length; i++)
        memset(output + i * lines.step * args->size, 0, (size_t)(lines.count * args->size));
    for (int64_t line = 0; line < lines.count; line++)
        element_set(dtype, output, line_start(lines, line) + best[line] * lines.step, 1);
}

/* Lists are best first, and of equals the one from further left stays ahead. Each function leaves
 * at most `most` candidates, and returns how many. */

static int64_t insert(struct candidate *list, int64_t sorted, int64_t count, int64_t most)
{
    for (int64_t i = sorted; i < count; i++) {
        const struct candidate next = list[i];
        int64_t place = sorted;

        for (; place > 0 && list[place - 1].key < next.key; place--)
            list[place] = list[place - 1];
        list[place] = next;
        sorted += sorted < most;
    }
    return sorted;
}

/* Of the `left` first and the `right` that start at `middle`. */
static int64_t merge(struct candidate *list, int64_t left, int64_t middle, int64_t right,
                     struct candidate *spare, int64_t most)
{
    const int64_t count = min64(left + right, most), end = middle + right;
    int64_t i = 0, j = middle, made = 0;

    for (; made < count && i < left && j < end; made++) {
        const int64_t takes_right = list[j].key > list[i].key;

        /* By arithmetic: a branch here would be mispredicted half of the time. */
        spare[made] = list[i + ((j - i) & -takes_right)];
        j += takes_right;
        i += 1 - takes_right;
    }
    memmove(list + made, list + (i < left ? i : j), (size_t)(count - made) * sizeof *list);
    memcpy(list, spare, (size_t)made * sizeof *list);
    return count;
}

/* The first `sorted` are in order already. */
static int64_t sort(struct candidate *list, int64_t sorted, int64_t count, struct candidate *spare,
                    int64_t most)
{
    if (min64(count, most) <= MOST_INSERTED || sorted == count)
        return insert(list, sorted, count, most);
    const int64_t middle = sorted ? sorted : count / 2;
    const int64_t left = sorted ? sorted : sort(list, 0, middle, spare, most);

    return merge(list, left, middle, sort(list + middle, 0, count - middle, spare, most), spare,
                 most);
}

/* Only what beats the k-th best so far is looked at again, which soon is little. */
static void find_top(const struct ranking_args *args, struct sifting *sifting)
{
    struct candidate *spare = sifting->found + args->capacity;

    while (sifting->position < sifting->length) {
        const int64_t sorted = sifting->count;

        sifting->room = args->k + (sifting->has_bar ? ceil_div(args->k, 2) : 0);
        args->kernel->sift(&args->order, sifting);
        sifting->count = sort(sifting->found, sorted, sifting->count, spare, args->k);
        sifting->bar = sifting->found[args->k - 1].key;
        sifting->has_bar = true;
    }
}

static void top_k_block(const void *context, const struct line_block *block)
{
    const struct step_call *call = context;
    const struct ranking_args *args = call->args;
    const int64_t step = block->lines.step, column = block->index % step;
    const struct lines results = {block->lines.count, args->k, step};
    struct candidate *found =
        (struct candidate *)call->scratch + block->worker * 2 * args->capacity;
    const bool is_short = args->has_short_lines;
    int64_t *few = (int64_t *)found;

    if (is_short)
        args->kernel->find_few(&args->order, block->lines,
                               (const char *)call->inputs[0] + block->offset * args->size, args->k,
                               few);
    for (int64_t line = 0; line < block->lines.count; line++) {
        const char *input = (const char *)call->inputs[0] +
                            (block->offset + line_start(block->lines, line)) * args->size;
        const int64_t first =
            (block->index - column) * args->k + column + line_start(results, line);

        if (!is_short)
            find_top(args, &(struct sifting){input, 0, block->lines.length, step, .found = found});
        for (int64_t i = 0; i < args->k; i++) {
            char *value = (char *)call->outputs[0] + (first + i * step) * args->size;
            const int64_t position = is_short ? few[line * args->k + i] : found[i].position;
            const char *source = input + position * step * args->size;

            if (args->size == sizeof(int32_t))
                memcpy(value, source, sizeof(int32_t));
            else
                memcpy(value, source, sizeof(int64_t));
            ((int64_t *)call->outputs[1])[first + i * step] = position;
        }
    }
}

static const struct key_kernel *kernel_for(const struct backend *backend, int64_t size)
{
    if (size == sizeof(int32_t))
        return &key_kernels_of(backend)->of_32_bits;
    if (size == sizeof(int64_t))
        return &key_kernels_of(backend)->of_64_bits;
    return size == 1 ? &byte_kernels_of(backend)->keys : NULL;
}

/* `args->kernel` stays NULL if there is none. */
static frl_status use_ranked(struct step_request *request, struct ranking_args *args, int *axis)
{
    const double work_per_element = 15;
    const struct ranking_params *params = request->node->params;
    const struct shape *input = &request->call->inputs[0].shape;

    FRL_TRY(shape_axis(params->axis, input->rank, axis));
    args->size = (int64_t)frl_dtype_size(request->call->inputs[0].dtype);
    const struct key_kernel *kernel = kernel_for(request->backend, args->size);
    const int end = params->flattens ? input->rank : *axis + 1;

    if (!kernel || (args->step.visit == top_k_block && !kernel->sift) ||
        shape_span(input, *axis, end) > INT32_MAX)
        return FRL_OK;
    args->kernel = kernel;
    /* Of equals the first wins, so several axes must be met in their own order. */
    if (end > *axis + 1)
        FRL_TRY(step_use_row_major(request, 0));
    return cpu_use_lines(request, axes_from(*axis, end), work_per_element, &args->step.grid);
}

frl_status cpu_plan_hardmax(struct step_request *request)
{
    struct ranking_args args = {.step.visit = hardmax_block,
                                .order = key_order_for(request->call->inputs[0].dtype, true, true)};
    int axis = 0;

    FRL_TRY(use_ranked(request, &args, &axis));
    return args.kernel ? step_accept(request, "hardmax", cpu_run_lines, &args, sizeof args)
                       : FRL_OK;
}

frl_status cpu_plan_arg_extreme(struct step_request *request)
{
    const struct ranking_params *params = request->node->params;
    struct ranking_args args = {
        .step.visit = arg_block,
        .order = key_order_for(request->call->inputs[0].dtype, params->largest, true),
        .last_of_equals = params->last_of_equals};
    int axis = 0;

    FRL_TRY(use_ranked(request, &args, &axis));
    if (!args.kernel)
        return FRL_OK;
    request->outputs[0].layout = cpu_reduced_layout(request, 1U << axis);
    return step_accept(request, "arg_extreme", cpu_run_lines, &args, sizeof args);
}

frl_status cpu_plan_top_k(struct step_request *request)
{
    const struct ranking_params *params = request->node->params;
    const struct shape *output = &request->call->outputs[0].shape;
    struct ranking_args args = {
        .step.visit = top_k_block,
        .order = key_order_for(request->call->inputs[0].dtype, params->largest, params->largest)};
    int axis = 0;

    FRL_TRY(use_ranked(request, &args, &axis));
    if (!args.kernel)
        return FRL_OK;
    args.k = output->dims[axis];
    args.has_short_lines = args.step.grid.length <= SHORT_LINE && args.k <= FEW_BEST;
    /* Short lines want a position for each of a block's results, and the two lists hold four. */
    args.capacity = args.has_short_lines
                        ? MOST_LINES * FEW_BEST / 4
                        : min64(2 * args.k, args.step.grid.length) + SIFTED_TOGETHER;
    request->scratch_bytes =
        (size_t)((args.step.grid.tasks > 1 ? request->threads : 1) * 2 * args.capacity) *
        sizeof(struct candidate);
    request->outputs[0].layout = layout_like(output, &request->inputs[0].layout);
    request->outputs[1].layout = request->outputs[0].layout;
    return step_accept(request, "top_k", cpu_run_lines, &args, sizeof args);
}
