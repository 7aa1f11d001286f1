/* Version 1: cropping, resizing, pasting, borders and colours, as jobs on a stream. */
#include "compat/media/dvpp/desc.h"
#include "compat/media/edits.h"

enum interpolation {
    INTERPOLATION_DEFAULT,
    INTERPOLATION_BILINEAR,
    INTERPOLATION_NEAREST
};

/* A call's arguments. Each list has an item for each output, and is NULL if the call has none. */
struct editing {
    const acldvppPicDesc *input, *output;
    /* In place of those. */
    const acldvppBatchPicDesc *inputs, *outputs;
    const uint32_t *counts;
    uint32_t pictures;

    acldvppRoiConfig *const *crops, *const *pastes;
    const acldvppBorderConfig *const *borders;
    const acldvppResizeConfig *resize; /* optional */
};

static frl_status read_area(const acldvppRoiConfig *config, struct box *out)
{
    FRL_AUTO(desc) *area = NULL;

    FRL_TRY(desc_find(KIND_acldvppRoiConfig, config, &area));
    out->left = desc_number(area, acldvppRoiConfig_Left);
    out->top = desc_number(area, acldvppRoiConfig_Top);
    out->width = desc_number(area, acldvppRoiConfig_Right) - out->left + 1;
    out->height = desc_number(area, acldvppRoiConfig_Bottom) - out->top + 1;
    return FRL_OK;
}

static frl_status read_border(const acldvppBorderConfig *config, struct edit_request *request)
{
    FRL_AUTO(desc) *border = NULL;
    struct box *to = &request->to;

    FRL_TRY(desc_find(KIND_acldvppBorderConfig, config, &border));
    to->left = desc_number(border, acldvppBorderConfig_Left);
    to->top = desc_number(border, acldvppBorderConfig_Top);
    to->width -= to->left + desc_number(border, acldvppBorderConfig_Right);
    to->height -= to->top + desc_number(border, acldvppBorderConfig_Bottom);
    request->has_border = true;
    request->border = desc_number(border, acldvppBorderConfig_BorderType);
    for (uint32_t i = 0; i < RASTER_COMPONENTS; i++)
        request->colour[i] = desc_border_value(border, i);
    return FRL_OK;
}

static frl_status read_interpolation(const acldvppResizeConfig *config, bool *takes_nearest)
{
    FRL_AUTO(desc) *resize = NULL;

    FRL_TRY(desc_find(KIND_acldvppResizeConfig, config, &resize));
    const uint32_t number = desc_number(resize, acldvppResizeConfig_Interpolation);

    FRL_CHECK(number <= INTERPOLATION_NEAREST, FRL_UNSUPPORTED,
              "the interpolation %" PRIu32 " is not supported. 0 and 1 are bilinear, and 2 nearest",
              number);
    *takes_nearest = number == INTERPOLATION_NEAREST;
    return FRL_OK;
}

static frl_status find_place(const struct editing *call, const acldvppPicDesc *single,
                             const acldvppBatchPicDesc *batch, size_t index,
                             struct picture_place *out)
{
    acldvppPicDesc *member = NULL;

    if (call->counts)
        FRL_TRY(desc_find_member(batch, index, &member));
    return desc_find_place(call->counts ? member : single, out);
}

static frl_status add(struct edits *edits, const struct editing *call, size_t picture, size_t index)
{
    struct edit_request request = {0};

    FRL_TRY(find_place(call, call->input, call->inputs, picture, &request.source), "the input");
    FRL_TRY(find_place(call, call->output, call->outputs, index, &request.target), "the output");
    request.from = whole_box(&request.source);
    request.to = whole_box(&request.target);
    if (call->crops)
        FRL_TRY(read_area(call->crops[index], &request.from));
    if (call->pastes)
        FRL_TRY(read_area(call->pastes[index], &request.to));
    if (call->borders)
        FRL_TRY(read_border(call->borders[index], &request));
    if (call->resize)
        FRL_TRY(read_interpolation(call->resize, &request.takes_nearest));
    return edits_add(edits, &request);
}

static frl_status read_call(const acldvppChannelDesc *channel_desc, const struct editing *call,
                            struct edits **out)
{
    FRL_AUTO(channel) *channel = NULL;
    size_t total = 0, index = 0;

    FRL_TRY(desc_find_channel(KIND_acldvppChannelDesc, channel_desc, &channel));
    if (!call->counts) {
        FRL_TRY(edits_create(1, out));
        return add(*out, call, 0, 0);
    }
    MEDIA_REQUIRE(call->crops);
    FRL_TRY(edits_count(call->counts, call->pictures, &total));
    FRL_TRY(edits_create(total, out));
    for (uint32_t picture = 0; picture < call->pictures; picture++) {
        for (uint32_t i = 0; i < call->counts[picture]; i++, index++)
            FRL_TRY(add(*out, call, picture, index), "region %zu", index);
    }
    return FRL_OK;
}

