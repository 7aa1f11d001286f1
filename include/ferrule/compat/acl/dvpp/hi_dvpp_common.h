/* Ascend's media interface on Ferrule: pictures and memory. A width stride is in bytes, and a
 * height stride in rows. A time limit is in milliseconds, with -1 for none. */
#ifndef FERRULE_COMPAT_ACL_HI_DVPP_COMMON_H
#define FERRULE_COMPAT_ACL_HI_DVPP_COMMON_H

#include "hi_dvpp_type.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifndef ALIGN_UP
#define ALIGN_UP(x, a) ((((x) + ((a)-1)) / (a)) * (a))
#endif
#define DEFAULT_ALIGN 32
#define MAX_ALIGN 1024

typedef hi_s32 hi_vdec_chn;
typedef hi_s32 hi_venc_chn;
typedef hi_s32 hi_vpc_chn;

typedef enum {
    HI_PIXEL_FORMAT_YUV_400,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_420,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_420,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_422,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_422,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_444,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_444,
    HI_PIXEL_FORMAT_YUYV_PACKED_422,
    HI_PIXEL_FORMAT_UYVY_PACKED_422,
    HI_PIXEL_FORMAT_YVYU_PACKED_422,
    HI_PIXEL_FORMAT_VYUY_PACKED_422,
    HI_PIXEL_FORMAT_YUV_PACKED_444,
    HI_PIXEL_FORMAT_RGB_888,
    HI_PIXEL_FORMAT_BGR_888,
    HI_PIXEL_FORMAT_ARGB_8888,
    HI_PIXEL_FORMAT_ABGR_8888,
    HI_PIXEL_FORMAT_RGBA_8888,
    HI_PIXEL_FORMAT_BGRA_8888,
    HI_PIXEL_FORMAT_YUV_SEMI_PLANNER_420_10BIT,
    HI_PIXEL_FORMAT_YVU_SEMI_PLANNER_420_10BIT,
    HI_PIXEL_FORMAT_YVU_PLANAR_420,
    HI_PIXEL_FORMAT_YVU_PLANAR_422,
    HI_PIXEL_FORMAT_YVU_PLANAR_444,
    HI_PIXEL_FORMAT_YUV_SEMIPLANAR_440 = 1000,
    HI_PIXEL_FORMAT_YVU_SEMIPLANAR_440,
    HI_PIXEL_FORMAT_FLOAT32,
    HI_PIXEL_FORMAT_BUTT,
    HI_PIXEL_FORMAT_UNKNOWN = 10000
} hi_pixel_format;

typedef enum {
    HI_PT_JPEG = 26,
    HI_PT_H264 = 96,
    HI_PT_H265 = 265,
    HI_PT_PNG = 268,
    HI_PT_MJPEG = 1002,
    HI_PT_PRORES = 1006,
    HI_PT_VPC = 2000,
    HI_PT_BUTT
} hi_payload_type;

typedef enum {
    HI_ID_SYS = 2,
    HI_ID_VDEC = 5,
    HI_ID_VPC = 7,
    HI_ID_VENC = 8,
    HI_ID_H264E = 10,
    HI_ID_JPEGE = 11,
    HI_ID_H265E = 13,
    HI_ID_JPEGD = 14,
    HI_ID_VGS = 45,
    HI_ID_PNGD = 64,
    HI_ID_BUTT = 0x100
} hi_mod_id;

typedef enum {
    HI_DATA_BIT_WIDTH_8,
    HI_DATA_BIT_WIDTH_10,
    HI_DATA_BIT_WIDTH_12,
    HI_DATA_BIT_WIDTH_14,
    HI_DATA_BIT_WIDTH_16,
    HI_DATA_BIT_WIDTH_BUTT
} hi_data_bit_width;

typedef enum {
    HI_VIDEO_FORMAT_LINEAR,
    HI_VIDEO_FORMAT_TILE_64x16,
    HI_VIDEO_FORMAT_BUTT
} hi_video_format;

typedef enum {
    HI_COMPRESS_MODE_NONE,
    HI_COMPRESS_MODE_SEG,
    HI_COMPRESS_MODE_TILE,
    HI_COMPRESS_MODE_HFBC,
    HI_COMPRESS_MODE_LINE,
    HI_COMPRESS_MODE_FRAME,
    HI_COMPRESS_MODE_BUTT
} hi_compress_mode;

typedef enum {
    HI_VIDEO_FIELD_TOP = 1,
    HI_VIDEO_FIELD_BOTTOM,
    HI_VIDEO_FIELD_INTERLACED,
    HI_VIDEO_FIELD_FRAME,
    HI_VIDEO_FIELD_BUTT
} hi_video_field;

typedef enum {
    HI_DYNAMIC_RANGE_SDR8,
    HI_DYNAMIC_RANGE_SDR10,
    HI_DYNAMIC_RANGE_HDR10,
    HI_DYNAMIC_RANGE_HLG,
    HI_DYNAMIC_RANGE_SLF,
    HI_DYNAMIC_RANGE_XDR,
    HI_DYNAMIC_RANGE_BUTT
} hi_dynamic_range;

