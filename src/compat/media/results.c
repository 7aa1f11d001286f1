/* From statuses to each interface's codes. */
#include "compat/media/results.h"

static const struct translation {
    frl_status status;
    uint32_t mpi; /* as the system module has it */
    aclError acl;
} translations[] = {
    {.status = FRL_INVALID_ARGUMENT,
     .mpi = HI_ERR_SYS_ILLEGAL_PARAM,
     .acl = ACL_ERROR_INVALID_PARAM},
    {.status = FRL_STALE_HANDLE,
     .mpi = HI_ERR_SYS_UNEXIST,
     .acl = ACL_ERROR_INVALID_RESOURCE_HANDLE},
    {.status = FRL_UNSUPPORTED,
     .mpi = HI_ERR_SYS_NOT_SUPPORT,
     .acl = ACL_ERROR_FEATURE_UNSUPPORTED},
    {.status = FRL_OUT_OF_MEMORY, .mpi = HI_ERR_SYS_NO_MEM, .acl = ACL_ERROR_BAD_ALLOC},
    {.status = FRL_TIMEOUT, .mpi = HI_ERR_SYS_BUSY, .acl = ACL_ERROR_WAIT_CALLBACK_TIMEOUT},
    {.status = FRL_DEVICE_UNAVAILABLE, .mpi = HI_ERR_SYS_ERR, .acl = ACL_ERROR_RT_NO_DEVICE},
    {.status = MEDIA_BAD_NUMBER, .mpi = HI_ERR_SYS_INVALID_CHN_ID, .acl = ACL_ERROR_INVALID_PARAM},
    {.status = MEDIA_EXISTS, .mpi = HI_ERR_SYS_EXIST, .acl = ACL_ERROR_INVALID_PARAM},
    {.status = MEDIA_MISSING, .mpi = HI_ERR_SYS_UNEXIST, .acl = ACL_ERROR_INVALID_PARAM},
    {.status = MEDIA_NULL, .mpi = HI_ERR_SYS_NULL_PTR, .acl = ACL_ERROR_INVALID_PARAM},
    {.status = MEDIA_NOT_PERMITTED, .mpi = HI_ERR_SYS_NOT_PERM, .acl = ACL_ERROR_INVALID_PARAM},
    {.status = MEDIA_EMPTY, .mpi = HI_ERR_SYS_BUF_EMPTY, .acl = ACL_ERROR_FAILURE},
    {.status = MEDIA_FULL, .mpi = HI_ERR_SYS_BUF_FULL, .acl = ACL_ERROR_FAILURE},
    {.status = MEDIA_NOT_READY, .mpi = HI_ERR_SYS_NOT_READY, .acl = ACL_ERROR_RT_CONTEXT_NULL},
    {.status = MEDIA_BAD_ADDRESS, .mpi = HI_ERR_SYS_BAD_ADDR, .acl = ACL_ERROR_INVALID_PARAM},
    {.status = FRL_INTERNAL, .mpi = HI_ERR_SYS_ERR, .acl = ACL_ERROR_FAILURE}, /* and all others */
};

static const struct translation *translate(const char *call, frl_status status)
{
    const struct translation *found = translations;

    while (found->status != status && found->status != FRL_INTERNAL)
        found++;
    /* Programs poll, which would push the real errors out. */
    if (status != MEDIA_EMPTY) {
        error_prefix("%s", call);
        frl_private_acl.note(0);
    }
    return found;
}

hi_s32 mpi_code(hi_mod_id module, const char *call, frl_status status)
{
    const uint32_t module_shift = 16, module_bits = 0xFFU << module_shift;

    if (status == FRL_OK)
        return HI_SUCCESS;
    return (hi_s32)((translate(call, status)->mpi & ~module_bits) | module << module_shift);
}

aclError dvpp_code(const char *call, frl_status status)
{
    return status == FRL_OK ? ACL_SUCCESS : translate(call, status)->acl;
}
