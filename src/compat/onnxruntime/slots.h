/* The order of ONNX Runtime's tables, and what stands in each slot. A release only appends to them.
 *
 *   OWN      ort_NAME, which another file defines
 *   HINT     tunes ONNX Runtime's own workings: it checks the handle that comes first, and succeeds
 *   RELEASE  releases a handle
 *   LACK     gives a status that names it
 *   MUTE     has no status to give, so it does nothing, and returns NULL or 0
 */
#ifndef FRL_COMPAT_ONNXRUNTIME_SLOTS_H
#define FRL_COMPAT_ONNXRUNTIME_SLOTS_H

/* clang-format off */
#define API_SLOTS(OWN, HINT, RELEASE, LACK, MUTE) \
    OWN(CreateStatus) OWN(GetErrorCode) OWN(GetErrorMessage) OWN(CreateEnv) \
    OWN(CreateEnvWithCustomLogger) HINT(EnableTelemetryEvents, environment) \
    HINT(DisableTelemetryEvents, environment) OWN(CreateSession) OWN(CreateSessionFromArray) \
    OWN(Run) OWN(CreateSessionOptions) OWN(SetOptimizedModelFilePath) OWN(CloneSessionOptions) \
    OWN(SetSessionExecutionMode) OWN(EnableProfiling) OWN(DisableProfiling) OWN(EnableMemPattern) \
    OWN(DisableMemPattern) HINT(EnableCpuMemArena, session_options) \
    HINT(DisableCpuMemArena, session_options) HINT(SetSessionLogId, session_options) \
    HINT(SetSessionLogVerbosityLevel, session_options) OWN(SetSessionLogSeverityLevel) \
    HINT(SetSessionGraphOptimizationLevel, session_options) OWN(SetIntraOpNumThreads) \
    HINT(SetInterOpNumThreads, session_options) LACK(CreateCustomOpDomain) \
    LACK(CustomOpDomain_Add) LACK(AddCustomOpDomain) LACK(RegisterCustomOpsLibrary) \
    OWN(SessionGetInputCount) OWN(SessionGetOutputCount) \
    OWN(SessionGetOverridableInitializerCount) OWN(SessionGetInputTypeInfo) \
    OWN(SessionGetOutputTypeInfo) OWN(SessionGetOverridableInitializerTypeInfo) \
    OWN(SessionGetInputName) OWN(SessionGetOutputName) OWN(SessionGetOverridableInitializerName) \
    OWN(CreateRunOptions) OWN(RunOptionsSetRunLogVerbosityLevel) \
    OWN(RunOptionsSetRunLogSeverityLevel) OWN(RunOptionsSetRunTag) \
    OWN(RunOptionsGetRunLogVerbosityLevel) OWN(RunOptionsGetRunLogSeverityLevel) \
    OWN(RunOptionsGetRunTag) OWN(RunOptionsSetTerminate) OWN(RunOptionsUnsetTerminate) \
    OWN(CreateTensorAsOrtValue) OWN(CreateTensorWithDataAsOrtValue) OWN(IsTensor) \
    OWN(GetTensorMutableData) OWN(FillStringTensor) OWN(GetStringTensorDataLength) \
    OWN(GetStringTensorContent) OWN(CastTypeInfoToTensorInfo) OWN(GetOnnxTypeFromTypeInfo) \
    OWN(CreateTensorTypeAndShapeInfo) OWN(SetTensorElementType) OWN(SetDimensions) \
    OWN(GetTensorElementType) OWN(GetDimensionsCount) OWN(GetDimensions) \
    OWN(GetSymbolicDimensions) OWN(GetTensorShapeElementCount) OWN(GetTensorTypeAndShape) \
    OWN(GetTypeInfo) OWN(GetValueType) OWN(CreateMemoryInfo) OWN(CreateCpuMemoryInfo) \
    OWN(CompareMemoryInfo) OWN(MemoryInfoGetName) OWN(MemoryInfoGetId) OWN(MemoryInfoGetMemType) \
    OWN(MemoryInfoGetType) OWN(AllocatorAlloc) OWN(AllocatorFree) OWN(AllocatorGetInfo) \
    OWN(GetAllocatorWithDefaultOptions) HINT(AddFreeDimensionOverride, session_options) \
    OWN(GetValue) OWN(GetValueCount) OWN(CreateValue) LACK(CreateOpaqueValue) LACK(GetOpaqueValue) \
    LACK(KernelInfoGetAttribute_float) LACK(KernelInfoGetAttribute_int64) \
    LACK(KernelInfoGetAttribute_string) LACK(KernelContext_GetInputCount) \
    LACK(KernelContext_GetOutputCount) LACK(KernelContext_GetInput) LACK(KernelContext_GetOutput) \
    RELEASE(ReleaseEnv, environment) RELEASE(ReleaseStatus, status) \
    RELEASE(ReleaseMemoryInfo, memory_info) RELEASE(ReleaseSession, session) \
    RELEASE(ReleaseValue, value) RELEASE(ReleaseRunOptions, run_options) \
    RELEASE(ReleaseTypeInfo, type) RELEASE(ReleaseTensorTypeAndShapeInfo, type) \
    RELEASE(ReleaseSessionOptions, session_options) MUTE(ReleaseCustomOpDomain) \
    OWN(GetDenotationFromTypeInfo) OWN(CastTypeInfoToMapTypeInfo) \
    OWN(CastTypeInfoToSequenceTypeInfo) OWN(GetMapKeyType) OWN(GetMapValueType) \
    OWN(GetSequenceElementType) RELEASE(ReleaseMapTypeInfo, type) \
    RELEASE(ReleaseSequenceTypeInfo, type) OWN(SessionEndProfiling) OWN(SessionGetModelMetadata) \
    OWN(ModelMetadataGetProducerName) OWN(ModelMetadataGetGraphName) OWN(ModelMetadataGetDomain) \
    OWN(ModelMetadataGetDescription) OWN(ModelMetadataLookupCustomMetadataMap) \
    OWN(ModelMetadataGetVersion) RELEASE(ReleaseModelMetadata, metadata) \
    OWN(CreateEnvWithGlobalThreadPools) OWN(DisablePerSessionThreads) OWN(CreateThreadingOptions) \
    RELEASE(ReleaseThreadingOptions, threading_options) OWN(ModelMetadataGetCustomMetadataMapKeys) \
    OWN(AddFreeDimensionOverrideByName) OWN(GetAvailableProviders) OWN(ReleaseAvailableProviders) \
    OWN(GetStringTensorElementLength) OWN(GetStringTensorElement) OWN(FillStringTensorElement) \
    OWN(AddSessionConfigEntry) OWN(CreateAllocator) MUTE(ReleaseAllocator) OWN(RunWithBinding) \
    OWN(CreateIoBinding) RELEASE(ReleaseIoBinding, binding) OWN(BindInput) OWN(BindOutput) \
    OWN(BindOutputToDevice) OWN(GetBoundOutputNames) OWN(GetBoundOutputValues) \
    OWN(ClearBoundInputs) OWN(ClearBoundOutputs) OWN(TensorAt) \
    HINT(CreateAndRegisterAllocator, environment) HINT(SetLanguageProjection, environment) \
    OWN(SessionGetProfilingStartTimeNs) OWN(SetGlobalIntraOpNumThreads) \
    HINT(SetGlobalInterOpNumThreads, threading_options) \
    HINT(SetGlobalSpinControl, threading_options) OWN(AddInitializer) \
    OWN(CreateEnvWithCustomLoggerAndGlobalThreadPools) \
    OWN(SessionOptionsAppendExecutionProvider_CUDA) \
    LACK(SessionOptionsAppendExecutionProvider_ROCM) \
    LACK(SessionOptionsAppendExecutionProvider_OpenVINO) \
    HINT(SetGlobalDenormalAsZero, threading_options) OWN(CreateArenaCfg) \
    RELEASE(ReleaseArenaCfg, token) OWN(ModelMetadataGetGraphDescription) \
    LACK(SessionOptionsAppendExecutionProvider_TensorRT) LACK(SetCurrentGpuDeviceId) \
    LACK(GetCurrentGpuDeviceId) LACK(KernelInfoGetAttributeArray_float) \
    LACK(KernelInfoGetAttributeArray_int64) OWN(CreateArenaCfgV2) OWN(AddRunConfigEntry) \
    OWN(CreatePrepackedWeightsContainer) RELEASE(ReleasePrepackedWeightsContainer, token) \
    OWN(CreateSessionWithPrepackedWeightsContainer) \
    OWN(CreateSessionFromArrayWithPrepackedWeightsContainer) \
    LACK(SessionOptionsAppendExecutionProvider_TensorRT_V2) LACK(CreateTensorRTProviderOptions) \
    LACK(UpdateTensorRTProviderOptions) LACK(GetTensorRTProviderOptionsAsString) \
    MUTE(ReleaseTensorRTProviderOptions) LACK(EnableOrtCustomOps) \
    HINT(RegisterAllocator, environment) HINT(UnregisterAllocator, environment) \
    OWN(IsSparseTensor) LACK(CreateSparseTensorAsOrtValue) LACK(FillSparseTensorCoo) \
    LACK(FillSparseTensorCsr) LACK(FillSparseTensorBlockSparse) \
    LACK(CreateSparseTensorWithValuesAsOrtValue) LACK(UseCooIndices) LACK(UseCsrIndices) \
    LACK(UseBlockSparseIndices) LACK(GetSparseTensorFormat) \
    LACK(GetSparseTensorValuesTypeAndShape) LACK(GetSparseTensorValues) \
    LACK(GetSparseTensorIndicesTypeShape) LACK(GetSparseTensorIndices) OWN(HasValue) \
    LACK(KernelContext_GetGPUComputeStream) OWN(GetTensorMemoryInfo) LACK(GetExecutionProviderApi) \
    HINT(SessionOptionsSetCustomCreateThreadFn, session_options) \
    HINT(SessionOptionsSetCustomThreadCreationOptions, session_options) \
    HINT(SessionOptionsSetCustomJoinThreadFn, session_options) \
    HINT(SetGlobalCustomCreateThreadFn, threading_options) \
    HINT(SetGlobalCustomThreadCreationOptions, threading_options) \
    HINT(SetGlobalCustomJoinThreadFn, threading_options) HINT(SynchronizeBoundInputs, binding) \
    HINT(SynchronizeBoundOutputs, binding) OWN(SessionOptionsAppendExecutionProvider_CUDA_V2) \
    OWN(CreateCUDAProviderOptions) OWN(UpdateCUDAProviderOptions) \
    LACK(GetCUDAProviderOptionsAsString) RELEASE(ReleaseCUDAProviderOptions, cuda_options) \
    LACK(SessionOptionsAppendExecutionProvider_MIGraphX) OWN(AddExternalInitializers) \
    LACK(CreateOpAttr) MUTE(ReleaseOpAttr) LACK(CreateOp) LACK(InvokeOp) MUTE(ReleaseOp) \
    OWN(SessionOptionsAppendExecutionProvider) LACK(CopyKernelInfo) MUTE(ReleaseKernelInfo) \
    MUTE(GetTrainingApi) LACK(SessionOptionsAppendExecutionProvider_CANN) \
    LACK(CreateCANNProviderOptions) LACK(UpdateCANNProviderOptions) \
    LACK(GetCANNProviderOptionsAsString) MUTE(ReleaseCANNProviderOptions) \
    OWN(MemoryInfoGetDeviceType) OWN(UpdateEnvWithCustomLogLevel) \
    HINT(SetGlobalIntraOpThreadAffinity, threading_options) LACK(RegisterCustomOpsLibrary_V2) \
    LACK(RegisterCustomOpsUsingFunction) LACK(KernelInfo_GetInputCount) \
    LACK(KernelInfo_GetOutputCount) LACK(KernelInfo_GetInputName) LACK(KernelInfo_GetOutputName) \
    LACK(KernelInfo_GetInputTypeInfo) LACK(KernelInfo_GetOutputTypeInfo) \
    LACK(KernelInfoGetAttribute_tensor) OWN(HasSessionConfigEntry) OWN(GetSessionConfigEntry) \
    LACK(SessionOptionsAppendExecutionProvider_Dnnl) LACK(CreateDnnlProviderOptions) \
    LACK(UpdateDnnlProviderOptions) LACK(GetDnnlProviderOptionsAsString) \
    MUTE(ReleaseDnnlProviderOptions) LACK(KernelInfo_GetNodeName) LACK(KernelInfo_GetLogger) \
    LACK(KernelContext_GetLogger) LACK(Logger_LogMessage) LACK(Logger_GetLoggingSeverityLevel) \
    LACK(KernelInfoGetConstantInput_tensor) OWN(CastTypeInfoToOptionalTypeInfo) \
    OWN(GetOptionalContainedTypeInfo) OWN(GetResizedStringTensorElementBuffer) \
    LACK(KernelContext_GetAllocator) OWN(GetBuildInfoString) LACK(CreateROCMProviderOptions) \
    LACK(UpdateROCMProviderOptions) LACK(GetROCMProviderOptionsAsString) \
    MUTE(ReleaseROCMProviderOptions) HINT(CreateAndRegisterAllocatorV2, environment) OWN(RunAsync) \
    LACK(UpdateTensorRTProviderOptionsWithValue) LACK(GetTensorRTProviderOptionsByName) \
    LACK(UpdateCUDAProviderOptionsWithValue) LACK(GetCUDAProviderOptionsByName) \
    LACK(KernelContext_GetResource) HINT(SetUserLoggingFunction, session_options) \
    LACK(ShapeInferContext_GetInputCount) LACK(ShapeInferContext_GetInputTypeShape) \
    LACK(ShapeInferContext_GetAttribute) LACK(ShapeInferContext_SetOutputTypeShape) \
    LACK(SetSymbolicDimensions) LACK(ReadOpAttr) HINT(SetDeterministicCompute, session_options) \
    LACK(KernelContext_ParallelFor) LACK(SessionOptionsAppendExecutionProvider_OpenVINO_V2) \
    LACK(SessionOptionsAppendExecutionProvider_VitisAI) LACK(KernelContext_GetScratchBuffer) \
    LACK(KernelInfoGetAllocator) LACK(AddExternalInitializersFromFilesInMemory) \
    LACK(CreateLoraAdapter) LACK(CreateLoraAdapterFromArray) MUTE(ReleaseLoraAdapter) \
    LACK(RunOptionsAddActiveLoraAdapter) HINT(SetEpDynamicOptions, session) \
    RELEASE(ReleaseValueInfo, value_info) MUTE(ReleaseNode) MUTE(ReleaseGraph) MUTE(ReleaseModel) \
    OWN(GetValueInfoName) OWN(GetValueInfoTypeInfo) OWN(GetModelEditorApi) \
    OWN(CreateTensorWithDataAndDeleterAsOrtValue) OWN(SessionOptionsSetLoadCancellationFlag) \
    OWN(GetCompileApi) OWN(CreateKeyValuePairs) OWN(AddKeyValuePair) OWN(GetKeyValue) \
    OWN(GetKeyValuePairs) OWN(RemoveKeyValuePair) RELEASE(ReleaseKeyValuePairs, pairs) \
    LACK(RegisterExecutionProviderLibrary) LACK(UnregisterExecutionProviderLibrary) \
    OWN(GetEpDevices) OWN(SessionOptionsAppendExecutionProvider_V2) \
    HINT(SessionOptionsSetEpSelectionPolicy, session_options) \
    HINT(SessionOptionsSetEpSelectionPolicyDelegate, session_options) OWN(HardwareDevice_Type) \
    MUTE(HardwareDevice_VendorId) OWN(HardwareDevice_Vendor) MUTE(HardwareDevice_DeviceId) \
    OWN(HardwareDevice_Metadata) OWN(EpDevice_EpName) OWN(EpDevice_EpVendor) \
    OWN(EpDevice_EpMetadata) OWN(EpDevice_EpOptions) OWN(EpDevice_Device) MUTE(GetEpApi) \
    OWN(GetTensorSizeInBytes) OWN(AllocatorGetStats) OWN(CreateMemoryInfo_V2) \
    OWN(MemoryInfoGetDeviceMemType) OWN(MemoryInfoGetVendorId) LACK(ValueInfo_GetValueProducer) \
    LACK(ValueInfo_GetValueNumConsumers) LACK(ValueInfo_GetValueConsumers) \
    LACK(ValueInfo_GetInitializerValue) LACK(ValueInfo_GetExternalInitializerInfo) \
    LACK(ValueInfo_IsRequiredGraphInput) LACK(ValueInfo_IsOptionalGraphInput) \
    LACK(ValueInfo_IsGraphOutput) LACK(ValueInfo_IsConstantInitializer) \
    LACK(ValueInfo_IsFromOuterScope) LACK(Graph_GetName) LACK(Graph_GetModelPath) \
    LACK(Graph_GetOnnxIRVersion) LACK(Graph_GetNumOperatorSets) LACK(Graph_GetOperatorSets) \
    LACK(Graph_GetNumInputs) LACK(Graph_GetInputs) LACK(Graph_GetNumOutputs) \
    LACK(Graph_GetOutputs) LACK(Graph_GetNumInitializers) LACK(Graph_GetInitializers) \
    LACK(Graph_GetNumNodes) LACK(Graph_GetNodes) LACK(Graph_GetParentNode) \
    LACK(Graph_GetGraphView) LACK(Node_GetId) LACK(Node_GetName) LACK(Node_GetOperatorType) \
    LACK(Node_GetDomain) LACK(Node_GetSinceVersion) LACK(Node_GetNumInputs) LACK(Node_GetInputs) \
    LACK(Node_GetNumOutputs) LACK(Node_GetOutputs) LACK(Node_GetNumImplicitInputs) \
    LACK(Node_GetImplicitInputs) LACK(Node_GetNumAttributes) LACK(Node_GetAttributes) \
    LACK(Node_GetAttributeByName) LACK(OpAttr_GetTensorAttributeAsOrtValue) LACK(OpAttr_GetType) \
    LACK(OpAttr_GetName) LACK(Node_GetNumSubgraphs) LACK(Node_GetSubgraphs) LACK(Node_GetGraph) \
    LACK(Node_GetEpName) MUTE(ReleaseExternalInitializerInfo) \
    MUTE(ExternalInitializerInfo_GetFilePath) MUTE(ExternalInitializerInfo_GetFileOffset) \
    MUTE(ExternalInitializerInfo_GetByteSize) OWN(GetRunConfigEntry) OWN(EpDevice_MemoryInfo) \
    LACK(CreateSharedAllocator) OWN(GetSharedAllocator) HINT(ReleaseSharedAllocator, environment) \
    OWN(GetTensorData) OWN(GetSessionOptionsConfigEntries) OWN(SessionGetMemoryInfoForInputs) \
    OWN(SessionGetMemoryInfoForOutputs) OWN(SessionGetEpDeviceForInputs) \
    LACK(CreateSyncStreamForEpDevice) MUTE(SyncStream_GetHandle) MUTE(ReleaseSyncStream) \
    OWN(CopyTensors) LACK(Graph_GetModelMetadata) LACK(GetModelCompatibilityForEpDevices) \
    LACK(CreateExternalInitializerInfo) OWN(TensorTypeAndShape_HasShape) \
    LACK(KernelInfo_GetConfigEntries) LACK(KernelInfo_GetOperatorDomain) \
    LACK(KernelInfo_GetOperatorType) LACK(KernelInfo_GetOperatorSinceVersion) OWN(GetInteropApi) \
    OWN(SessionGetEpDeviceForOutputs) OWN(GetNumHardwareDevices) OWN(GetHardwareDevices) \
    LACK(GetHardwareDeviceEpIncompatibilityDetails) \
    LACK(DeviceEpIncompatibilityDetails_GetReasonsBitmask) \
    LACK(DeviceEpIncompatibilityDetails_GetNotes) \
    LACK(DeviceEpIncompatibilityDetails_GetErrorCode) MUTE(ReleaseDeviceEpIncompatibilityDetails) \
    LACK(GetCompatibilityInfoFromModel) LACK(GetCompatibilityInfoFromModelBytes) \
    OWN(CreateEnvWithOptions) LACK(Session_GetEpGraphAssignmentInfo) \
    LACK(EpAssignedSubgraph_GetEpName) LACK(EpAssignedSubgraph_GetNodes) \
    LACK(EpAssignedNode_GetName) LACK(EpAssignedNode_GetDomain) \
    LACK(EpAssignedNode_GetOperatorType) MUTE(RunOptionsSetSyncStream) \
    OWN(GetTensorElementTypeAndShapeDataReference) LACK(RunOptionsEnableProfiling) \
    HINT(RunOptionsDisableProfiling, run_options) LACK(KernelInfoGetAttributeArray_string) \
    HINT(SetPerSessionThreadPoolCallbacks, environment) OWN(GetMemPatternEnabled) \
    OWN(GetSessionExecutionMode) HINT(SessionReleaseCapturedGraph, session) \
    MUTE(GetExperimentalFunction) LACK(KernelContext_GetSyncStream)

