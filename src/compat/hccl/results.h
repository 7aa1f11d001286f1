/* Failing with HCCL's codes. */
#ifndef FRL_COMPAT_HCCL_RESULTS_H
#define FRL_COMPAT_HCCL_RESULTS_H

#include <hccl/hccl.h>

#include "compat/acl/base/services.h"

#define HCCL_FAIL(code, ...) (error_record(__VA_ARGS__), frl_private_acl.note(0), (code))

#define HCCL_CHECK(condition, code, ...)         \
    do {                                         \
        if (!(condition))                        \
            return HCCL_FAIL(code, __VA_ARGS__); \
    } while (0)

#define HCCL_TRY(call)                         \
    do {                                       \
        const HcclResult try_result_ = (call); \
        if (try_result_ != HCCL_SUCCESS)       \
            return try_result_;                \
    } while (0)

#define HCCL_REQUIRE(pointer) HCCL_CHECK((pointer) != NULL, HCCL_E_PTR, "`%s` is NULL", #pointer)

/* The nearest result. The first notes a failure for aclGetRecentErrMsg. */
HcclResult hccl_from(frl_status status);
HcclResult hccl_from_acl(aclError error);

#endif