static aclError run_edits(void *edits)
{
    return dvpp_code("editing a picture", edits_run(edits));
}

static aclError submit(const char *name, const acldvppChannelDesc *channel, struct editing call,
                       aclrtStream stream)
{
    FRL_AUTO(edits) *edits = NULL;
    const aclError error = dvpp_code(name, read_call(channel, &call, &edits));

    return error ? error : ACL_MEDIA.submit(stream, run_edits, edits);
}

/* For the calls below, whose parameters have the same names. */
#define SUBMIT_ONE(...) \
    submit(__func__, channelDesc, (struct editing){inputDesc, outputDesc, __VA_ARGS__}, stream)
#define SUBMIT_BATCH(...)                                \
    submit(__func__, channelDesc,                        \
           (struct editing){.inputs = srcBatchPicDescs,  \
                            .outputs = dstBatchPicDescs, \
                            .counts = roiNums,           \
                            .pictures = size,            \
                            .crops = cropAreas,          \
                            __VA_ARGS__},                \
           stream)

aclError acldvppVpcResizeAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                               acldvppPicDesc *outputDesc, acldvppResizeConfig *resizeConfig,
                               aclrtStream stream)
{
    return SUBMIT_ONE(.resize = resizeConfig);
}

aclError acldvppVpcConvertColorAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                     acldvppPicDesc *outputDesc, aclrtStream stream)
{
    return SUBMIT_ONE();
}

aclError acldvppVpcCropAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                             acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                             aclrtStream stream)
{
    return SUBMIT_ONE(.crops = &cropArea);
}

aclError acldvppVpcCropResizeAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                   acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                                   acldvppResizeConfig *resizeConfig, aclrtStream stream)
{
    return SUBMIT_ONE(.crops = &cropArea, .resize = resizeConfig);
}

aclError acldvppVpcCropAndPasteAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                     acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                                     acldvppRoiConfig *pasteArea, aclrtStream stream)
{
    return SUBMIT_ONE(.crops = &cropArea, .pastes = &pasteArea);
}

aclError acldvppVpcCropResizePasteAsync(acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc,
                                        acldvppPicDesc *outputDesc, acldvppRoiConfig *cropArea,
                                        acldvppRoiConfig *pasteArea,
                                        acldvppResizeConfig *resizeConfig, aclrtStream stream)
{
    return SUBMIT_ONE(.crops = &cropArea, .pastes = &pasteArea, .resize = resizeConfig);
}

aclError acldvppVpcMakeBorderAsync(const acldvppChannelDesc *channelDesc,
                                   const acldvppPicDesc *inputDesc, acldvppPicDesc *outputDesc,
                                   const acldvppBorderConfig *borderConfig, aclrtStream stream)
{
    return SUBMIT_ONE(.borders = &borderConfig);
}

aclError acldvppVpcBatchCropAsync(acldvppChannelDesc *channelDesc,
                                  acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
                                  uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs,
                                  acldvppRoiConfig *cropAreas[], aclrtStream stream)
{
    DVPP_REQUIRE(roiNums);
    return SUBMIT_BATCH();
}

aclError acldvppVpcBatchCropResizeAsync(acldvppChannelDesc *channelDesc,
                                        acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
                                        uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs,
                                        acldvppRoiConfig *cropAreas[],
                                        acldvppResizeConfig *resizeConfig, aclrtStream stream)
{
    DVPP_REQUIRE(roiNums);
    return SUBMIT_BATCH(.resize = resizeConfig);
}

aclError acldvppVpcBatchCropAndPasteAsync(acldvppChannelDesc *channelDesc,
                                          acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
                                          uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs,
                                          acldvppRoiConfig *cropAreas[],
                                          acldvppRoiConfig *pasteAreas[], aclrtStream stream)
{
    DVPP_REQUIRE(roiNums);
    DVPP_REQUIRE(pasteAreas);
    return SUBMIT_BATCH(.pastes = pasteAreas);
}

aclError acldvppVpcBatchCropResizePasteAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppRoiConfig *pasteAreas[], acldvppResizeConfig *resizeConfig, aclrtStream stream)
{
    DVPP_REQUIRE(roiNums);
    DVPP_REQUIRE(pasteAreas);
    return SUBMIT_BATCH(.pastes = pasteAreas, .resize = resizeConfig);
}

aclError acldvppVpcBatchCropResizeMakeBorderAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppBorderConfig *borderCfgs[], acldvppResizeConfig *resizeConfig, aclrtStream stream)
{
    DVPP_REQUIRE(roiNums);
    DVPP_REQUIRE(borderCfgs);
    return SUBMIT_BATCH(.borders = (const acldvppBorderConfig *const *)borderCfgs,
                        .resize = resizeConfig);
}
