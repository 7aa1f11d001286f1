/* Ascend's media interface on Ferrule: decoding H.264, H.265 and JPEG. */
#ifndef FERRULE_COMPAT_ACL_HI_DVPP_VDEC_H
#define FERRULE_COMPAT_ACL_HI_DVPP_VDEC_H

#include "hi_dvpp_common.h"

#ifdef __cplusplus
extern "C" {
#endif

#define VDEC_MAX_CHN_NUM 256

#define HI_ERR_VDEC_INVALID_CHN_ID 0xA0058002U
#define HI_ERR_VDEC_ILLEGAL_PARAM 0xA0058003U
#define HI_ERR_VDEC_EXIST 0xA0058004U
#define HI_ERR_VDEC_UNEXIST 0xA0058005U
#define HI_ERR_VDEC_NULL_PTR 0xA0058006U
#define HI_ERR_VDEC_NOT_CFG 0xA0058007U
#define HI_ERR_VDEC_NOT_SUPPORT 0xA0058008U
#define HI_ERR_VDEC_NOT_PERM 0xA0058009U
#define HI_ERR_VDEC_NO_MEM 0xA005800CU
#define HI_ERR_VDEC_NO_BUF 0xA005800DU
#define HI_ERR_VDEC_BUF_EMPTY 0xA005800EU
#define HI_ERR_VDEC_BUF_FULL 0xA005800FU
#define HI_ERR_VDEC_SYS_NOT_READY 0xA0058010U
#define HI_ERR_VDEC_BAD_ADDR 0xA0058011U
#define HI_ERR_VDEC_BUSY 0xA0058012U
#define HI_ERR_VDEC_SYS_ERROR 0xA0058015U

typedef enum {
    HI_VDEC_SEND_MODE_STREAM,
    HI_VDEC_SEND_MODE_FRAME,
    HI_VDEC_SEND_MODE_COMPAT,
    HI_VDEC_SEND_MODE_BUTT
} hi_vdec_send_mode;

typedef enum {
    HI_VIDEO_DEC_MODE_IPB,
    HI_VIDEO_DEC_MODE_IP,
    HI_VIDEO_DEC_MODE_I,
    HI_VIDEO_DEC_MODE_BUTT
} hi_video_dec_mode;

typedef enum {
    HI_VIDEO_OUT_ORDER_DISPLAY,
    HI_VIDEO_OUT_ORDER_DEC,
    HI_VIDEO_OUT_ORDER_BUTT
} hi_video_out_order;

typedef enum {
    HI_QUICK_MARK_ADAPT,
    HI_QUICK_MARK_FORCE,
    HI_QUICK_MARK_NONE,
    HI_QUICK_MARK_BUTT
} hi_quick_mark_mode;

typedef enum {
    HI_VDEC_FRAME_TYPE_I,
    HI_VDEC_FRAME_TYPE_P,
    HI_VDEC_FRAME_TYPE_B,
    HI_VDEC_FRAME_TYPE_BUTT
} hi_vdec_frame_type;

typedef struct {
    hi_u32 ref_frame_num;
    hi_bool temporal_mvp_en;
    hi_u32 tmv_buf_size;
} hi_vdec_video_attr;

typedef struct {
    hi_payload_type type;
    hi_vdec_send_mode mode;
    hi_u32 pic_width;
    hi_u32 pic_height;
    hi_u32 stream_buf_size;
    hi_u32 frame_buf_size;
    hi_u32 frame_buf_cnt;
    __extension__ union {
        hi_vdec_video_attr video_attr;
    };
} hi_vdec_chn_attr;

typedef struct {
    hi_bool composite_dec_en;
    hi_bool slice_input_en;
    hi_s32 err_threshold;
    hi_video_dec_mode dec_mode;
    hi_video_out_order out_order;
    hi_compress_mode compress_mode;
    hi_video_format video_format;
    hi_quick_mark_mode quick_mark_mode;
} hi_vdec_video_param;

typedef struct {
    hi_pixel_format pixel_format;
    hi_u32 alpha;
} hi_vdec_pic_param;

typedef struct {
    hi_payload_type type;
    hi_u32 display_frame_num;
    __extension__ union {
        hi_vdec_video_param video_param;
        hi_vdec_pic_param pic_param;
    };
} hi_vdec_chn_param;

typedef struct {
    hi_bool end_of_frame;
    hi_bool end_of_stream;
    hi_bool need_display;
    hi_u64 pts;
    hi_u64 private_data;
    hi_u32 len;
    hi_u8 *addr;
} hi_vdec_stream;

/* A size of 0 keeps the picture's. The offsets are the first and last rows and columns of a JPEG's
 * region, or all 0. */
typedef struct {
    hi_u32 width;
    hi_u32 height;
    hi_u32 width_stride;
    hi_u32 height_stride;
    hi_pixel_format pixel_format;
    hi_u64 vir_addr;
    hi_u32 buffer_size;
    hi_s16 offset_top;
    hi_s16 offset_bottom;
    hi_s16 offset_left;
    hi_s16 offset_right;
} hi_vdec_pic_info;

typedef struct {
    hi_vdec_frame_type frame_type;
    hi_u32 err_rate;
    hi_u32 poc;
} hi_vdec_video_supplement_info;

typedef struct {
    hi_payload_type type;
    __extension__ union {
        hi_vdec_video_supplement_info video_supplement_info;
    };
} hi_vdec_supplement_info;

typedef struct {
    hi_s32 set_pic_size_err;
    hi_s32 set_protocol_num_err;
    hi_s32 set_ref_num_err;
    hi_s32 set_pic_buf_size_err;
    hi_s32 format_err;
    hi_s32 stream_unsupport;
    hi_s32 pack_err;
    hi_s32 stream_size_over;
    hi_s32 stream_not_release;
} hi_vdec_dec_err;

typedef struct {
    hi_payload_type type;
    hi_u32 left_stream_bytes;
    hi_u32 left_stream_frames;
    hi_u32 left_decoded_frames;
    hi_bool is_started;
    hi_u32 recv_stream_frames;
    hi_u32 dec_stream_frames;
    hi_vdec_dec_err dec_err;
    hi_u32 width;
    hi_u32 height;
    hi_u64 latest_frame_pts;
} hi_vdec_chn_status;

HI_DVPP_API hi_s32 hi_mpi_vdec_create_chn(hi_vdec_chn chn, const hi_vdec_chn_attr *attr);
HI_DVPP_API hi_s32 hi_mpi_vdec_destroy_chn(hi_vdec_chn chn);
HI_DVPP_API hi_s32 hi_mpi_vdec_get_chn_attr(hi_vdec_chn chn, hi_vdec_chn_attr *attr);
HI_DVPP_API hi_s32 hi_mpi_vdec_get_chn_param(hi_vdec_chn chn, hi_vdec_chn_param *chn_param);
HI_DVPP_API hi_s32 hi_mpi_vdec_set_chn_param(hi_vdec_chn chn, const hi_vdec_chn_param *chn_param);
HI_DVPP_API hi_s32 hi_mpi_vdec_start_recv_stream(hi_vdec_chn chn);
HI_DVPP_API hi_s32 hi_mpi_vdec_stop_recv_stream(hi_vdec_chn chn);
/* Drops all that a stopped channel holds. */
HI_DVPP_API hi_s32 hi_mpi_vdec_reset_chn(hi_vdec_chn chn);
HI_DVPP_API hi_s32 hi_mpi_vdec_query_status(hi_vdec_chn chn, hi_vdec_chn_status *status);
/* Returns the descriptor. */
HI_DVPP_API hi_s32 hi_mpi_vdec_get_fd(hi_vdec_chn chn);
HI_DVPP_API hi_s32 hi_mpi_vdec_close_fd(hi_vdec_chn chn);

/* Decodes one access unit or JPEG before it returns; the limit is for the wait for room. Each
 * packet comes back from one hi_mpi_vdec_get_frame, with its picture in its own buffer. */
HI_DVPP_API hi_s32 hi_mpi_vdec_send_stream(hi_vdec_chn chn, const hi_vdec_stream *stream,
                                           hi_vdec_pic_info *vdec_pic_info, hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vdec_get_frame(hi_vdec_chn chn, hi_video_frame_info *frame_info,
                                         hi_vdec_supplement_info *supplement,
                                         hi_vdec_stream *stream, hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vdec_release_frame(hi_vdec_chn chn,
                                             const hi_video_frame_info *frame_info);

/* These two read a JPEG's header from the host's memory. */
HI_DVPP_API hi_s32 hi_mpi_dvpp_get_image_info(hi_payload_type img_type,
                                              const hi_vdec_stream *stream, hi_img_info *img_info);
HI_DVPP_API hi_s32 hi_mpi_vdec_get_jpegd_output_info(const hi_vdec_stream *stream,
                                                     hi_pixel_format output_format,
                                                     hi_img_info *img_info);

HI_DVPP_API hi_u32 hi_vdec_get_pic_buf_size(hi_payload_type type, hi_pic_buf_attr *buf_attr);
HI_DVPP_API hi_u32 hi_vdec_get_tmv_buf_size(hi_payload_type type, hi_u32 width, hi_u32 height);

#ifdef __cplusplus
}
#endif

#endif
