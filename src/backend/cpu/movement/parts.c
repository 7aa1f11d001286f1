/* Running a list of copies, on threads or in bands; and the planner's own copy. */
#include "backend/cpu/movement/parts.h"

#include "backend/cpu/movement/convert.h"
#include "backend/cpu/movement/plans.h"

enum {
    /* Parts may interleave, so they take turns on a piece of the output that stays in cache. */
    SHARED_PIECE_BYTES = 64 << 10,
    /* Less of a part is not worth finding. */
    LEAST_SHARE_BYTES = 8 << 10
};

struct part_row {
    struct tiled_copy copy;
    int64_t image_stride, row_stride; /* of the input */
};

static void parts_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct parts *parts = call->args;
    const int64_t group = floor_div(task, parts->shares), size = parts->element_size;
    const int64_t end = share_start((int64_t)parts->count, parts->groups, group + 1);

    for (int64_t i = share_start((int64_t)parts->count, parts->groups, group); i < end; i++) {
        const struct part *part = &parts->items[i];
        const char *source = part->constant ? part->constant : call->inputs[part->input];

        if (part->copy.tile_count > 0)
            tiled_copy_run(&part->copy, (char *)call->outputs[0] + part->to * size,
                           source + part->from * size, parts->shares, task - group * parts->shares);
    }
}

static frl_status run_parts(const struct step_call *call)
{
    const struct parts *parts = call->args;

    pool_for(call->pool, parts->groups * parts->shares, parts_task, call);
    return FRL_OK;
}

static frl_status run_parts_alone(const struct step_call *call)
{
    const struct parts *parts = call->args;

    for (int64_t share = 0; share < parts->shares; share++)
        parts_task(call, share, 0);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct parts *parts = call->args;

    for (int64_t y = rows.first; y < rows.end; y++) {
        for (size_t i = 0; i < parts->count; i++) {
            const struct part_row *row = &parts->rows[i];
            const int64_t to = (image * parts->height + y) * parts->row_length + parts->items[i].to;
            const int64_t from = image * row->image_stride + y * row->row_stride;

            if (row->copy.tile_count > 0)
                tiled_copy_run(&row->copy, (char *)call->outputs[0] + to * parts->element_size,
                               (const char *)call->inputs[i] + from * parts->element_size, 1, 0);
        }
    }
}

frl_status parts_start(const struct step_request *request, size_t capacity, struct parts *out)
{
    *out = (struct parts){.element_size = (int64_t)frl_dtype_size(request->outputs[0].stored)};
    return REGION_NEW(request->region, out->items, capacity);
}

struct part *parts_add(struct parts *parts, const struct walk *walk)
{
    struct part *part = &parts->items[parts->count++];

    tiled_copy_prepare(walk, (size_t)parts->element_size, &part->copy);
    return part;
}

frl_status parts_offer_bands(struct step_request *request, struct parts *parts)
{
    const struct shape *output = &request->call->outputs[0].shape;
    struct part_row *rows = NULL;

    if (output->rank != 4)
        return FRL_OK;
    FRL_TRY(REGION_NEW(request->region, rows, parts->count));
    for (size_t i = 0; i < parts->count; i++) {
        const struct layout *source = &request->inputs[i].layout;
        struct shape row = request->call->inputs[i].shape;

        row.dims[0] = row.dims[2] = 1;
        const struct walk walk = walk_of_copy(&row, &request->outputs[0].layout, source);

        tiled_copy_prepare(&walk, (size_t)parts->element_size, &rows[i].copy);
        rows[i].image_stride = source->strides[0];
        rows[i].row_stride = source->strides[2];
    }
    parts->rows = rows;
    parts->height = output->dims[2];
    parts->row_length = output->dims[1] * output->dims[3];
    request->bands = (struct step_bands){run_band, NULL, UINT32_MAX};
    return FRL_OK;
}

frl_status parts_accept(struct step_request *request, const char *name, struct parts *parts)
{
    const double work_per_byte = 3;
    const int64_t bytes = shape_count(&request->call->outputs[0].shape) * parts->element_size;
    const int64_t count = (int64_t)parts->count;
    const int64_t tasks = cpu_task_count(request->threads, bytes, work_per_byte * (double)bytes);
    const int64_t pieces = count > 1 ? ceil_div(bytes, SHARED_PIECE_BYTES) : 1;

    parts->shares = clamp64(bytes / (count * LEAST_SHARE_BYTES), 1, round_up(pieces, tasks));
    parts->groups = min64(ceil_div(tasks, parts->shares), count);
    return step_accept(request, name, tasks > 1 ? run_parts : run_parts_alone, parts,
                       sizeof *parts);
}

frl_status parts_accept_walk(struct step_request *request, const char *name,
                             const struct walk *walk)
{
    struct parts parts;

    FRL_TRY(parts_start(request, 1, &parts));
    parts_add(&parts, walk);
    return parts_accept(request, name, &parts);
}

frl_status cpu_plan_copy(struct step_request *request)
{
    struct parts parts;

    if (request->grows)
        return cpu_plan_growing_copy(request);
    if (request->inputs[0].stored != request->outputs[0].stored)
        return cpu_plan_conversion(request);
    const struct walk walk = walk_of_copy(&request->call->inputs[0].shape,
                                          &request->outputs[0].layout, &request->inputs[0].layout);

    FRL_TRY(parts_start(request, 1, &parts));
    parts_add(&parts, &walk);
    FRL_TRY(parts_offer_bands(request, &parts));
    return parts_accept(request, "copy", &parts);
}
