/* Version 1 of Ascend's media interface on Ferrule, which does its work in software. A width stride
 * is in bytes, and a height stride in rows. What is covered is in docs/drop-ins/ascend-media.md. */
#ifndef FERRULE_COMPAT_ACL_ACL_DVPP_H
#define FERRULE_COMPAT_ACL_ACL_DVPP_H

#include "../acl.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Checked handles, not addresses. */
typedef struct acldvppPicDesc acldvppPicDesc;
typedef struct acldvppStreamDesc acldvppStreamDesc;
typedef struct acldvppChannelDesc acldvppChannelDesc;
typedef struct acldvppResizeConfig acldvppResizeConfig;
typedef struct acldvppJpegeConfig acldvppJpegeConfig;
typedef struct acldvppBorderConfig acldvppBorderConfig;
typedef struct aclvdecChannelDesc aclvdecChannelDesc;
typedef struct aclvdecFrameConfig aclvdecFrameConfig;
typedef struct aclvencChannelDesc aclvencChannelDesc;
typedef struct aclvencFrameConfig aclvencFrameConfig;
typedef struct acldvppRoiConfig acldvppRoiConfig;
typedef struct acldvppBatchPicDesc acldvppBatchPicDesc;

/* They run inside aclrtProcessReport, on the thread that the channel's ThreadId names. An encoder's
 * packet and its description are good until the callback returns. */
typedef void (*aclvdecCallback)(acldvppStreamDesc *input, acldvppPicDesc *output, void *userData);
typedef void (*aclvencCallback)(acldvppPicDesc *input, acldvppStreamDesc *output, void *userData);

typedef enum acldvppPixelFormat {
    PIXEL_FORMAT_YUV_400,
    PIXEL_FORMAT_YUV_SEMIPLANAR_420,
    PIXEL_FORMAT_YVU_SEMIPLANAR_420,
    PIXEL_FORMAT_YUV_SEMIPLANAR_422,
    PIXEL_FORMAT_YVU_SEMIPLANAR_422,
    PIXEL_FORMAT_YUV_SEMIPLANAR_444,
    PIXEL_FORMAT_YVU_SEMIPLANAR_444,
    PIXEL_FORMAT_YUYV_PACKED_422,
    PIXEL_FORMAT_UYVY_PACKED_422,
    PIXEL_FORMAT_YVYU_PACKED_422,
    PIXEL_FORMAT_VYUY_PACKED_422,
    PIXEL_FORMAT_YUV_PACKED_444,
    PIXEL_FORMAT_RGB_888,
    PIXEL_FORMAT_BGR_888,
    PIXEL_FORMAT_ARGB_8888,
    PIXEL_FORMAT_ABGR_8888,
    PIXEL_FORMAT_RGBA_8888,
    PIXEL_FORMAT_BGRA_8888,
    PIXEL_FORMAT_YUV_SEMI_PLANNER_420_10BIT,
    PIXEL_FORMAT_YVU_SEMI_PLANNER_420_10BIT,
    PIXEL_FORMAT_YVU_PLANAR_420,
    PIXEL_FORMAT_YVU_PLANAR_422,
    PIXEL_FORMAT_YVU_PLANAR_444,
    PIXEL_FORMAT_YUV_SEMIPLANAR_440 = 1000,
    PIXEL_FORMAT_YVU_SEMIPLANAR_440,
    PIXEL_FORMAT_FLOAT32,
    PIXEL_FORMAT_BUTT,
    PIXEL_FORMAT_UNKNOWN = 10000
} acldvppPixelFormat;

typedef enum acldvppStreamFormat {
    H265_MAIN_LEVEL,
    H264_BASELINE_LEVEL,
    H264_MAIN_LEVEL,
    H264_HIGH_LEVEL
} acldvppStreamFormat;

typedef enum acldvppChannelMode {
    DVPP_CHNMODE_VPC = 1,
    DVPP_CHNMODE_JPEGD = 2,
    DVPP_CHNMODE_JPEGE = 4,
    DVPP_CHNMODE_PNGD = 8
} acldvppChannelMode;

