/* AscendCL's inference interface on Ferrule, which runs on CPUs and NVIDIA GPUs and not on Ascend
 * hardware. Any call may come from any thread, and a stale handle is an error. What is covered is
 * in docs/drop-ins/ascendcl.md. */
#ifndef FERRULE_COMPAT_ACL_ACL_H
#define FERRULE_COMPAT_ACL_ACL_H

#include "acl_mdl.h"
#include "acl_op.h"
#include "acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ACL_MAJOR_VERSION 1
#define ACL_MINOR_VERSION 17
#define ACL_PATCH_VERSION 0

/* The file must hold a JSON object. Its settings are ignored. */
ACL_FUNC_VISIBILITY aclError aclInit(const char *configPath);

/* Releases this layer's contexts, streams, events, models and GPU memory, and nothing else of
 * Ferrule's. Memory that the program can address stays until it is freed. Queued work is dropped.
 * It is safe at any time, in an exit handler too. */
ACL_FUNC_VISIBILITY aclError aclFinalize(void);
ACL_FUNC_VISIBILITY aclError aclFinalizeReference(uint64_t *refCount);

ACL_FUNC_VISIBILITY aclError aclrtGetVersion(int32_t *major, int32_t *minor, int32_t *patch);

/* This thread's errors since it last asked, newest first; NULL if there were none. */
ACL_FUNC_VISIBILITY const char *aclGetRecentErrMsg(void);

#ifdef __cplusplus
}
#endif

#endif
