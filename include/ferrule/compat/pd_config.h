/* Paddle Inference on Ferrule: configuration. */
#ifndef FERRULE_COMPAT_PD_CONFIG_H
#define FERRULE_COMPAT_PD_CONFIG_H

#include "pd_types.h"

#ifdef __cplusplus
extern "C" {
#endif

PADDLE_CAPI_EXPORT PD_Config *PD_ConfigCreate(void);
PADDLE_CAPI_EXPORT void PD_ConfigDestroy(PD_Config *config);

/* The model. Buffers are copied. */
PADDLE_CAPI_EXPORT void PD_ConfigSetModel(PD_Config *config, const char *graphPath,
                                          const char *paramsPath);
PADDLE_CAPI_EXPORT void PD_ConfigSetModelDir(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT void PD_ConfigSetProgFile(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT void PD_ConfigSetParamsFile(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT void PD_ConfigSetModelBuffer(PD_Config *config, const char *graph,
                                                size_t graphSize, const char *params,
                                                size_t paramsSize);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigModelFromMemory(PD_Config *config);

/* These are good until the config is destroyed. */
PADDLE_CAPI_EXPORT const char *PD_ConfigGetModelDir(PD_Config *config);
PADDLE_CAPI_EXPORT const char *PD_ConfigGetProgFile(PD_Config *config);
PADDLE_CAPI_EXPORT const char *PD_ConfigGetParamsFile(PD_Config *config);

/* Where and how it runs. The default is one CPU thread. The size of the pool is ignored. */
PADDLE_CAPI_EXPORT void PD_ConfigSetCpuMathLibraryNumThreads(PD_Config *config, int32_t threads);
PADDLE_CAPI_EXPORT int32_t PD_ConfigGetCpuMathLibraryNumThreads(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableUseGpu(PD_Config *config, uint64_t poolMb, int32_t deviceId,
                                              PD_PrecisionType precision);
PADDLE_CAPI_EXPORT void PD_ConfigDisableGpu(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigUseGpu(PD_Config *config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigGpuDeviceId(PD_Config *config);
PADDLE_CAPI_EXPORT int32_t PD_ConfigMemoryPoolInitSizeMb(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnBfloat16(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigSetInvalid(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigIsValid(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Cstr *PD_ConfigSummary(PD_Config *config);

/* Tuning hints, which are ignored. The getters tell what was asked for. */
PADDLE_CAPI_EXPORT void PD_ConfigSetOptimCacheDir(PD_Config *config, const char *path);
PADDLE_CAPI_EXPORT void PD_ConfigSetMkldnnCacheCapacity(PD_Config *config, int32_t capacity);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMemoryOptim(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigSwitchIrOptim(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigSwitchIrDebug(PD_Config *config, PD_Bool on);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMKLDNN(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableMkldnnInt8(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableCudnn(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigDisableGlogInfo(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableGpuMultiStream(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableONNXRuntime(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigDisableONNXRuntime(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableORTOptimization(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigDisableFCPadding(PD_Config *config);
PADDLE_CAPI_EXPORT void PD_ConfigEnableTensorRtEngine(PD_Config *config, int64_t workspace,
                                                      int32_t maxBatch, int32_t minSubgraph,
                                                      PD_PrecisionType precision, PD_Bool useStatic,
                                                      PD_Bool useCalib);
PADDLE_CAPI_EXPORT void PD_ConfigDeletePass(PD_Config *config, const char *pass);
PADDLE_CAPI_EXPORT void PD_ConfigAppendPass(PD_Config *config, const char *pass);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigIrOptim(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMkldnnEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigMemoryOptimEnabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigGlogInfoDisabled(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigTensorRtEngineEnabled(PD_Config *config);

/* Not supported: the first reports an error, and the second gives FALSE. */
PADDLE_CAPI_EXPORT void PD_ConfigEnableProfile(PD_Config *config);
PADDLE_CAPI_EXPORT PD_Bool PD_ConfigProfileEnabled(PD_Config *config);

/* Early releases lack the last argument of these two. */
#define PD_FIRST_2_(a, b, ...) a, b
#define PD_FIRST_4_(a, b, c, d, ...) a, b, c, d
#define PD_ConfigEnableMemoryOptim(...) \
    PD_ConfigEnableMemoryOptim(PD_FIRST_2_(__VA_ARGS__, TRUE, 0))
#define PD_ConfigEnableUseGpu(...) \
    PD_ConfigEnableUseGpu(PD_FIRST_4_(__VA_ARGS__, PD_PRECISION_FLOAT32, 0))

#ifdef __cplusplus
}
#endif

#endif
