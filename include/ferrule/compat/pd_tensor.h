/* Paddle Inference on Ferrule: a predictor's inputs and outputs. Their data is on the host, and
 * goes with the predictor; after that, using the handle is an error. */
#ifndef FERRULE_COMPAT_PD_TENSOR_H
#define FERRULE_COMPAT_PD_TENSOR_H

#include "pd_types.h"

#ifdef __cplusplus
extern "C" {
#endif

PADDLE_CAPI_EXPORT void PD_TensorDestroy(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT const char *PD_TensorGetName(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT PD_DataType PD_TensorGetDataType(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT PD_OneDimArrayInt32 *PD_TensorGetShape(PD_Tensor *tensor);
PADDLE_CAPI_EXPORT void PD_TensorReshape(PD_Tensor *tensor, size_t rank, int32_t *shape);

/* Sequence offsets, which are copied, and stay until they are set again; NULL or no levels is none.
 * Each level starts at 0 and never falls. It ends at the number of sequences in the next, and the
 * last at the number of rows that the tensor has at the run. */
PADDLE_CAPI_EXPORT void PD_TensorSetLod(PD_Tensor *tensor, PD_TwoDimArraySize *lod);
PADDLE_CAPI_EXPORT PD_TwoDimArraySize *PD_TensorGetLod(PD_Tensor *tensor);

/* Not Paddle's: gives the tensor a shape, and lends it `data`. Runs read an input from there until
 * it is copied to, and write an output there, or fail if it does not fit. */
PADDLE_CAPI_EXPORT void PD_FerruleShareData(PD_Tensor *tensor, PD_DataType type, void *data,
                                            size_t rank, const int32_t *shape, PD_PlaceType place);

/* Each must be of the tensor's own type. A pointer to an output is good until the next run, and
 * one to an input until it is written with a larger shape. `size` is in elements. */
PADDLE_CAPI_EXPORT void PD_TensorCopyFromCpuFloat(PD_Tensor *tensor, const float *data);
PADDLE_CAPI_EXPORT void PD_TensorCopyToCpuFloat(PD_Tensor *tensor, float *data);
PADDLE_CAPI_EXPORT float *PD_TensorMutableDataFloat(PD_Tensor *tensor, PD_PlaceType place);
PADDLE_CAPI_EXPORT float *PD_TensorDataFloat(PD_Tensor *tensor, PD_PlaceType *place, int32_t *size);

PADDLE_CAPI_EXPORT void PD_TensorCopyFromCpuInt64(PD_Tensor *tensor, const int64_t *data);
PADDLE_CAPI_EXPORT void PD_TensorCopyToCpuInt64(PD_Tensor *tensor, int64_t *data);
PADDLE_CAPI_EXPORT int64_t *PD_TensorMutableDataInt64(PD_Tensor *tensor, PD_PlaceType place);
PADDLE_CAPI_EXPORT int64_t *PD_TensorDataInt64(PD_Tensor *tensor, PD_PlaceType *place,
                                               int32_t *size);

PADDLE_CAPI_EXPORT void PD_TensorCopyFromCpuInt32(PD_Tensor *tensor, const int32_t *data);
PADDLE_CAPI_EXPORT void PD_TensorCopyToCpuInt32(PD_Tensor *tensor, int32_t *data);
PADDLE_CAPI_EXPORT int32_t *PD_TensorMutableDataInt32(PD_Tensor *tensor, PD_PlaceType place);
PADDLE_CAPI_EXPORT int32_t *PD_TensorDataInt32(PD_Tensor *tensor, PD_PlaceType *place,
                                               int32_t *size);

PADDLE_CAPI_EXPORT void PD_TensorCopyFromCpuUint8(PD_Tensor *tensor, const uint8_t *data);
PADDLE_CAPI_EXPORT void PD_TensorCopyToCpuUint8(PD_Tensor *tensor, uint8_t *data);
PADDLE_CAPI_EXPORT uint8_t *PD_TensorMutableDataUint8(PD_Tensor *tensor, PD_PlaceType place);
PADDLE_CAPI_EXPORT uint8_t *PD_TensorDataUint8(PD_Tensor *tensor, PD_PlaceType *place,
                                               int32_t *size);

PADDLE_CAPI_EXPORT void PD_TensorCopyFromCpuInt8(PD_Tensor *tensor, const int8_t *data);
PADDLE_CAPI_EXPORT void PD_TensorCopyToCpuInt8(PD_Tensor *tensor, int8_t *data);
PADDLE_CAPI_EXPORT int8_t *PD_TensorMutableDataInt8(PD_Tensor *tensor, PD_PlaceType place);
PADDLE_CAPI_EXPORT int8_t *PD_TensorDataInt8(PD_Tensor *tensor, PD_PlaceType *place, int32_t *size);

#ifdef __cplusplus
}
#endif

#endif
