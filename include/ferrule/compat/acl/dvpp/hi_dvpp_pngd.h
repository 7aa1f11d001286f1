/* Ascend's media interface on Ferrule: decoding PNG. */
#ifndef FERRULE_COMPAT_ACL_HI_DVPP_PNGD_H
#define FERRULE_COMPAT_ACL_HI_DVPP_PNGD_H

#include "hi_dvpp_common.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PNGD_MAX_CHN_NUM 128

#define HI_ERR_PNGD_INVALID_CHN_ID 0xA0408002U
#define HI_ERR_PNGD_ILLEGAL_PARAM 0xA0408003U
#define HI_ERR_PNGD_EXIST 0xA0408004U
#define HI_ERR_PNGD_UNEXIST 0xA0408005U
#define HI_ERR_PNGD_NULL_PTR 0xA0408006U
#define HI_ERR_PNGD_NOT_CFG 0xA0408007U
#define HI_ERR_PNGD_NOT_SUPPORT 0xA0408008U
#define HI_ERR_PNGD_NOT_PERM 0xA0408009U
#define HI_ERR_PNGD_NO_MEM 0xA040800CU
#define HI_ERR_PNGD_NO_BUF 0xA040800DU
#define HI_ERR_PNGD_BUF_EMPTY 0xA040800EU
#define HI_ERR_PNGD_BUF_FULL 0xA040800FU
#define HI_ERR_PNGD_SYS_NOT_READY 0xA0408010U
#define HI_ERR_PNGD_BAD_ADDR 0xA0408011U
#define HI_ERR_PNGD_BUSY 0xA0408012U
#define HI_ERR_PNGD_SYS_ERROR 0xA0408015U

typedef hi_s32 hi_pngd_chn;

typedef struct {
    hi_u32 stream_que_cnt;
    hi_u64 reserved[4];
} hi_pngd_chn_attr;

HI_DVPP_API hi_s32 hi_mpi_pngd_create_chn(hi_pngd_chn chn, const hi_pngd_chn_attr *attr);
HI_DVPP_API hi_s32 hi_mpi_pngd_destroy_chn(hi_pngd_chn chn);
HI_DVPP_API hi_s32 hi_mpi_pngd_send_stream(hi_pngd_chn chn, const hi_img_stream *stream,
                                           hi_pic_info *png_pic_info, hi_s32 milli_sec);
/* For a file that could not be decoded it fails, and still gives both addresses back. */
HI_DVPP_API hi_s32 hi_mpi_pngd_get_image_data(hi_pngd_chn chn, hi_pic_info *png_pic_info,
                                              hi_img_stream *stream, hi_s32 milli_sec);

/* Reads the header from the host's memory. */
HI_DVPP_API hi_s32 hi_mpi_png_get_image_info(const hi_img_stream *png_stream,
                                             hi_img_info *img_info);

#ifdef __cplusplus
}
#endif

#endif
