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
    {"AppendCache", .plan = cpu_plan_append_cache, .may_be_empty = INPUT_BIT(APPEND_PAST),
     .storages = DTYPES_HALF, .follows_growth = true},
    {"CenterCropPad", .plan = plan_rows},
    {"Col2Im", .plan = plan_scatter},
    {"Concat", .plan = cpu_plan_append, .storages = DTYPES_HALF, .follows_growth = true},
    {"Concat", .plan = cpu_plan_concat, .may_be_empty = UINT32_MAX, .storages = DTYPES_HALF},
    {"ConstantOfShape", .plan = plan_fill},
    {"DFT", .plan = plan_fourier},
    {"DeformConvWindows", .plan = cpu_plan_deformed_windows},
    {"DepthToSpace", .plan = cpu_plan_blocks, .storages = DTYPES_HALF},
    {"FusedLookup", .plan = cpu_plan_lookup},
    {"Gather", .plan = cpu_plan_gather, .storages = DTYPES_HALF},
    {"GatherElements", .plan = cpu_plan_gather_slices, .storages = DTYPES_HALF},
    {"GatherND", .plan = cpu_plan_gather_slices, .storages = DTYPES_HALF},
    {"GridSample", .plan = cpu_plan_grid_sample},
    {"OneHot", .plan = plan_fill},
    {"Pad", .plan = cpu_plan_pad, .storages = DTYPES_HALF},
    {"Resize", .plan = cpu_plan_resize},
    {"ReverseSequence", .plan = plan_rows},
    {"RoiAlign", .plan = cpu_plan_roi_align},
    {"STFT", .plan = plan_fourier},
    {"Scatter", .plan = plan_scatter},
    {"ScatterElements", .plan = plan_scatter},
    {"ScatterND", .plan = plan_scatter},
    {"SpaceToDepth", .plan = cpu_plan_blocks, .storages = DTYPES_HALF},
    {"TensorScatter", .plan = plan_scatter},
    {"Tile", .plan = cpu_plan_tile, .storages = DTYPES_HALF},
    {"Trilu", .plan = plan_rows},
    {"Upsample", .plan = cpu_plan_resize},
    {0},
};