typedef enum acldvppBorderType {
    BORDER_CONSTANT,
    BORDER_REPLICATE,
    BORDER_REFLECT,
    BORDER_REFLECT_101
} acldvppBorderType;

typedef enum acldvppJpegFormat {
    ACL_JPEG_CSS_444,
    ACL_JPEG_CSS_422,
    ACL_JPEG_CSS_420,
    ACL_JPEG_CSS_GRAY,
    ACL_JPEG_CSS_440,
    ACL_JPEG_CSS_411,
    ACL_JPEG_CSS_UNKNOWN = 1000
} acldvppJpegFormat;

typedef enum aclvencChannelDescParamType {
    ACL_VENC_THREAD_ID_UINT64,
    ACL_VENC_CALLBACK_PTR,
    ACL_VENC_PIXEL_FORMAT_UINT32,
    ACL_VENC_ENCODE_TYPE_UINT32,
    ACL_VENC_PIC_WIDTH_UINT32,
    ACL_VENC_PIC_HEIGHT_UINT32,
    ACL_VENC_KEY_FRAME_INTERVAL_UINT32,
    ACL_VENC_BUF_ADDR_PTR,
    ACL_VENC_BUF_SIZE_UINT32,
    ACL_VENC_RC_MODE_UINT32,
    ACL_VENC_SRC_RATE_UINT32,
    ACL_VENC_MAX_BITRATE_UINT32,
    ACL_VENC_MAX_IP_PROP_UINT32
} aclvencChannelDescParamType;

/* clang-format off */

/* ROW(acldvpp, PicDesc) stands for acldvppCreatePicDesc and acldvppDestroyPicDesc. */
#define FERRULE_DVPP_STRUCTS(ROW) \
    ROW(acldvpp, PicDesc) \
    ROW(acldvpp, StreamDesc) \
    ROW(acldvpp, ChannelDesc) \
    ROW(acldvpp, ResizeConfig) \
    ROW(acldvpp, JpegeConfig) \
    ROW(acldvpp, BorderConfig) \
    ROW(aclvdec, ChannelDesc) \
    ROW(aclvdec, FrameConfig) \
    ROW(aclvenc, ChannelDesc) \
    ROW(aclvenc, FrameConfig)

/* ROW(acldvpp, PicDesc, Width, uint32_t) stands for acldvppSetPicDescWidth and
 * acldvppGetPicDescWidth, which gives 0 for a bad handle. */