#define EDITOR_SLOTS(OWN, HINT, RELEASE, LACK, MUTE) \
    LACK(CreateTensorTypeInfo) LACK(CreateSparseTensorTypeInfo) LACK(CreateMapTypeInfo) \
    LACK(CreateSequenceTypeInfo) LACK(CreateOptionalTypeInfo) OWN(CreateValueInfo) \
    LACK(CreateNode) LACK(CreateGraph) LACK(SetGraphInputs) LACK(SetGraphOutputs) \
    LACK(AddInitializerToGraph) LACK(AddNodeToGraph) LACK(CreateModel) LACK(AddGraphToModel) \
    LACK(CreateSessionFromModel) LACK(CreateModelEditorSession) \
    LACK(CreateModelEditorSessionFromArray) LACK(SessionGetOpsetForDomain) \
    LACK(ApplyModelToModelEditorSession) LACK(FinalizeModelEditorSession)

#define COMPILE_SLOTS(OWN, HINT, RELEASE, LACK, MUTE) \
    MUTE(ReleaseModelCompilationOptions) LACK(CreateModelCompilationOptionsFromSessionOptions) \
    LACK(ModelCompilationOptions_SetInputModelPath) \
    LACK(ModelCompilationOptions_SetInputModelFromBuffer) \
    LACK(ModelCompilationOptions_SetOutputModelPath) \
    LACK(ModelCompilationOptions_SetOutputModelExternalInitializersFile) \
    LACK(ModelCompilationOptions_SetOutputModelBuffer) \
    LACK(ModelCompilationOptions_SetEpContextEmbedMode) LACK(CompileModel) \
    LACK(ModelCompilationOptions_SetFlags) \
    LACK(ModelCompilationOptions_SetEpContextBinaryInformation) \
    LACK(ModelCompilationOptions_SetGraphOptimizationLevel) \
    LACK(ModelCompilationOptions_SetOutputModelWriteFunc) \
    LACK(ModelCompilationOptions_SetOutputModelGetInitializerLocationFunc) \
    LACK(ModelCompilationOptions_SetInputModel)

#define INTEROP_SLOTS(OWN, HINT, RELEASE, LACK, MUTE) \
    LACK(CreateExternalResourceImporterForDevice) MUTE(ReleaseExternalResourceImporter) \
    LACK(CanImportMemory) LACK(ImportMemory) MUTE(ReleaseExternalMemoryHandle) \
    LACK(CreateTensorFromMemory) LACK(CanImportSemaphore) LACK(ImportSemaphore) \
    MUTE(ReleaseExternalSemaphoreHandle) LACK(WaitSemaphore) LACK(SignalSemaphore) \
    LACK(InitGraphicsInteropForEpDevice) LACK(DeinitGraphicsInteropForEpDevice)
/* clang-format on */

#endif
