/* Paddle Inference on Ferrule: freeing arrays, and errors. */
#ifndef FERRULE_COMPAT_PD_UTILS_H
#define FERRULE_COMPAT_PD_UTILS_H

#include "pd_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Each frees what a call returned, with its parts. NULL is allowed. */
PADDLE_CAPI_EXPORT void PD_OneDimArrayInt32Destroy(PD_OneDimArrayInt32 *value);
PADDLE_CAPI_EXPORT void PD_OneDimArrayInt64Destroy(PD_OneDimArrayInt64 *value);
PADDLE_CAPI_EXPORT void PD_OneDimArraySizeDestroy(PD_OneDimArraySize *value);
PADDLE_CAPI_EXPORT void PD_OneDimArrayCstrDestroy(PD_OneDimArrayCstr *value);
PADDLE_CAPI_EXPORT void PD_TwoDimArraySizeDestroy(PD_TwoDimArraySize *value);
PADDLE_CAPI_EXPORT void PD_CstrDestroy(PD_Cstr *value);
PADDLE_CAPI_EXPORT void PD_IOInfoDestroy(PD_IOInfo *value);
PADDLE_CAPI_EXPORT void PD_IOInfosDestroy(PD_IOInfos *value);

PADDLE_CAPI_EXPORT const char *PD_GetVersion(void);

/* Not Paddle's: this thread's first error since it last asked, or NULL. It is good until the next
 * error. Each is also written to stderr, unless GLOG_minloglevel is 3. */
PADDLE_CAPI_EXPORT const char *PD_FerruleTakeError(void);

/* Not Paddle's: reports an error of the C++ interface in the same way, or puts back the last that
 * was taken. */
PADDLE_CAPI_EXPORT void PD_FerruleSetError(const char *message);

#ifdef __cplusplus
}
#endif

#endif
