/* How the media layer fails. Below its two fronts, everything returns a status. */
#ifndef FRL_COMPAT_MEDIA_RESULTS_H
#define FRL_COMPAT_MEDIA_RESULTS_H

#include <acl/dvpp/hi_dvpp.h>

#include "compat/acl/base/services.h"

#define ACL_MEDIA (*frl_private_acl.media)

/* Failures that the core has no status for. */
#define MEDIA_BAD_NUMBER ((frl_status)64)
#define MEDIA_EXISTS ((frl_status)65)
#define MEDIA_MISSING ((frl_status)66)
#define MEDIA_NULL ((frl_status)67)
#define MEDIA_NOT_PERMITTED ((frl_status)68)
#define MEDIA_EMPTY ((frl_status)69)
#define MEDIA_FULL ((frl_status)70)
#define MEDIA_NOT_READY ((frl_status)71)
#define MEDIA_BAD_ADDRESS ((frl_status)72)

#define MEDIA_REQUIRE(pointer) FRL_CHECK((pointer) != NULL, MEDIA_NULL, "`%s` is NULL", #pointer)

/* Each gives its interface's code, and notes a failure of `call` for aclGetRecentErrMsg. */
hi_s32 mpi_code(hi_mod_id module, const char *call, frl_status status);
aclError dvpp_code(const char *call, frl_status status);

/* For the calls of version 2, in a file that defines its MODULE. */
#define MPI_RESULT(status) mpi_code(MODULE, __func__, status)
#define DVPP_RESULT(status) dvpp_code(__func__, status)

#define MEDIA_LEAVE_ON_FAILURE(RESULT, call)    \
    do {                                        \
        const frl_status call_status_ = (call); \
        if (call_status_ != FRL_OK)             \
            return RESULT(call_status_);        \
    } while (0)

#define MPI_TRY(call) MEDIA_LEAVE_ON_FAILURE(MPI_RESULT, call)
#define MPI_CHECK(condition, status, ...) \
    MPI_TRY((condition) ? FRL_OK : FRL_FAIL(status, __VA_ARGS__))
#define MPI_REQUIRE(pointer) MPI_CHECK((pointer) != NULL, MEDIA_NULL, "`%s` is NULL", #pointer)

#define DVPP_TRY(call) MEDIA_LEAVE_ON_FAILURE(DVPP_RESULT, call)
#define DVPP_CHECK(condition, ...) \
    DVPP_TRY((condition) ? FRL_OK : FRL_FAIL(FRL_INVALID_ARGUMENT, __VA_ARGS__))
#define DVPP_REQUIRE(pointer) DVPP_CHECK((pointer) != NULL, "`%s` is NULL", #pointer)

#endif
