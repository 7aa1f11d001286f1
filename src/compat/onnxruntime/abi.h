/* The types and numbers that ONNX Runtime's programs were compiled with, as far as the layer reads
 * them. The tests compare them, and each function's signature, with the vendor's header. */
#ifndef FRL_COMPAT_ONNXRUNTIME_ABI_H
#define FRL_COMPAT_ONNXRUNTIME_ABI_H

#include <stddef.h>
#include <stdint.h>

#define OPAQUE(name) typedef struct Ort##name Ort##name

OPAQUE(Allocator);
OPAQUE(ArenaCfg);
OPAQUE(CUDAProviderOptionsV2);
OPAQUE(CompileApi);
OPAQUE(Env);
OPAQUE(EpDevice);
OPAQUE(HardwareDevice);
OPAQUE(InteropApi);
OPAQUE(IoBinding);
OPAQUE(KeyValuePairs);
OPAQUE(MapTypeInfo);
OPAQUE(MemoryInfo);
OPAQUE(ModelEditorApi);
OPAQUE(ModelMetadata);
OPAQUE(OptionalTypeInfo);
OPAQUE(PrepackedWeightsContainer);
OPAQUE(RunOptions);
OPAQUE(SequenceTypeInfo);
OPAQUE(Session);
OPAQUE(SessionOptions);
OPAQUE(Status);
OPAQUE(SyncStream);
OPAQUE(TensorTypeAndShapeInfo);
OPAQUE(ThreadingOptions);
OPAQUE(TypeInfo);
OPAQUE(Value);
OPAQUE(ValueInfo);
OPAQUE(Api);

/* Numbered as frl_dtype is, up to the types of fewer than 8 bits. */
typedef unsigned ONNXTensorElementDataType;
typedef unsigned ExecutionMode;

typedef enum {
    ONNX_TYPE_UNKNOWN = 0,
    ONNX_TYPE_TENSOR = 1,
    ONNX_TYPE_SEQUENCE = 2,
    ONNX_TYPE_MAP = 3,
    ONNX_TYPE_OPTIONAL = 6
} ONNXType;

typedef enum {
    ORT_OK = 0,
    ORT_FAIL = 1,
    ORT_INVALID_ARGUMENT = 2,
    ORT_NO_SUCHFILE = 3,
    ORT_INVALID_PROTOBUF = 7,
    ORT_NOT_IMPLEMENTED = 9,
    ORT_INVALID_GRAPH = 10,
    ORT_MODEL_LOAD_CANCELED = 12
} OrtErrorCode;

typedef enum {
    ORT_LOGGING_LEVEL_WARNING = 2
} OrtLoggingLevel;

typedef enum {
    OrtInvalidAllocator = -1,
    OrtDeviceAllocator = 0,
    OrtArenaAllocator = 1
} OrtAllocatorType;

typedef enum {
    OrtMemTypeCPUInput = -2,
    OrtMemTypeDefault = 0
} OrtMemType;

typedef enum {
    OrtDeviceMemoryType_DEFAULT = 0,
    OrtDeviceMemoryType_HOST_ACCESSIBLE = 5
} OrtDeviceMemoryType;

typedef enum {
    OrtMemoryInfoDeviceType_CPU = 0,
    OrtMemoryInfoDeviceType_GPU = 1
} OrtMemoryInfoDeviceType;

typedef enum {
    OrtHardwareDeviceType_CPU = 0
} OrtHardwareDeviceType;

typedef void (*OrtLoggingFunction)(void *context, OrtLoggingLevel severity, const char *category,
                                   const char *name, const char *place, const char *message);
typedef void (*RunAsyncCallbackFn)(void *context, OrtValue **outputs, size_t count,
                                   OrtStatus *status);

/* Programs call these members directly, and make allocators of their own. */
struct OrtAllocator {
    uint32_t version;
    void *(*Alloc)(OrtAllocator *allocator, size_t bytes);
    void (*Free)(OrtAllocator *allocator, void *block);
    const OrtMemoryInfo *(*Info)(const OrtAllocator *allocator);
    void *(*Reserve)(OrtAllocator *allocator, size_t bytes);
    OrtStatus *(*GetStats)(const OrtAllocator *allocator, OrtKeyValuePairs **out);
    /* Later members, which may be NULL. */
    void (*optional[8])(void);
};

typedef struct OrtApiBase {
    const OrtApi *(*GetApi)(uint32_t version);
    const char *(*GetVersionString)(void);
} OrtApiBase;

typedef struct OrtCUDAProviderOptions {
    int device_id; /* the members behind it tune */
} OrtCUDAProviderOptions;

typedef struct OrtEnvCreationOptions {
    uint32_t version;
    int32_t logging_severity_level;
    const char *log_id;
    OrtLoggingFunction custom_logging_function;
    void *custom_logging_param;
    const OrtThreadingOptions *threading_options;
} OrtEnvCreationOptions;

#endif
