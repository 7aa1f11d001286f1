/* Ascend's media interface on Ferrule: cropping, resizing, pasting, borders and colours. */
#ifndef FERRULE_COMPAT_ACL_HI_DVPP_VPC_H
#define FERRULE_COMPAT_ACL_HI_DVPP_VPC_H

#include "hi_dvpp_common.h"

#ifdef __cplusplus
extern "C" {
#endif

#define VPC_MAX_CHN_NUM 512

#define HI_ERR_VPC_INVALID_CHN_ID 0xA0078002U
#define HI_ERR_VPC_ILLEGAL_PARAM 0xA0078003U
#define HI_ERR_VPC_EXIST 0xA0078004U
#define HI_ERR_VPC_UNEXIST 0xA0078005U
#define HI_ERR_VPC_NULL_PTR 0xA0078006U
#define HI_ERR_VPC_NOT_CFG 0xA0078007U
#define HI_ERR_VPC_NOT_SUPPORT 0xA0078008U
#define HI_ERR_VPC_NOT_PERM 0xA0078009U
#define HI_ERR_VPC_NO_MEM 0xA007800CU
#define HI_ERR_VPC_NO_BUF 0xA007800DU
#define HI_ERR_VPC_BUF_EMPTY 0xA007800EU
#define HI_ERR_VPC_BUF_FULL 0xA007800FU
#define HI_ERR_VPC_SYS_NOT_READY 0xA0078010U
#define HI_ERR_VPC_BAD_ADDR 0xA0078011U
#define HI_ERR_VPC_BUSY 0xA0078012U
#define HI_ERR_VPC_SYS_ERROR 0xA0078015U

typedef enum {
    HI_BORDER_CONSTANT,
    HI_BORDER_REPLICATE,
    HI_BORDER_REFLECT,
    HI_BORDER_REFLECT_101,
    HI_BORDER_WRAP
} hi_vpc_bord_type;

typedef hi_pic_info hi_vpc_pic_info;

typedef struct {
    hi_s32 attr;
    hi_u32 pic_width;
    hi_u32 pic_height;
} hi_vpc_chn_attr;

typedef struct {
    hi_u32 top_offset;
    hi_u32 left_offset;
    hi_u32 crop_width;
    hi_u32 crop_height;
} hi_vpc_crop_region;

/* Interpolation 0 is bilinear and 1 nearest, both as in OpenCV. */
typedef struct {
    hi_u32 resize_width;
    hi_u32 resize_height;
    hi_u32 interpolation;
} hi_vpc_resize_info;

/* Y, U and V, or R, G and B, as the target has them; then alpha. */
typedef struct {
    hi_double val[4];
} hi_vpc_scalar;

typedef struct {
    hi_u32 top;
    hi_u32 bottom;
    hi_u32 left;
    hi_u32 right;
    hi_vpc_bord_type border_type;
    hi_vpc_scalar scalar_value;
} hi_vpc_make_border_info;

typedef struct {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
} hi_vpc_crop_region_info;

typedef struct {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
    hi_vpc_resize_info resize_info;
} hi_vpc_crop_resize_region;

typedef struct {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
    hi_vpc_resize_info resize_info;
    hi_u32 dest_top_offset;
    hi_u32 dest_left_offset;
} hi_vpc_crop_resize_paste_region;

typedef struct {
    hi_vpc_pic_info dest_pic_info;
    hi_vpc_crop_region crop_region;
    hi_vpc_resize_info resize_info;
    hi_u32 dest_top_offset;
    hi_u32 dest_left_offset;
    hi_vpc_bord_type border_type;
    hi_vpc_scalar scalar_value;
} hi_vpc_crop_resize_border_region;

HI_DVPP_API hi_s32 hi_mpi_vpc_create_chn(hi_vpc_chn chn, const hi_vpc_chn_attr *attr);
HI_DVPP_API hi_s32 hi_mpi_vpc_sys_create_chn(hi_vpc_chn *chn, const hi_vpc_chn_attr *attr);
HI_DVPP_API hi_s32 hi_mpi_vpc_destroy_chn(hi_vpc_chn chn);
HI_DVPP_API hi_s32 hi_mpi_vpc_get_process_result(hi_vpc_chn chn, hi_u32 task_id, hi_s32 milli_sec);

/* Each of these has done its task when it returns. */
HI_DVPP_API hi_s32 hi_mpi_vpc_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                     hi_vpc_pic_info *dest_pic, hi_double fx, hi_double fy,
                                     hi_u32 interpolation, hi_u32 *task_id, hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_convert_color(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                            hi_vpc_pic_info *dest_pic, hi_u32 *task_id,
                                            hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_copy_make_border(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                               hi_vpc_pic_info *dest_pic,
                                               hi_vpc_make_border_info make_border_info,
                                               hi_u32 *task_id, hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_crop(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                   hi_vpc_crop_region_info regions[], hi_u32 count, hi_u32 *task_id,
                                   hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_crop_resize(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                          hi_vpc_crop_resize_region regions[], hi_u32 count,
                                          hi_u32 *task_id, hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_crop_resize_paste(hi_vpc_chn chn, const hi_vpc_pic_info *source_pic,
                                                hi_vpc_crop_resize_paste_region regions[],
                                                hi_u32 count, hi_u32 *task_id, hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_crop_resize_make_border(hi_vpc_chn chn,
                                                      const hi_vpc_pic_info *source_pic,
                                                      hi_vpc_crop_resize_border_region regions[],
                                                      hi_u32 count, hi_u32 *task_id,
                                                      hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_batch_crop_resize_paste(
    hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[], hi_u32 pic_num,
    hi_vpc_crop_resize_paste_region regions[], hi_u32 counts[], hi_u32 *task_id, hi_s32 milli_sec);
HI_DVPP_API hi_s32 hi_mpi_vpc_batch_crop_resize_make_border(
    hi_vpc_chn chn, const hi_vpc_pic_info *source_pic[], hi_u32 pic_num,
    hi_vpc_crop_resize_border_region regions[], hi_u32 counts[], hi_u32 *task_id, hi_s32 milli_sec);

#ifdef __cplusplus
}
#endif

#endif
