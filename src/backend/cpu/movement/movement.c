/* Copies, and the operators that are only copies once they may keep their inputs' layout. */
#include "backend/cpu/movement/convert.h"
#include "backend/cpu/movement/plans.h"
#include "ops/index/axis.h"

/* Input `index` goes to the output, from `offset` on. */
struct part {
    struct walk walk;
    int64_t offset;
    /* For bands: the copy of one row, and the input's strides from image to image and row to row.
     */
    struct walk row;
    int64_t image_stride, row_stride;
};

struct parts_args {
    struct part *parts;
    size_t count, element_size;
    int64_t height, row_length; /* of the output, for bands */
};

static frl_status run_parts(const struct step_call *call)
{
    const struct parts_args *args = call->args;

    for (size_t i = 0; i < args->count; i++)
        walk_copy(&args->parts[i].walk, args->element_size,
                  (char *)call->outputs[0] + (size_t)args->parts[i].offset * args->element_size,
                  call->inputs[i], call->pool);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct parts_args *args = call->args;
    const int64_t size = (int64_t)args->element_size;

    for (int64_t y = rows.first; y < rows.end; y++) {
        for (size_t i = 0; i < args->count; i++) {
            const struct part *part = &args->parts[i];

            walk_copy(&part->row, args->element_size,
                      (char *)call->outputs[0] +
                          ((image * args->height + y) * args->row_length + part->offset) * size,
                      (const char *)call->inputs[i] +
                          (image * part->image_stride + y * part->row_stride) * size,
                      NULL);
        }
    }
}

static void offer_bands(struct step_request *request, struct parts_args *args)
{
    const struct shape *output = &request->call->outputs[0].shape;

    for (size_t i = 0; i < args->count; i++) {
        const struct layout *source = &request->inputs[i].layout;
        struct shape row = request->call->inputs[i].shape;

        row.dims[0] = row.dims[2] = 1;
        args->parts[i].row = walk_of_copy(&row, &request->outputs[0].layout, source);
        args->parts[i].image_stride = source->strides[0];
        args->parts[i].row_stride = source->strides[2];
    }
    args->height = output->dims[2];
    args->row_length = output->dims[1] * output->dims[3];
    request->bands = (struct step_bands){run_band, NULL, UINT32_MAX};
}

/* The inputs follow each other along `axis`. */
static frl_status accept_parts(struct step_request *request, const char *name, int axis)
{
    const struct op_call *call = request->call;
    const struct layout *joined = &request->outputs[0].layout;
    struct parts_args args = {NULL, call->input_count, frl_dtype_size(request->outputs[0].stored)};
    int64_t offset = 0;

    FRL_TRY(REGION_NEW(request->region, args.parts, args.count));
    for (size_t i = 0; i < args.count; i++) {
        args.parts[i] = (struct part){
            walk_of_copy(&call->inputs[i].shape, joined, &request->inputs[i].layout), offset};
        offset += call->inputs[i].shape.dims[axis] * joined->strides[axis];
    }
    if (call->outputs[0].shape.rank == 4 && (axis == 1 || args.count == 1))
        offer_bands(request, &args);
    return step_accept(request, name, run_parts, &args, sizeof args);
}

frl_status cpu_plan_copy(struct step_request *request)
{
    if (request->inputs[0].stored != request->outputs[0].stored)
        return cpu_plan_conversion(request);
    return accept_parts(request, "copy", 0);
}

frl_status cpu_plan_concat(struct step_request *request)
{
    const struct shape *output = &request->call->outputs[0].shape;
    bool channels_last = false;
    int axis = 0;

    for (size_t i = 0; i < request->call->input_count; i++)
        channels_last |= cpu_is_channels_last(request, i);
    if (!channels_last)
        return FRL_OK;
    FRL_TRY(
        shape_axis(((const struct axis_params *)request->call->params)->axis, output->rank, &axis));
    for (size_t i = 0; i < request->call->input_count; i++)
        FRL_TRY(request->use_input(request, i, NULL));
    request->outputs[0].layout = layout_channels_last(output);
    return accept_parts(request, "concat", axis);
}