#define FERRULE_DVPP_PROPERTIES(ROW) \
    ROW(acldvpp, PicDesc, Data, void *) \
    ROW(acldvpp, PicDesc, Size, uint32_t) \
    ROW(acldvpp, PicDesc, Format, acldvppPixelFormat) \
    ROW(acldvpp, PicDesc, Width, uint32_t) \
    ROW(acldvpp, PicDesc, Height, uint32_t) \
    ROW(acldvpp, PicDesc, WidthStride, uint32_t) \
    ROW(acldvpp, PicDesc, HeightStride, uint32_t) \
    ROW(acldvpp, PicDesc, RetCode, uint32_t) \
    ROW(acldvpp, StreamDesc, Data, void *) \
    ROW(acldvpp, StreamDesc, Size, uint32_t) \
    ROW(acldvpp, StreamDesc, Format, acldvppStreamFormat) \
    ROW(acldvpp, StreamDesc, Timestamp, uint64_t) \
    ROW(acldvpp, StreamDesc, RetCode, uint32_t) \
    ROW(acldvpp, StreamDesc, Eos, uint8_t) \
    ROW(acldvpp, ChannelDesc, Mode, uint32_t) \
    ROW(acldvpp, ResizeConfig, Interpolation, uint32_t) \
    ROW(acldvpp, JpegeConfig, Level, uint32_t) \
    ROW(acldvpp, RoiConfig, Left, uint32_t) \
    ROW(acldvpp, RoiConfig, Right, uint32_t) \
    ROW(acldvpp, RoiConfig, Top, uint32_t) \
    ROW(acldvpp, RoiConfig, Bottom, uint32_t) \
    ROW(acldvpp, BorderConfig, Left, uint32_t) \
    ROW(acldvpp, BorderConfig, Right, uint32_t) \
    ROW(acldvpp, BorderConfig, Top, uint32_t) \
    ROW(acldvpp, BorderConfig, Bottom, uint32_t) \
    ROW(acldvpp, BorderConfig, BorderType, acldvppBorderType) \
    ROW(aclvdec, ChannelDesc, ChannelId, uint32_t) \
    ROW(aclvdec, ChannelDesc, ThreadId, uint64_t) \
    ROW(aclvdec, ChannelDesc, Callback, aclvdecCallback) \
    ROW(aclvdec, ChannelDesc, EnType, acldvppStreamFormat) \
    ROW(aclvdec, ChannelDesc, OutPicFormat, acldvppPixelFormat) \
    ROW(aclvdec, ChannelDesc, OutPicWidth, uint32_t) \
    ROW(aclvdec, ChannelDesc, OutPicHeight, uint32_t) \
    ROW(aclvdec, ChannelDesc, RefFrameNum, uint32_t) \
    ROW(aclvdec, ChannelDesc, OutMode, uint32_t) \
    ROW(aclvdec, ChannelDesc, BitDepth, uint32_t) \
    ROW(aclvenc, ChannelDesc, ThreadId, uint64_t) \
    ROW(aclvenc, ChannelDesc, Callback, aclvencCallback) \
    ROW(aclvenc, ChannelDesc, EnType, acldvppStreamFormat) \
    ROW(aclvenc, ChannelDesc, PicFormat, acldvppPixelFormat) \
    ROW(aclvenc, ChannelDesc, PicWidth, uint32_t) \
    ROW(aclvenc, ChannelDesc, PicHeight, uint32_t) \
    ROW(aclvenc, ChannelDesc, KeyFrameInterval, uint32_t) \
    ROW(aclvenc, ChannelDesc, RcMode, uint32_t) \
    ROW(aclvenc, ChannelDesc, SrcRate, uint32_t) \
    ROW(aclvenc, ChannelDesc, MaxBitRate, uint32_t) \
    ROW(aclvenc, ChannelDesc, BufAddr, void *) \
    ROW(aclvenc, ChannelDesc, BufSize, uint32_t) \
    ROW(aclvenc, FrameConfig, ForceIFrame, uint8_t) \
    ROW(aclvenc, FrameConfig, Eos, uint8_t)

/* NOLINTBEGIN(bugprone-macro-parentheses): declarations */
#define FERRULE_DVPP_DECLARE_STRUCT(prefix, name) \
    ACL_FUNC_VISIBILITY prefix##name *prefix##Create##name(void); \
    ACL_FUNC_VISIBILITY aclError prefix##Destroy##name(prefix##name *desc);

#define FERRULE_DVPP_DECLARE_PROPERTY(prefix, name, property, type) \
    ACL_FUNC_VISIBILITY aclError prefix##Set##name##property(prefix##name *desc, type value); \
    ACL_FUNC_VISIBILITY type prefix##Get##name##property(const prefix##name *desc);
/* NOLINTEND(bugprone-macro-parentheses) */

FERRULE_DVPP_STRUCTS(FERRULE_DVPP_DECLARE_STRUCT)
FERRULE_DVPP_PROPERTIES(FERRULE_DVPP_DECLARE_PROPERTY)

/* clang-format on */

/* The first and the last columns and rows. */
ACL_FUNC_VISIBILITY acldvppRoiConfig *acldvppCreateRoiConfig(uint32_t left, uint32_t right,
                                                             uint32_t top, uint32_t bottom);
ACL_FUNC_VISIBILITY aclError acldvppSetRoiConfig(acldvppRoiConfig *config, uint32_t left,
                                                 uint32_t right, uint32_t top, uint32_t bottom);
ACL_FUNC_VISIBILITY aclError acldvppDestroyRoiConfig(acldvppRoiConfig *config);

