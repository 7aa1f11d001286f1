/* Version 2: cropping, resizing, pasting, borders and colours. */
#include <math.h>
#include <string.h>

#include "compat/media/channel.h"
#include "compat/media/edits.h"

#define MODULE HI_ID_VPC

/* Each kind of region begins as the longest does, and ends sooner. */
typedef hi_vpc_crop_resize_border_region longest_region;

struct regions {
    const void *data;
    size_t size; /* of each */
    enum {
        REGION_CROPS,
        REGION_RESIZES,
        REGION_PASTES,
        REGION_BORDERS
    } extent;
};

#define REGIONS(array, extent) ((struct regions){array, sizeof *(array), extent})

struct mpi_editor {
    struct channel channel;
    _Atomic uint64_t tasks;
};

static frl_status create(hi_vpc_chn *number, const hi_vpc_chn_attr *attr)
{
    FRL_AUTO(mpi_editor) *own = NULL;

    MEDIA_REQUIRE(attr);
    FRL_TRY(channel_create(CHANNEL_EDITOR, *number, sizeof *own, &own));
    FRL_TRY(channel_open(&own->channel));
    *number = own->channel.number;
    return FRL_OK;
}

hi_s32 hi_mpi_vpc_create_chn(hi_vpc_chn chn, const hi_vpc_chn_attr *attr)
{
    MPI_CHECK(chn >= 0, MEDIA_BAD_NUMBER, "a channel's number cannot be %d", chn);
    return MPI_RESULT(create(&chn, attr));
}

hi_s32 hi_mpi_vpc_sys_create_chn(hi_vpc_chn *chn, const hi_vpc_chn_attr *attr)
{
    hi_vpc_chn number = ANY_NUMBER;

    MPI_REQUIRE(chn);
    MPI_TRY(create(&number, attr));
    *chn = number;
    return HI_SUCCESS;
}

hi_s32 hi_mpi_vpc_destroy_chn(hi_vpc_chn chn)
{
    return MPI_RESULT(channel_close(CHANNEL_EDITOR, chn));
}

hi_s32 hi_mpi_vpc_get_process_result(hi_vpc_chn chn, hi_u32 task_id, hi_s32 milli_sec)
{
    FRL_AUTO(mpi_editor) *own = NULL;

    MPI_TRY(channel_find(CHANNEL_EDITOR, chn, &own));
    MPI_CHECK(task_id < own->tasks, FRL_INVALID_ARGUMENT, "the channel has had no task %u",
              task_id);
    return HI_SUCCESS;
}

static frl_status add(struct edits *edits, const hi_vpc_pic_info *source, struct regions regions,
                      size_t index)
{
    longest_region region = {0};

    MEDIA_REQUIRE(source);
    memcpy(&region, (const char *)regions.data + index * regions.size, regions.size);
    const hi_vpc_crop_region *crop = &region.crop_region;
    struct edit_request request = {
        place_of_info(source), place_of_info(&region.dest_pic_info),
        .from = {crop->left_offset, crop->top_offset, crop->crop_width, crop->crop_height}};

    request.to = whole_box(&request.target);
    if (regions.extent >= REGION_RESIZES) {
        FRL_CHECK(region.resize_info.interpolation <= 1, FRL_UNSUPPORTED,
                  "the interpolation %u is not supported. 0 is bilinear, and 1 nearest",
                  region.resize_info.interpolation);
        request.takes_nearest = region.resize_info.interpolation;
        request.to.width = region.resize_info.resize_width;
        request.to.height = region.resize_info.resize_height;
    }
    if (regions.extent >= REGION_PASTES) {
        request.to.left = region.dest_left_offset;
        request.to.top = region.dest_top_offset;
    }
    request.has_border = regions.extent == REGION_BORDERS;
    request.border = region.border_type;
    memcpy(request.colour, region.scalar_value.val, sizeof request.colour);
    return edits_add(edits, &request);
}

static frl_status run_batch(hi_vpc_chn number, const hi_vpc_pic_info *sources[], hi_u32 pictures,
                            struct regions regions, const hi_u32 counts[], hi_u32 *task)
{
    FRL_AUTO(mpi_editor) *own = NULL;
    FRL_AUTO(edits) *edits = NULL;
    size_t total = 0, index = 0;

    FRL_TRY(channel_find(CHANNEL_EDITOR, number, &own));
    MEDIA_REQUIRE(sources);
    MEDIA_REQUIRE(regions.data);
    MEDIA_REQUIRE(task);
    FRL_TRY(edits_count(counts, pictures, &total));
    FRL_TRY(edits_create(total, &edits));
    for (hi_u32 picture = 0; picture < pictures; picture++) {
        for (hi_u32 i = 0; i < counts[picture]; i++, index++)
            FRL_TRY(add(edits, sources[picture], regions, index), "region %zu", index);
    }
    FRL_TRY(edits_run(edits));
    *task = (hi_u32)own->tasks++;
    return FRL_OK;
}

static frl_status run(hi_vpc_chn number, const hi_vpc_pic_info *source, struct regions regions,
                      hi_u32 count, hi_u32 *task)
{
    return run_batch(number, &source, 1, regions, &count, task);
}

