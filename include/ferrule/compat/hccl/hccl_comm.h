/* HCCL on Ferrule: communicators. What is covered is in docs/drop-ins/hccl.md. */
#ifndef FERRULE_COMPAT_HCCL_HCCL_COMM_H
#define FERRULE_COMPAT_HCCL_HCCL_COMM_H

#include <string.h>

#include "../acl/acl.h"
#include "hccl_types.h"

#ifdef __cplusplus
extern "C" {
#endif

static inline void HcclCommConfigInit(HcclCommConfig *config)
{
    if (!config)
        return;
    memset(config, 0, sizeof *config);
    config->hcclBufferSize = HCCL_COMM_DEFAULT_BUFFSIZE;
    config->hcclDeterministic = UINT32_MAX;
    config->hcclRdmaTrafficClass = UINT32_MAX;
    config->hcclRdmaServiceLevel = UINT32_MAX;
}

ACL_FUNC_VISIBILITY HcclResult HcclGetRootInfo(HcclRootInfo *rootInfo);

/* These return when all ranks have joined, or after HCCL_CONNECT_TIMEOUT seconds. */
ACL_FUNC_VISIBILITY HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo *rootInfo,
                                                    uint32_t rank, HcclComm *comm);
ACL_FUNC_VISIBILITY HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks,
                                                          const HcclRootInfo *rootInfo,
                                                          uint32_t rank,
                                                          const HcclCommConfig *config,
                                                          HcclComm *comm);
ACL_FUNC_VISIBILITY HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms);

/* The same from a rank table. If it names several servers, mpirun must have started the ranks. */
ACL_FUNC_VISIBILITY HcclResult HcclCommInitClusterInfo(const char *rankTablePath, uint32_t rank,
                                                       HcclComm *comm);
ACL_FUNC_VISIBILITY HcclResult HcclCommInitClusterInfoConfig(const char *rankTablePath,
                                                             uint32_t rank,
                                                             const HcclCommConfig *config,
                                                             HcclComm *comm);

/* Never waits. Operations that are still queued then fail, at their stream's wait. */
ACL_FUNC_VISIBILITY HcclResult HcclCommDestroy(HcclComm comm);

ACL_FUNC_VISIBILITY HcclResult HcclGetRankSize(HcclComm comm, uint32_t *rankSize);
ACL_FUNC_VISIBILITY HcclResult HcclGetRankId(HcclComm comm, uint32_t *rank);
/* Writes at most COMM_NAME_MAX_LENGTH bytes. */
ACL_FUNC_VISIBILITY HcclResult HcclGetCommName(HcclComm comm, char *name);
/* HCCL_E_REMOTE or HCCL_E_TIMEOUT, once a peer's loss or silence has broken the communicator. */
ACL_FUNC_VISIBILITY HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *asyncError);
ACL_FUNC_VISIBILITY const char *HcclGetErrorString(HcclResult code);

/* Kept, and of no effect: on CPUs, reductions always go in the order of the ranks. */
ACL_FUNC_VISIBILITY HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue value);
ACL_FUNC_VISIBILITY HcclResult HcclGetConfig(HcclConfig config, HcclConfigValue *value);

/* Between these, the thread's joins, sends and receives are only checked. The outermost end makes
 * the joins at once and sets their `comm`, and queues the rest in an order that cannot deadlock. */
ACL_FUNC_VISIBILITY HcclResult HcclGroupStart(void);
ACL_FUNC_VISIBILITY HcclResult HcclGroupEnd(void);

#ifdef __cplusplus
}
#endif

#endif
