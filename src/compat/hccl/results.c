/* Result codes. */
#include "compat/hccl/results.h"

HcclResult hccl_from(frl_status status)
{
    static const HcclResult results[] = {
        [FRL_INVALID_ARGUMENT] = HCCL_E_PARA,
        [FRL_STALE_HANDLE] = HCCL_E_PARA,
        [FRL_BUSY] = HCCL_E_AGAIN,
        [FRL_UNSUPPORTED] = HCCL_E_NOT_SUPPORT,
        [FRL_OUT_OF_MEMORY] = HCCL_E_MEMORY,
        [FRL_TIMEOUT] = HCCL_E_TIMEOUT,
        [FRL_DEVICE_UNAVAILABLE] = HCCL_E_UNAVAIL,
        [FRL_IO_ERROR] = HCCL_E_SYSCALL,
        [FRL_PEER_FAILED] = HCCL_E_REMOTE,
    };

    if (status == FRL_OK)
        return HCCL_SUCCESS;
    frl_private_acl.note(0);
    return status < COUNT_OF(results) && results[status] ? results[status] : HCCL_E_INTERNAL;
}

HcclResult hccl_from_acl(aclError error)
{
    switch (error) {
    case ACL_SUCCESS:
        return HCCL_SUCCESS;
    case ACL_ERROR_BAD_ALLOC:
        return HCCL_E_MEMORY;
    case ACL_ERROR_RT_CONTEXT_NULL:
    case ACL_ERROR_RT_NO_DEVICE:
        return HCCL_E_RUNTIME;
    default:
        return HCCL_E_PARA;
    }
}

const char *HcclGetErrorString(HcclResult code)
{
    static const char *const texts[] = {"success",
                                        "a parameter is wrong",
                                        "a pointer is NULL",
                                        "memory has run out",
                                        "an internal error",
                                        "not supported",
                                        "not found",
                                        "a resource is unavailable",
                                        "a system call has failed",
                                        "a timeout",
                                        "a file cannot be opened",
                                        "a TCP connection has failed",
                                        "a RoCE connection has failed",
                                        "a TCP transfer has failed",
                                        "a RoCE transfer has failed",
                                        "the runtime has failed",
                                        "the driver has failed",
                                        "profiling has failed",
                                        "a kernel has failed",
                                        "the network has failed",
                                        "busy: try again",
                                        "another rank has failed or left",
                                        "suspended",
                                        "a retry has failed",
                                        "the device's memory has run out"};

    return code < COUNT_OF(texts)     ? texts[code]
           : code == HCCL_E_IN_STATUS ? "not allowed in this state"
                                      : "an unknown result";
}
