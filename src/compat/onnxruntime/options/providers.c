/* Execution providers. The CPU's is the one that is listed, since a program that finds CUDA's goes
 * on to bind GPU memory. One that asks for CUDA by name gets it. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compat/onnxruntime/options/environment.h"

static const char cpu_provider[] = "CPUExecutionProvider", vendor[] = "Ferrule";

const struct handle_kind ort_cuda_options_kind = {.name = "OrtCUDAProviderOptionsV2",
                                                  .tag = TAG_ORT_CUDA_OPTIONS};

frl_status ort_open_device(const struct settings *settings, frl_device *out)
{
    const frl_device_options options = {sizeof options, .threads = settings->numbers[THREADS]};
    const int gpu = settings->numbers[GPU];
    char name[32] = "cpu";

    if (gpu)
        snprintf(name, sizeof name, "cuda:%d", gpu - 1);
    return gpu || options.threads ? frl_device_open(name, &options, out) : FRL_OK;
}

/* Programs fall back to the CPU if this fails, and not if the session does. */
static frl_status append_gpu(struct settings *options, long ordinal)
{
    frl_device device = {0};

    FRL_CHECK(ordinal >= 0 && ordinal < INT_MAX, FRL_INVALID_ARGUMENT,
              "device_id must be a number from 0 on");
    FRL_TRY(ort_open_device(
        &(struct settings){.numbers = {[THREADS] = 1, [GPU] = (int)ordinal + 1}}, &device));
    options->numbers[GPU] = (int)ordinal + 1;
    return frl_device_release(device);
}

static long ordinal_of(const char *text)
{
    char *end = NULL;
    const long ordinal = strtol(text ? text : "0", &end, 10);

    return *end ? -1 : ordinal;
}

FRL_API OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options,
                                                                int use_arena);

OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options, int use_arena)
{
    ORT_PIN_AS(settings, session_options, own, options);
    return NULL;
}

CALL(SessionOptionsAppendExecutionProvider, OrtSessionOptions *options, const char *name,
     const char *const *keys, const char *const *values, size_t count)
{
    const char *ordinal = NULL;

    ORT_PIN_AS(settings, session_options, own, options);
    ORT_REQUIRE(name);
    ORT_CHECK(count == 0 || (keys && values), "`keys` or `values` is NULL");
    if (strcmp(name, "CPU") == 0 || strcmp(name, cpu_provider) == 0)
        return NULL;
    ORT_CHECK(strcmp(name, "CUDA") == 0 || strcmp(name, "CUDAExecutionProvider") == 0,
              "there is no execution provider \"%s\". Ferrule runs on the CPU and on CUDA", name);
    for (size_t i = 0; i < count; i++)
        ordinal = keys[i] && strcmp(keys[i], "device_id") == 0 ? values[i] : ordinal;
    return REPORT(append_gpu(own, ordinal_of(ordinal)));
}

CALL(SessionOptionsAppendExecutionProvider_CUDA, OrtSessionOptions *options,
     const OrtCUDAProviderOptions *cuda)
{
    ORT_PIN_AS(settings, session_options, own, options);
    ORT_REQUIRE(cuda);
    return REPORT(append_gpu(own, cuda->device_id));
}

CALL(SessionOptionsAppendExecutionProvider_CUDA_V2, OrtSessionOptions *options,
     const OrtCUDAProviderOptionsV2 *cuda)
{
    ORT_PIN_AS(settings, session_options, own, options);
    ORT_PIN_AS(settings, cuda_options, own_cuda, cuda);
    return REPORT(append_gpu(own, ordinal_of(ort_settings_get(own_cuda, ENTRIES, "device_id"))));
}

CALL(CreateCUDAProviderOptions, OrtCUDAProviderOptionsV2 **out)
{
    return REPORT(ort_settings_publish(&ort_cuda_options_kind, NULL, out));
}

CALL(UpdateCUDAProviderOptions, OrtCUDAProviderOptionsV2 *cuda, const char *const *keys,
     const char *const *values, size_t count)
{
    ORT_PIN_AS(settings, cuda_options, own, cuda);
    ORT_CHECK(count == 0 || (keys && values), "`keys` or `values` is NULL");
    for (size_t i = 0; i < count; i++)
        ORT_TRY(ort_settings_set(own, ENTRIES, keys[i], values[i]));
    return NULL;
}

CALL(GetAvailableProviders, char ***out, int *count)
{
    static const char *const names[] = {cpu_provider};

    ORT_REQUIRE(out);
    ORT_REQUIRE(count);
    *out = (char **)names;
    *count = COUNT_OF(names);
    return NULL;
}

CALL(ReleaseAvailableProviders, char **names, int count)
{
    return NULL;
}

/* The one OrtEpDevice, which is also its OrtHardwareDevice. */

CALL(GetEpDevices, const OrtEnv *environment, const OrtEpDevice *const **out, size_t *count)
{
    static const OrtEpDevice *const devices[] = {CONSTANT(CONSTANT_CPU)};

    ORT_PIN(environment, own, environment);
    ORT_REQUIRE(out);
    ORT_REQUIRE(count);
    *out = devices;
    *count = COUNT_OF(devices);
    return NULL;
}

CALL(GetNumHardwareDevices, const OrtEnv *environment, size_t *out)
{
    ORT_PIN(environment, own, environment);
    ORT_REQUIRE(out);
    *out = 1;
    return NULL;
}

CALL(GetHardwareDevices, const OrtEnv *environment, const OrtHardwareDevice **out, size_t count)
{
    ORT_PIN(environment, own, environment);
    ORT_CHECK(out && count > 0, "there is no room for the one device");
    *out = CONSTANT(CONSTANT_CPU);
    return NULL;
}

CALL(SessionOptionsAppendExecutionProvider_V2, OrtSessionOptions *options, OrtEnv *environment,
     const OrtEpDevice *const *devices, size_t count, const char *const *keys,
     const char *const *values, size_t key_count)
{
    ORT_PIN_AS(settings, session_options, own, options);
    ORT_CHECK(devices && count == 1 && *devices == CONSTANT(CONSTANT_CPU),
              "the devices are not those of GetEpDevices");
    return NULL;
}

#define FACT(name, result, value, ...) \
    SLOT(result, name, __VA_ARGS__)    \
    {                                  \
        return value;                  \
    }

/* clang-format off */
FACT(EpDevice_EpName, const char *, cpu_provider, const OrtEpDevice *device)
FACT(EpDevice_EpVendor, const char *, vendor, const OrtEpDevice *device)
FACT(EpDevice_EpMetadata, const OrtKeyValuePairs *, CONSTANT(CONSTANT_NO_PAIRS), const OrtEpDevice *device)
FACT(EpDevice_EpOptions, const OrtKeyValuePairs *, CONSTANT(CONSTANT_NO_PAIRS), const OrtEpDevice *device)
FACT(EpDevice_Device, const OrtHardwareDevice *, CONSTANT(CONSTANT_CPU), const OrtEpDevice *device)
FACT(EpDevice_MemoryInfo, const OrtMemoryInfo *, CONSTANT(CONSTANT_DEVICE_MEMORY), const OrtEpDevice *device, OrtDeviceMemoryType type)
FACT(HardwareDevice_Type, OrtHardwareDeviceType, OrtHardwareDeviceType_CPU, const OrtHardwareDevice *device)
FACT(HardwareDevice_Vendor, const char *, "", const OrtHardwareDevice *device)
FACT(HardwareDevice_Metadata, const OrtKeyValuePairs *, CONSTANT(CONSTANT_NO_PAIRS), const OrtHardwareDevice *device)
/* clang-format on */
