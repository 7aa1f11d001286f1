/* Ascend's media interface on Ferrule: starting, ending, and waiting for several channels. */
#ifndef FERRULE_COMPAT_ACL_HI_DVPP_SYS_H
#define FERRULE_COMPAT_ACL_HI_DVPP_SYS_H

#include "hi_dvpp_common.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HI_ERR_SYS_INVALID_CHN_ID 0xA0028002U
#define HI_ERR_SYS_ILLEGAL_PARAM 0xA0028003U
#define HI_ERR_SYS_EXIST 0xA0028004U
#define HI_ERR_SYS_UNEXIST 0xA0028005U
#define HI_ERR_SYS_NULL_PTR 0xA0028006U
#define HI_ERR_SYS_NOT_CFG 0xA0028007U
#define HI_ERR_SYS_NOT_SUPPORT 0xA0028008U
#define HI_ERR_SYS_NOT_PERM 0xA0028009U
#define HI_ERR_SYS_NO_MEM 0xA002800CU
#define HI_ERR_SYS_NO_BUF 0xA002800DU
#define HI_ERR_SYS_BUF_EMPTY 0xA002800EU
#define HI_ERR_SYS_BUF_FULL 0xA002800FU
#define HI_ERR_SYS_NOT_READY 0xA0028010U
#define HI_ERR_SYS_BAD_ADDR 0xA0028011U
#define HI_ERR_SYS_BUSY 0xA0028012U
#define HI_ERR_SYS_ERR 0xA0028015U

typedef enum {
    HI_MOD_VPC,
    HI_MOD_VENC,
    HI_MOD_VDEC,
    HI_MOD_JPEGE,
    HI_MOD_JPEGD,
    HI_MOD_PNGD,
    HI_MOD_ALL = 100,
    HI_MOD_BUTT = 255
} hi_module_type;

typedef enum {
    HI_DVPP_EPOLL_CTL_ADD = 1,
    HI_DVPP_EPOLL_CTL_MOD,
    HI_DVPP_EPOLL_CTL_DEL,
    HI_DVPP_EPOLL_CTL_BUTT
} hi_dvpp_epoll_ctl_op;

typedef enum {
    HI_DVPP_EPOLL_IN = 1,
    HI_DVPP_EPOLL_OUT = 2
} hi_dvpp_epoll_event_type;

/* Too large for an enumerator in C. */
#define HI_DVPP_EPOLL_ET (1U << 31)

typedef struct {
    hi_u32 events;
    hi_void *data;
} hi_dvpp_epoll_event;

typedef struct {
    hi_u32 width;
    hi_u32 height;
    hi_pixel_format pixel_format;
    hi_u64 reserved[2];
} hi_img_base_info;

typedef struct {
    hi_u32 width_stride;
    hi_u32 height_stride;
    hi_u64 img_buf_size;
    hi_u64 reserved[2];
} hi_img_align_info;

/* Counted. The first needs a current context, and the last exit destroys the channels. */
HI_DVPP_API hi_s32 hi_mpi_sys_init(void);
HI_DVPP_API hi_s32 hi_mpi_sys_exit(void);

/* A channel's descriptor is none of Linux's, and may be in one set at a time. */
HI_DVPP_API hi_s32 hi_mpi_sys_create_epoll(hi_s32 size, hi_s32 *epoll_fd);
HI_DVPP_API hi_s32 hi_mpi_sys_ctl_epoll(hi_s32 epoll_fd, hi_s32 operation, hi_s32 fd,
                                        hi_dvpp_epoll_event *event);
/* A time-out is a success with no events. */
HI_DVPP_API hi_s32 hi_mpi_sys_wait_epoll(hi_s32 epoll_fd, hi_dvpp_epoll_event *events,
                                         hi_s32 max_events, hi_s32 timeout, hi_s32 *event_num);
HI_DVPP_API hi_s32 hi_mpi_sys_close_epoll(hi_s32 epoll_fd);

HI_DVPP_API hi_s32 hi_mpi_sys_get_image_align_info(const hi_module_type mod_type[], hi_u32 mod_num,
                                                   const hi_img_base_info *base_info,
                                                   hi_img_align_info *align_info);

#ifdef __cplusplus
}
#endif

#endif
