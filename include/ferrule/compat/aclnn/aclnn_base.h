/* aclnn on Ferrule: starting and finishing, which no other call needs. */
#ifndef FERRULE_COMPAT_ACLNN_ACLNN_BASE_H
#define FERRULE_COMPAT_ACLNN_ACLNN_BASE_H

#include "acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

ACL_FUNC_VISIBILITY aclnnStatus aclnnInit(const char *configPath);
ACL_FUNC_VISIBILITY aclnnStatus aclnnFinalize(void);

#ifdef __cplusplus
}
#endif

#endif
