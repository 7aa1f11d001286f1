/* Paddle Inference on Ferrule: handles, and the arrays that calls return. */
#ifndef FERRULE_COMPAT_PD_TYPES_H
#define FERRULE_COMPAT_PD_TYPES_H

#include "pd_common.h"

/* Checked handles, not addresses. */
typedef struct PD_Config PD_Config;
typedef struct PD_Predictor PD_Predictor;
typedef struct PD_Tensor PD_Tensor;

typedef struct PD_OneDimArrayInt32 {
    size_t size;
    int32_t *data;
} PD_OneDimArrayInt32;

typedef struct PD_OneDimArrayInt64 {
    size_t size;
    int64_t *data;
} PD_OneDimArrayInt64;

typedef struct PD_OneDimArraySize {
    size_t size;
    size_t *data;
} PD_OneDimArraySize;

typedef struct PD_OneDimArrayCstr {
    size_t size;
    char **data;
} PD_OneDimArrayCstr;

typedef struct PD_TwoDimArraySize {
    size_t size;
    PD_OneDimArraySize **data;
} PD_TwoDimArraySize;

typedef struct PD_Cstr {
    size_t size; /* with the terminator; 0 if it is empty */
    char *data;
} PD_Cstr;

typedef struct PD_IOInfo {
    PD_Cstr *name;
    PD_OneDimArrayInt64 *shape;
    PD_DataType dtype;
} PD_IOInfo;

typedef struct PD_IOInfos {
    size_t size;
    PD_IOInfo **io_info;
} PD_IOInfos;

#endif