/* The members go with the batch. */
ACL_FUNC_VISIBILITY acldvppBatchPicDesc *acldvppCreateBatchPicDesc(uint32_t batchSize);
ACL_FUNC_VISIBILITY acldvppPicDesc *acldvppGetPicDesc(acldvppBatchPicDesc *batch, uint32_t index);
ACL_FUNC_VISIBILITY aclError acldvppDestroyBatchPicDesc(acldvppBatchPicDesc *batch);

/* The indices are of Y, U and V, or R, G and B, as the target has them; then alpha. */
ACL_FUNC_VISIBILITY aclError acldvppSetBorderConfigValue(acldvppBorderConfig *config,
                                                         uint32_t index, double value);
ACL_FUNC_VISIBILITY double acldvppGetBorderConfigValue(const acldvppBorderConfig *config,
                                                       uint32_t index);

ACL_FUNC_VISIBILITY aclError aclvencSetChannelDescParam(aclvencChannelDesc *channelDesc,
                                                        aclvencChannelDescParamType paramType,
                                                        size_t length, const void *param);
ACL_FUNC_VISIBILITY aclError aclvencGetChannelDescParam(const aclvencChannelDesc *channelDesc,
                                                        aclvencChannelDescParamType paramType,
                                                        size_t length, size_t *paramRetSize,
                                                        void *param);

/* As aclrtMalloc. Every picture and packet that a channel is given must lie in such memory. */
ACL_FUNC_VISIBILITY aclError acldvppMalloc(void **devPtr, size_t size);
ACL_FUNC_VISIBILITY aclError acldvppFree(void *devPtr);

ACL_FUNC_VISIBILITY aclError acldvppCreateChannel(acldvppChannelDesc *channelDesc);
ACL_FUNC_VISIBILITY aclError acldvppDestroyChannel(acldvppChannelDesc *channelDesc);
ACL_FUNC_VISIBILITY uint64_t acldvppGetChannelDescChannelId(const acldvppChannelDesc *channelDesc);

/* These read a header from the host's memory, and predict sizes for strides of 128 by 16 pixels. */
ACL_FUNC_VISIBILITY aclError acldvppJpegGetImageInfo(const void *data, uint32_t size,
                                                     uint32_t *width, uint32_t *height,
                                                     int32_t *components);
ACL_FUNC_VISIBILITY aclError acldvppJpegGetImageInfoV2(const void *data, uint32_t size,
                                                       uint32_t *width, uint32_t *height,
                                                       int32_t *components,
                                                       acldvppJpegFormat *format);
ACL_FUNC_VISIBILITY aclError acldvppPngGetImageInfo(const void *data, uint32_t size,
                                                    uint32_t *width, uint32_t *height,
                                                    int32_t *components);
ACL_FUNC_VISIBILITY aclError acldvppJpegPredictDecSize(const void *data, uint32_t size,
                                                       acldvppPixelFormat format,
                                                       uint32_t *decSize);
ACL_FUNC_VISIBILITY aclError acldvppPngPredictDecSize(const void *data, uint32_t size,
                                                      acldvppPixelFormat format, uint32_t *decSize);
ACL_FUNC_VISIBILITY aclError acldvppJpegPredictEncSize(const acldvppPicDesc *inputDesc,
                                                       const acldvppJpegeConfig *config,
                                                       uint32_t *size);

