/* The steps that add to a cache: Concat, and GroupQueryAttention's. */
#include "backend/cpu/movement/append.h"

#include "backend/cpu/movement/plans.h"
#include "ops/contrib/cache.h"
#include "ops/index/axis.h"

static frl_status use_stored(struct step_request *request, size_t index, frl_dtype stored)
{
    if (!op_has_input(request->call, index) || request->inputs[index].stored == stored)
        return request->use_input(request, index, NULL);
    return request->use_input(
        request, index,
        &(struct operand){stored, layout_row_major(&request->call->inputs[index].shape)});
}

frl_status append_plan(struct step_request *request, struct append *append)
{
    const struct view *present = &request->typed->outputs[append->present];

    request->outputs[append->present].stored = present->dtype;
    FRL_TRY(use_stored(request, append->past, present->dtype));
    FRL_TRY(use_stored(request, append->added, present->dtype));
    request->extend_input(request, append->past, append->present, append->axis);
    append->shape = present->shape;
    append->layout = request->outputs[append->present].layout;
    append->past_layout = request->inputs[append->past].layout;
    append->added_layout = request->inputs[append->added].layout;
    append->past_length = request->call->inputs[append->past].shape.dims[append->axis];
    append->size = (int64_t)frl_dtype_size(present->dtype);
    return FRL_OK;
}

static struct append append_grown(const struct append *append, const struct append *later,
                                  int64_t growth)
{
    struct append result = *append;
    const int rank = append->shape.rank;

    grow_each(result.shape.dims, later->shape.dims, rank, growth);
    grow_each(result.layout.strides, later->layout.strides, rank, growth);
    grow_each(result.past_layout.strides, later->past_layout.strides, rank, growth);
    grow_each(result.added_layout.strides, later->added_layout.strides, rank, growth);
    result.past_length = grown(append->past_length, later->past_length, growth);
    return result;
}

/* Writes entries first .. end - 1 of a present, or of the part of it that has `append`'s shape. */
static void write_entries(const struct step_call *call, const struct append *append, char *present,
                          const void *source, const struct layout *layout, int64_t first,
                          int64_t end)
{
    struct shape shape = append->shape;

    shape.dims[append->axis] = end - first;
    if (first >= end || shape_count(&shape) == 0)
        return;
    const struct walk walk = walk_of_copy(&shape, &append->layout, layout);

    walk_copy(&walk, (size_t)append->size,
              present + first * append->layout.strides[append->axis] * append->size, source,
              call->pool);
}

void append_run(const struct step_call *call, const struct append *given,
                const struct append *later)
{
    const struct append append = append_grown(given, later, call->growth);
    char *present = call->outputs[append.present];

    if (call->inputs[append.past] != present)
        write_entries(call, &append, present, call->inputs[append.past], &append.past_layout, 0,
                      append.past_length);
    write_entries(call, &append, present, call->inputs[append.added], &append.added_layout,
                  append.past_length, append.shape.dims[append.axis]);
}

static frl_status run_concat(const struct step_call *call)
{
    append_run(call, call->args, call->later_args);
    return FRL_OK;
}

frl_status cpu_plan_append(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct append append = {.past = 0, .added = 1, .present = 0};

    /* A cache of a half type stays so in every plan, and is not widened whole. */
    if (call->input_count != 2 || !(request->grows || request->has_room(request, 0) ||
                                    dtype_in(request->inputs->stored, DTYPES_HALF)))
        return FRL_OK;
    FRL_TRY(shape_axis(((const struct axis_params *)call->params)->axis, call->inputs[0].shape.rank,
                       &append.axis));
    FRL_TRY(append_plan(request, &append));
    return step_accept(request, "append", run_concat, &append, sizeof append);
}

struct cache_args {
    struct append append;
    int64_t tokens;
};

/* Each item of the batch has its own length. */
static frl_status run_cache(const struct step_call *call)
{
    static const int64_t zero;
    const struct cache_args *args = call->args;
    struct append item = append_grown(
        &args->append, &((const struct cache_args *)call->later_args)->append, call->growth);
    const int64_t items = item.shape.dims[0], length = item.shape.dims[2];
    const int64_t *positions = call->inputs[APPEND_POSITIONS];
    const char *past = call->inputs[APPEND_PAST], *added = call->inputs[APPEND_NEW];
    const bool is_in_place = past == call->outputs[0];

    item.shape.dims[0] = 1;
    for (int64_t i = 0; i < items; i++) {
        const int64_t kept = positions[i * args->tokens], end = kept + args->tokens;
        char *present = (char *)call->outputs[0] + i * item.layout.strides[0] * item.size;

        FRL_TRY(cache_check_past(kept, item.past_length));
        if (!is_in_place && kept > 0)
            write_entries(call, &item, present, past + i * item.past_layout.strides[0] * item.size,
                          &item.past_layout, 0, kept);
        write_entries(call, &item, present, added + i * item.added_layout.strides[0] * item.size,
                      &item.added_layout, kept, end);
        write_entries(call, &item, present, &zero, &(struct layout){0},
                      is_in_place ? max64(end, item.past_length) : end, length);
    }
    return FRL_OK;
}

frl_status cpu_plan_append_cache(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct cache_args args = {{.past = APPEND_PAST, .added = APPEND_NEW, .present = 0, .axis = 2},
                              call->inputs[APPEND_NEW].shape.dims[2]};
    const struct append *append = &args.append;
    const bool has_room = request->has_room(request, APPEND_PAST);

    FRL_TRY(step_use_row_major(request, APPEND_POSITIONS));
    FRL_TRY(append_plan(request, &args.append));
    /* Any other total would overwrite tokens, or leave a gap. */
    OP_CHECK(!has_room || append->shape.dims[2] == append->past_length + args.tokens,
             "the state holds %" PRId64 " tokens and %" PRId64
             " are new, but the total length, which is the mask's width, is %" PRId64,
             append->past_length, args.tokens,
             element_get_int(call->inputs[APPEND_TOTAL].dtype, call->inputs[APPEND_TOTAL].data, 0));
    request->updates_in_place =
        layout_equal(&append->shape, &append->layout, &append->past_layout) && !has_room;
    return step_accept(request, "append", run_cache, &args, sizeof args);
}

struct copy_args {
    struct shape shape;
    struct operand to, from;
};

static frl_status run_growing_copy(const struct step_call *call)
{
    const struct copy_args *first = call->args, *later = call->later_args;
    struct copy_args args = *first;
    const int64_t size = (int64_t)frl_dtype_size(args.from.stored);
    const char *source =
        (const char *)call->inputs[0] +
        (later->from.layout.offset - args.from.layout.offset) * call->growth * size;

    grow_each(args.shape.dims, later->shape.dims, args.shape.rank, call->growth);
    grow_each(args.to.layout.strides, later->to.layout.strides, args.shape.rank, call->growth);
    grow_each(args.from.layout.strides, later->from.layout.strides, args.shape.rank, call->growth);
    if (args.to.stored != args.from.stored) {
        dtype_convert(args.to.stored, call->outputs[0], args.from.stored, source,
                      shape_count(&args.shape));
        return FRL_OK;
    }
    const struct walk walk = walk_of_copy(&args.shape, &args.to.layout, &args.from.layout);

    walk_copy(&walk, (size_t)size, call->outputs[0], source, call->pool);
    return FRL_OK;
}

frl_status cpu_plan_growing_copy(struct step_request *request)
{
    const struct copy_args args = {request->call->inputs[0].shape, request->outputs[0],
                                   request->inputs[0]};

    return step_accept(request, "copy", run_growing_copy, &args, sizeof args);
}