/* From all of one picture to all of another. */
static frl_status whole_region(const hi_vpc_pic_info *source, const hi_vpc_pic_info *dest,
                               longest_region *out)
{
    MEDIA_REQUIRE(source);
    MEDIA_REQUIRE(dest);
    *out = (longest_region){*dest,
                            {0, 0, source->picture_width, source->picture_height},
                            {dest->picture_width, dest->picture_height}};
    return FRL_OK;
}

static hi_u32 scaled(hi_u32 side, double factor)
{
    return (hi_u32)lrint(fmin(side * factor, INT32_MAX));
}

hi_s32 hi_mpi_vpc_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                         hi_vpc_pic_info *dest_pic, hi_double fx, hi_double fy,
                         hi_u32 interpolation, hi_u32 *task_id, hi_s32 milli_sec)
{
    longest_region region;

    MPI_REQUIRE(source_pic);
    MPI_REQUIRE(dest_pic);
    MPI_CHECK(fx >= 0 && fy >= 0, FRL_INVALID_ARGUMENT, "the factors cannot be %g and %g", fx, fy);
    if (fx > 0 && fy > 0) {
        dest_pic->picture_width = scaled(source_pic->picture_width, fx);
        dest_pic->picture_height = scaled(source_pic->picture_height, fy);
    }
    MPI_TRY(whole_region(source_pic, dest_pic, &region));
    region.resize_info.interpolation = interpolation;
    return MPI_RESULT(run(chn, source_pic, REGIONS(&region, REGION_RESIZES), 1, task_id));
}

hi_s32 hi_mpi_vpc_convert_color(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                hi_vpc_pic_info *dest_pic, hi_u32 *task_id, hi_s32 milli_sec)
{
    longest_region region;

    MPI_TRY(whole_region(source_pic, dest_pic, &region));
    return MPI_RESULT(run(chn, source_pic, REGIONS(&region, REGION_CROPS), 1, task_id));
}

hi_s32 hi_mpi_vpc_copy_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                   hi_vpc_pic_info *dest_pic,
                                   hi_vpc_make_border_info make_border_info, hi_u32 *task_id,
                                   hi_s32 milli_sec)
{
    const hi_vpc_make_border_info *border = &make_border_info;
    longest_region region;

    MPI_TRY(whole_region(source_pic, dest_pic, &region));
    const int64_t width = (int64_t)source_pic->picture_width + border->left + border->right;
    const int64_t height = (int64_t)source_pic->picture_height + border->top + border->bottom;

    MPI_CHECK(width <= dest_pic->picture_width && height <= dest_pic->picture_height,
              FRL_INVALID_ARGUMENT,
              "the picture with its border is %" PRId64 "x%" PRId64 ", but the output is %ux%u",
              width, height, dest_pic->picture_width, dest_pic->picture_height);
    region.resize_info =
        (hi_vpc_resize_info){source_pic->picture_width, source_pic->picture_height};
    region.dest_top_offset = border->top;
    region.dest_left_offset = border->left;
    region.border_type = border->border_type;
    region.scalar_value = border->scalar_value;
    return MPI_RESULT(run(chn, source_pic, REGIONS(&region, REGION_BORDERS), 1, task_id));
}

hi_s32 hi_mpi_vpc_crop(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                       hi_vpc_crop_region_info regions[], hi_u32 count, hi_u32 *task_id,
                       hi_s32 milli_sec)
{
    return MPI_RESULT(run(chn, source_pic, REGIONS(regions, REGION_CROPS), count, task_id));
}

hi_s32 hi_mpi_vpc_crop_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                              hi_vpc_crop_resize_region regions[], hi_u32 count, hi_u32 *task_id,
                              hi_s32 milli_sec)
{
    return MPI_RESULT(run(chn, source_pic, REGIONS(regions, REGION_RESIZES), count, task_id));
}

hi_s32 hi_mpi_vpc_crop_resize_paste(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                    hi_vpc_crop_resize_paste_region regions[], hi_u32 count,
                                    hi_u32 *task_id, hi_s32 milli_sec)
{
    return MPI_RESULT(run(chn, source_pic, REGIONS(regions, REGION_PASTES), count, task_id));
}

hi_s32 hi_mpi_vpc_crop_resize_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                          hi_vpc_crop_resize_border_region regions[], hi_u32 count,
                                          hi_u32 *task_id, hi_s32 milli_sec)
{
    return MPI_RESULT(run(chn, source_pic, REGIONS(regions, REGION_BORDERS), count, task_id));
}

hi_s32 hi_mpi_vpc_batch_crop_resize_paste(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[],
                                          hi_u32 pic_num, hi_vpc_crop_resize_paste_region regions[],
                                          hi_u32 counts[], hi_u32 *task_id, hi_s32 milli_sec)
{
    return MPI_RESULT(
        run_batch(chn, source_pic, pic_num, REGIONS(regions, REGION_PASTES), counts, task_id));
}

hi_s32 hi_mpi_vpc_batch_crop_resize_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[],
                                                hi_u32 pic_num,
                                                hi_vpc_crop_resize_border_region regions[],
                                                hi_u32 counts[], hi_u32 *task_id, hi_s32 milli_sec)
{
    return MPI_RESULT(
        run_batch(chn, source_pic, pic_num, REGIONS(regions, REGION_BORDERS), counts, task_id));
}