/* The descriptions are read at the call. The job fills in the decoded picture's. */
ACL_FUNC_VISIBILITY aclError acldvppJpegDecodeAsync(acldvppChannelDesc *channelDesc,
                                                    const void *data, uint32_t size,
                                                    acldvppPicDesc *outputDesc, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppPngDecodeAsync(acldvppChannelDesc *channelDesc,
                                                   const void *data, uint32_t size,
                                                   acldvppPicDesc *outputDesc, aclrtStream stream);
/* `*size` is the room. The job writes the length there, so it must last until then. */
ACL_FUNC_VISIBILITY aclError acldvppJpegEncodeAsync(acldvppChannelDesc *channelDesc,
                                                    acldvppPicDesc *inputDesc, const void *data,
                                                    uint32_t *size, acldvppJpegeConfig *config,
                                                    aclrtStream stream);

/* A crop is scaled to fill the output, its paste area, or what its border leaves. Interpolation 0
 * and 1 are bilinear and 2 is nearest, both as in OpenCV. */
ACL_FUNC_VISIBILITY aclError acldvppVpcResizeAsync(acldvppChannelDesc *channelDesc,
                                                   acldvppPicDesc *inputDesc,
                                                   acldvppPicDesc *outputDesc,
                                                   acldvppResizeConfig *resizeConfig,
                                                   aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcConvertColorAsync(acldvppChannelDesc *channelDesc,
                                                         acldvppPicDesc *inputDesc,
                                                         acldvppPicDesc *outputDesc,
                                                         aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropAsync(acldvppChannelDesc *channelDesc,
                                                 acldvppPicDesc *inputDesc,
                                                 acldvppPicDesc *outputDesc,
                                                 acldvppRoiConfig *cropArea, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropResizeAsync(
    acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc, acldvppPicDesc *outputDesc,
    acldvppRoiConfig *cropArea, acldvppResizeConfig *resizeConfig, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropAndPasteAsync(
    acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc, acldvppPicDesc *outputDesc,
    acldvppRoiConfig *cropArea, acldvppRoiConfig *pasteArea, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropResizePasteAsync(
    acldvppChannelDesc *channelDesc, acldvppPicDesc *inputDesc, acldvppPicDesc *outputDesc,
    acldvppRoiConfig *cropArea, acldvppRoiConfig *pasteArea, acldvppResizeConfig *resizeConfig,
    aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcMakeBorderAsync(const acldvppChannelDesc *channelDesc,
                                                       const acldvppPicDesc *inputDesc,
                                                       acldvppPicDesc *outputDesc,
                                                       const acldvppBorderConfig *borderConfig,
                                                       aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropAsync(acldvppChannelDesc *channelDesc,
                                                      acldvppBatchPicDesc *srcBatchPicDescs,
                                                      uint32_t *roiNums, uint32_t size,
                                                      acldvppBatchPicDesc *dstBatchPicDescs,
                                                      acldvppRoiConfig *cropAreas[],
                                                      aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropResizeAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppResizeConfig *resizeConfig, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropAndPasteAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppRoiConfig *pasteAreas[], aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropResizePasteAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppRoiConfig *pasteAreas[], acldvppResizeConfig *resizeConfig, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropResizeMakeBorderAsync(
    acldvppChannelDesc *channelDesc, acldvppBatchPicDesc *srcBatchPicDescs, uint32_t *roiNums,
    uint32_t size, acldvppBatchPicDesc *dstBatchPicDescs, acldvppRoiConfig *cropAreas[],
    acldvppBorderConfig *borderCfgs[], acldvppResizeConfig *resizeConfig, aclrtStream stream);

/* A send does its work before it returns. One with Eos, and the channel's destruction, also wait
 * for the callbacks. */
ACL_FUNC_VISIBILITY aclError aclvdecCreateChannel(aclvdecChannelDesc *channelDesc);
ACL_FUNC_VISIBILITY aclError aclvdecSendFrame(aclvdecChannelDesc *channelDesc,
                                              acldvppStreamDesc *input, acldvppPicDesc *output,
                                              aclvdecFrameConfig *config, void *userData);
ACL_FUNC_VISIBILITY aclError aclvdecSendSkippedFrame(aclvdecChannelDesc *channelDesc,
                                                     acldvppStreamDesc *input,
                                                     aclvdecFrameConfig *config, void *userData);
ACL_FUNC_VISIBILITY aclError aclvdecDestroyChannel(aclvdecChannelDesc *channelDesc);
ACL_FUNC_VISIBILITY aclError aclvencCreateChannel(aclvencChannelDesc *channelDesc);
ACL_FUNC_VISIBILITY aclError aclvencSendFrame(aclvencChannelDesc *channelDesc,
                                              acldvppPicDesc *input, void *reserve,
                                              aclvencFrameConfig *config, void *userData);
ACL_FUNC_VISIBILITY aclError aclvencDestroyChannel(aclvencChannelDesc *channelDesc);

#ifdef __cplusplus
}
#endif

#endif
