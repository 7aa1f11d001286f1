/* From statuses to each interface's codes. */
#include "compat/media/results.h"

static const struct translation {
    frl_status status;
    uint32_t mpi; /* as the system module has it */
    aclError acl;
} translations[] = {
    {FRL_INVALID_ARGUMENT, HI_ERR_SYS_ILLEGAL_PARAM, ACL_ERROR_INVALID_PARAM},
    {FRL_STALE_HANDLE, HI_ERR_SYS_UNEXIST, ACL_ERROR_INVALID_RESOURCE_HANDLE},
    {FRL_UNSUPPORTED, HI_ERR_SYS_NOT_SUPPORT, ACL_ERROR_FEATURE_UNSUPPORTED},
    {FRL_OUT_OF_MEMORY, HI_ERR_SYS_NO_MEM, ACL_ERROR_BAD_ALLOC},
    {FRL_TIMEOUT, HI_ERR_SYS_BUSY, ACL_ERROR_WAIT_CALLBACK_TIMEOUT},
    {FRL_DEVICE_UNAVAILABLE, HI_ERR_SYS_ERR, ACL_ERROR_RT_NO_DEVICE},
    {MEDIA_BAD_NUMBER, HI_ERR_SYS_INVALID_CHN_ID, ACL_ERROR_INVALID_PARAM},
    {MEDIA_EXISTS, HI_ERR_SYS_EXIST, ACL_ERROR_INVALID_PARAM},
    {MEDIA_MISSING, HI_ERR_SYS_UNEXIST, ACL_ERROR_INVALID_PARAM},
    {MEDIA_NULL, HI_ERR_SYS_NULL_PTR, ACL_ERROR_INVALID_PARAM},
    {MEDIA_NOT_PERMITTED, HI_ERR_SYS_NOT_PERM, ACL_ERROR_INVALID_PARAM},
    {MEDIA_EMPTY, HI_ERR_SYS_BUF_EMPTY, ACL_ERROR_FAILURE},
    {MEDIA_FULL, HI_ERR_SYS_BUF_FULL, ACL_ERROR_FAILURE},
    {MEDIA_NOT_READY, HI_ERR_SYS_NOT_READY, ACL_ERROR_RT_CONTEXT_NULL},
    {MEDIA_BAD_ADDRESS, HI_ERR_SYS_BAD_ADDR, ACL_ERROR_INVALID_PARAM},
    {FRL_INTERNAL, HI_ERR_SYS_ERR, ACL_ERROR_FAILURE}, /* and all others */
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
