/* Paddle Inference on Ferrule: macros and enumerations. */
#ifndef FERRULE_COMPAT_PD_COMMON_H
#define FERRULE_COMPAT_PD_COMMON_H

#include <stdint.h>
#include <stdio.h>

#define PADDLE_CAPI_EXPORT __attribute__((visibility("default")))

#ifndef TRUE
#define TRUE 1
#endif
#ifndef FALSE
#define FALSE 0
#endif

/* Marks of ownership, for the reader. */
#define __pd_give
#define __pd_take
#define __pd_keep

typedef int8_t PD_Bool;

typedef int32_t PD_DataType;
enum {
    PD_DATA_UNK = -1,
    PD_DATA_FLOAT32 = 0,
    PD_DATA_INT32 = 1,
    PD_DATA_INT64 = 2,
    PD_DATA_UINT8 = 3,
    PD_DATA_INT8 = 4
};

typedef int32_t PD_PlaceType;
enum {
    PD_PLACE_UNK = -1,
    PD_PLACE_CPU = 0,
    PD_PLACE_GPU = 1,
    PD_PLACE_XPU = 2,
    PD_PLACE_CUSTOM = 3
};

typedef int32_t PD_PrecisionType;
enum {
    PD_PRECISION_FLOAT32 = 0,
    PD_PRECISION_INT8 = 1,
    PD_PRECISION_HALF = 2
};

#endif
