/* The claims on operators that move or resample elements. */
#include "backend/cpu/movement/plans.h"
#include "backend/cpu/portable.h"
#include "ops/contrib/cache.h"

static frl_status plan_scatter(struct step_request *request)
{
    return plan_portable_as(request, "scatter");
}

static frl_status plan_fill(struct step_request *request)
{
    return plan_portable_as(request, "fill");
}

static frl_status plan_rows(struct step_request *request)
{
    return plan_portable_as(request, "copy_rows");
}

static frl_status plan_fourier(struct step_request *request)
{
    return plan_portable_as(request, "fourier");
}

const struct lowering_row cpu_movement_rows[] = {
    {.op = "AppendCache",
     .plan = cpu_plan_append_cache,
     .may_be_empty = INPUT_BIT(APPEND_PAST),
     .storages = DTYPES_HALF,
     .follows_growth = true},
    {.op = "CenterCropPad", .plan = plan_rows},
    {.op = "Col2Im", .plan = plan_scatter},
    {.op = "Concat", .plan = cpu_plan_append, .storages = DTYPES_HALF, .follows_growth = true},
    {.op = "Concat", .plan = cpu_plan_concat, .may_be_empty = UINT32_MAX, .storages = DTYPES_HALF},
    {.op = "ConstantOfShape", .plan = plan_fill},
    {.op = "DFT", .plan = plan_fourier},
    {.op = "DeformConvWindows", .plan = cpu_plan_deformed_windows},
    {.op = "DepthToSpace", .plan = cpu_plan_blocks, .storages = DTYPES_HALF},
    {.op = "FusedLookup", .plan = cpu_plan_lookup},
    {.op = "Gather", .plan = cpu_plan_gather, .storages = DTYPES_HALF},
    {.op = "GatherElements", .plan = cpu_plan_gather_slices, .storages = DTYPES_HALF},
    {.op = "GatherND", .plan = cpu_plan_gather_slices, .storages = DTYPES_HALF},
    {.op = "GridSample", .plan = cpu_plan_grid_sample},
    {.op = "OneHot", .plan = plan_fill},
    {.op = "Pad", .plan = cpu_plan_pad, .storages = DTYPES_HALF},
    {.op = "Resize", .plan = cpu_plan_resize},
    {.op = "ReverseSequence", .plan = plan_rows},
    {.op = "RoiAlign", .plan = cpu_plan_roi_align},
    {.op = "STFT", .plan = plan_fourier},
    {.op = "Scatter", .plan = plan_scatter},
    {.op = "ScatterElements", .plan = plan_scatter},
    {.op = "ScatterND", .plan = plan_scatter},
    {.op = "SpaceToDepth", .plan = cpu_plan_blocks, .storages = DTYPES_HALF},
    {.op = "TensorScatter", .plan = plan_scatter},
    {.op = "Tile", .plan = cpu_plan_tile, .storages = DTYPES_HALF},
    {.op = "Trilu", .plan = plan_rows},
    {.op = "Upsample", .plan = cpu_plan_resize},
    {0},
};
