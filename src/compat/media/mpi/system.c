/* Version 2: starting and ending, memory, and strides. */
#include "compat/media/channel.h"

#define MODULE HI_ID_SYS

hi_s32 hi_mpi_sys_init(void)
{
    return MPI_RESULT(channels_start());
}

hi_s32 hi_mpi_sys_exit(void)
{
    channels_end();
    return HI_SUCCESS;
}

/* AscendCL has noted the words. */
static hi_s32 code_of_memory(aclError error)
{
    switch (error) {
    case ACL_SUCCESS:
        return HI_SUCCESS;
    case ACL_ERROR_INVALID_PARAM:
        return (hi_s32)HI_ERR_SYS_ILLEGAL_PARAM;
    case ACL_ERROR_RT_CONTEXT_NULL:
        return (hi_s32)HI_ERR_SYS_NOT_READY;
    case ACL_ERROR_RT_MEMORY_FREE:
        return (hi_s32)HI_ERR_SYS_BAD_ADDR;
    default:
        return (hi_s32)HI_ERR_SYS_NO_MEM;
    }
}

hi_s32 hi_mpi_dvpp_malloc(hi_u32 dev_id, hi_void **dev_ptr, hi_u64 size)
{
    MPI_REQUIRE(dev_ptr);
    return code_of_memory(aclrtMalloc(dev_ptr, size, ACL_MEM_MALLOC_HUGE_FIRST));
}

hi_s32 hi_mpi_dvpp_free(hi_void *dev_ptr)
{
    MPI_REQUIRE(dev_ptr);
    return code_of_memory(aclrtFree(dev_ptr));
}

hi_s32 hi_mpi_sys_get_image_align_info(const hi_module_type mod_type[], hi_u32 mod_num,
                                       const hi_img_base_info *base_info,
                                       hi_img_align_info *align_info)
{
    enum padding padding = PADDING_OF_VIDEO;
    uint32_t bytes = 0;

    MPI_REQUIRE(mod_type);
    MPI_REQUIRE(base_info);
    MPI_REQUIRE(align_info);
    struct layout layout = {base_info->pixel_format, base_info->width, base_info->height};

    for (hi_u32 i = 0; i < mod_num; i++) {
        MPI_CHECK(mod_type[i] <= HI_MOD_PNGD || mod_type[i] == HI_MOD_ALL, FRL_INVALID_ARGUMENT,
                  "there is no module %u", mod_type[i]);
        if (mod_type[i] == HI_MOD_JPEGD || mod_type[i] == HI_MOD_PNGD || mod_type[i] == HI_MOD_ALL)
            padding = PADDING_OF_STILLS;
    }
    MPI_TRY(layout_settle(&layout, padding, &bytes));
    *align_info = (hi_img_align_info){layout.width_stride, layout.height_stride, bytes};
    return HI_SUCCESS;
}
