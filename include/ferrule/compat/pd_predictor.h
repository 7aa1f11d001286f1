/* Paddle Inference on Ferrule: predictors. Any thread may make, clone and destroy them, in any
 * order. Calls on one predictor are serialized. */
#ifndef FERRULE_COMPAT_PD_PREDICTOR_H
#define FERRULE_COMPAT_PD_PREDICTOR_H

#include "pd_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NULL on failure. The config stays the caller's, and is not needed afterwards. */
PADDLE_CAPI_EXPORT PD_Predictor *PD_PredictorCreate(PD_Config *config);
/* Shares the weights. It does not wait for a run of `predictor`. */
PADDLE_CAPI_EXPORT PD_Predictor *PD_PredictorClone(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT void PD_PredictorDestroy(PD_Predictor *predictor);

/* FALSE on failure, also if a call that set an input has failed. There are then no outputs. */
PADDLE_CAPI_EXPORT PD_Bool PD_PredictorRun(PD_Predictor *predictor);

PADDLE_CAPI_EXPORT size_t PD_PredictorGetInputNum(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_OneDimArrayCstr *PD_PredictorGetInputNames(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_IOInfos *PD_PredictorGetInputInfos(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_Tensor *PD_PredictorGetInputHandle(PD_Predictor *predictor, const char *name);

PADDLE_CAPI_EXPORT size_t PD_PredictorGetOutputNum(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_OneDimArrayCstr *PD_PredictorGetOutputNames(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_IOInfos *PD_PredictorGetOutputInfos(PD_Predictor *predictor);
PADDLE_CAPI_EXPORT PD_Tensor *PD_PredictorGetOutputHandle(PD_Predictor *predictor,
                                                          const char *name);

/* A tuning hint, which is ignored: intermediate tensors share one arena. */
PADDLE_CAPI_EXPORT void PD_PredictorClearIntermediateTensor(PD_Predictor *predictor);
/* Frees the working memory of the predictor and its idle clones, and tells how many bytes. */
PADDLE_CAPI_EXPORT uint64_t PD_PredictorTryShrinkMemory(PD_Predictor *predictor);

/* Not Paddle's: the graph's bytes, as they were loaded. NULL if its file has changed since. */
PADDLE_CAPI_EXPORT PD_Cstr *PD_FerruleGetGraph(PD_Predictor *predictor);

#ifdef __cplusplus
}
#endif

#endif