typedef enum {
    HI_COLOR_GAMUT_BT601,
    HI_COLOR_GAMUT_BT709,
    HI_COLOR_GAMUT_BT2020,
    HI_COLOR_GAMUT_USER,
    HI_COLOR_GAMUT_BUTT
} hi_color_gamut;

typedef enum {
    HI_JPEG_RAW_FORMAT_YUV444,
    HI_JPEG_RAW_FORMAT_YUV422,
    HI_JPEG_RAW_FORMAT_YUV420,
    HI_JPEG_RAW_FORMAT_YUV440,
    HI_JPEG_RAW_FORMAT_YUV400,
    HI_JPEG_RAW_FORMAT_YUV411,
    HI_JPEG_RAW_FORMAT_MAX = 100
} hi_jpeg_raw_format;

typedef enum {
    HI_PNG_COLOR_FORMAT_GRAY,
    HI_PNG_COLOR_FORMAT_RGB = 2,
    HI_PNG_COLOR_FORMAT_CLUT,
    HI_PNG_COLOR_FORMAT_AGRAY,
    HI_PNG_COLOR_FORMAT_ARGB = 6,
    HI_PNG_COLOR_FORMAT_BUTT = 0x100
} hi_png_color_format;

typedef enum {
    HI_VB_SRC_COMMON,
    HI_VB_SRC_MOD,
    HI_VB_SRC_PRIVATE,
    HI_VB_SRC_USER,
    HI_VB_SRC_BUTT
} hi_vb_src;

typedef struct {
    hi_u32 width;
    hi_u32 height;
} hi_video_size;

typedef struct {
    hi_s32 x;
    hi_s32 y;
    hi_u32 width;
    hi_u32 height;
} hi_rect;

typedef struct {
    hi_bool enable;
    hi_rect rect;
} hi_crop_info;

typedef struct {
    hi_s32 src_frame_rate;
    hi_s32 dst_frame_rate;
} hi_frame_rate_ctrl;

/* Never read, and all 0 from a decoder. */
typedef struct {
    hi_u64 misc_info_phys_addr;
    hi_u64 jpeg_dcf_phys_addr;
    hi_u64 isp_info_phys_addr;
    hi_u64 low_delay_phys_addr;
    hi_u64 bnr_rnt_phys_addr;
    hi_u64 motion_data_phys_addr;
    __extension__ union {
        hi_u64 frame_dng_phys_addr;
        hi_u64 offset;
    };
    hi_void *misc_info_virt_addr;
    hi_void *jpeg_dcf_virt_addr;
    hi_void *isp_info_virt_addr;
    hi_void *low_delay_virt_addr;
    hi_void *bnr_mot_virt_addr;
    hi_void *motion_data_virt_addr;
    hi_void *frame_dng_virt_addr;
} hi_video_supplement;

typedef struct {
    hi_u32 width;
    hi_u32 height;
    hi_video_field field;
    hi_pixel_format pixel_format;
    hi_video_format video_format;
    hi_compress_mode compress_mode;
    hi_dynamic_range dynamic_range;
    hi_color_gamut color_gamut;
    hi_u32 header_stride[3];
    hi_u32 width_stride[3];
    hi_u32 height_stride[3];
    hi_u64 header_phys_addr[3];
    hi_u64 phys_addr[3];
    hi_void *header_virt_addr[3];
    hi_void *virt_addr[3];
    hi_u32 time_ref;
    hi_u64 pts;
    hi_u64 user_data[2];
    /* From a decoder: 0 with a picture, 1 for a failure, and 2 if the packet holds no picture. */
    hi_u32 frame_flag;
    hi_video_supplement supplement;
} hi_video_frame;

typedef struct {
    hi_video_frame v_frame;
    hi_u32 pool_id;
    hi_mod_id mod_id;
} hi_video_frame_info;

typedef struct {
    hi_u32 width;
    hi_u32 height;
    hi_u32 align;
    hi_data_bit_width bit_width;
    hi_pixel_format pixel_format;
    hi_compress_mode compress_mode;
} hi_pic_buf_attr;

typedef struct {
    hi_u32 width;
    hi_u32 height;
    hi_u32 width_stride;
    hi_u32 height_stride;
    hi_u32 img_buf_size;
    __extension__ union {
        hi_jpeg_raw_format pixel_format;
        hi_png_color_format png_pixel_format;
        hi_pixel_format img_pixel_format;
    };
    hi_u32 reserved[4];
} hi_img_info;

typedef struct {
    hi_payload_type type;
    hi_u8 *addr;
    hi_u32 len;
    hi_u64 pts;
    hi_s32 reserved[2];
} hi_img_stream;

typedef struct {
    hi_void *picture_address;
    hi_u32 picture_buffer_size;
    hi_u32 picture_width;
    hi_u32 picture_height;
    hi_u32 picture_width_stride;
    hi_u32 picture_height_stride;
    hi_pixel_format picture_format;
} hi_pic_info;

/* Memory of the current context's device, as from aclrtMalloc. Every picture and packet that a
 * channel is given must lie in such memory. */
HI_DVPP_API hi_s32 hi_mpi_dvpp_malloc(hi_u32 dev_id, hi_void **dev_ptr, hi_u64 size);
HI_DVPP_API hi_s32 hi_mpi_dvpp_free(hi_void *dev_ptr);

#ifdef __cplusplus
}
#endif

#endif
