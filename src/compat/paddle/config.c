/* Configurations, and loading what they name. */
#include <string.h>

#include "compat/paddle/arrays.h"
#include "compat/paddle/loaded.h"

#undef PD_ConfigEnableMemoryOptim
#undef PD_ConfigEnableUseGpu

enum path {
    PATH_FOLDER,
    PATH_GRAPH,
    PATH_PARAMS,
    PATH_COUNT
};

enum setting {
    THREADS,
    USES_GPU,
    GPU_ID,
    POOL_MB,
    GPU_PRECISION,
    BFLOAT16,
    IS_VALID,
    /* Only for their getters. */
    IR_OPTIM,
    MKLDNN,
    MEMORY_OPTIM,
    GLOG_INFO_OFF,
    TENSOR_RT,
    IGNORED,
    SETTING_COUNT
};

struct kept_path {
    struct kept_path *next;
    char text[];
};

struct config {
    struct object object;
    _Atomic int32_t settings[SETTING_COUNT];
    /* For what follows. That changes under the config's lock too, which a fork waits for. */
    struct mutex mutex;
    struct kept_path *kept; /* every path that it has had, since callers borrow them */
    const char *paths[PATH_COUNT];
    char *buffer; /* the graph, and then the weights */
    size_t graph_size, params_size;
};

static const struct handle_kind config_kind = {.name = "config", .tag = TAG_PADDLE_CONFIG};

static void config_destroy(struct object *object)
{
    struct config *config = (struct config *)object;

    for (struct kept_path *path = config->kept, *next = NULL; path; path = next) {
        next = path->next;
        memory_free(path);
    }
    memory_free(config->buffer);
    memory_free(object);
}

static frl_status create(uint64_t *out)
{
    FRL_AUTO(config) *config = NULL;

    FRL_TRY(MEMORY_NEW(config, 1));
    object_init(&config->object, config_destroy);
    config->settings[THREADS] = config->settings[IS_VALID] = config->settings[IR_OPTIM] = 1;
    return handle_create(&config_kind, config, out);
}

PD_Config *PD_ConfigCreate(void)
{
    uint64_t id = 0;

    REPORT(create(&id));
    return pointer_of(id);
}

void PD_ConfigDestroy(PD_Config *config)
{
    REPORT(handle_release(&config_kind, id_of(config)));
}

/* A config that missed a setting must not make a predictor. */
static frl_status spoil_unless(struct config *config, frl_status status)
{
    if (status != FRL_OK)
        config->settings[IS_VALID] = 0;
    return status;
}

static frl_status set_path(PD_Config *config, enum path which, const char *path)
{
    FRL_PINNED(config) *own = NULL;

    FRL_TRY(handle_pin(&config_kind, id_of(config), &own));
    MUTEX_SCOPE(&own->mutex);
    if (!path || !*path) {
        own->paths[which] = NULL;
        return FRL_OK;
    }
    FRL_BUFFER(char) *old = NULL;
    struct kept_path *kept = memory_zeroed(1, sizeof *kept + strlen(path) + 1);

    if (!kept)
        return spoil_unless(own, FRL_OUT_OF_MEMORY);
    memcpy(kept->text, path, strlen(path) + 1);
    LOCK_SCOPE(own);

    kept->next = own->kept;
    own->kept = kept;
    own->paths[which] = kept->text;
    old = FRL_MOVE(own->buffer);
    return FRL_OK;
}

static const char *get_path(const char *call, PD_Config *config, enum path which)
{
    FRL_PINNED(config) *own = NULL;

    if (!pd_report(call, handle_pin(&config_kind, id_of(config), &own)))
        return "";
    MUTEX_SCOPE(&own->mutex);
    return own->paths[which] ? own->paths[which] : "";
}

#define PATH_CALLS(Name, which)                                  \
    void PD_ConfigSet##Name(PD_Config *config, const char *path) \
    {                                                            \
        REPORT(set_path(config, which, path));                   \
    }                                                            \
    const char *PD_ConfigGet##Name(PD_Config *config)            \
    {                                                            \
        return get_path(__func__, config, which);                \
    }

PATH_CALLS(ModelDir, PATH_FOLDER)
PATH_CALLS(ProgFile, PATH_GRAPH)
PATH_CALLS(ParamsFile, PATH_PARAMS)

void PD_ConfigSetModel(PD_Config *config, const char *graphPath, const char *paramsPath)
{
    if (REPORT(set_path(config, PATH_GRAPH, graphPath)))
        REPORT(set_path(config, PATH_PARAMS, paramsPath));
}

static frl_status keep_buffers(struct config *config, const char *graph, size_t graph_size,
                               const char *params, size_t params_size)
{
    FRL_BUFFER(char) *buffer = NULL;
    FRL_BUFFER(char) *old = NULL;

    FRL_CHECK(graph && (params || !params_size), FRL_INVALID_ARGUMENT, "a buffer is NULL");
    FRL_CHECK((graph_size | params_size) < SIZE_MAX / 2, FRL_INVALID_ARGUMENT,
              "no buffer is that large");
    FRL_TRY(MEMORY_NEW(buffer, graph_size + params_size));
    memcpy(buffer, graph, graph_size);
    if (params_size > 0)
        memcpy(buffer + graph_size, params, params_size);
    MUTEX_SCOPE(&config->mutex);
    LOCK_SCOPE(config);

    old = config->buffer;
    config->buffer = FRL_MOVE(buffer);
    config->graph_size = graph_size;
    config->params_size = params_size;
    return FRL_OK;
}

void PD_ConfigSetModelBuffer(PD_Config *config, const char *graph, size_t graphSize,
                             const char *params, size_t paramsSize)
{
    FRL_PINNED(config) *own = NULL;

    if (REPORT(handle_pin(&config_kind, id_of(config), &own)))
        REPORT(spoil_unless(own, keep_buffers(own, graph, graphSize, params, paramsSize)));
}

PD_Bool PD_ConfigModelFromMemory(PD_Config *config)
{
    FRL_PINNED(config) *own = NULL;

    if (!REPORT(handle_pin(&config_kind, id_of(config), &own)))
        return FALSE;
    MUTEX_SCOPE(&own->mutex);
    return (PD_Bool)(own->buffer != NULL);
}

static bool set(const char *call, PD_Config *config, enum setting which, int32_t value)
{
    FRL_PINNED(config) *own = NULL;

    if (pd_report(call, handle_pin(&config_kind, id_of(config), &own)))
        own->settings[which] = value;
    return own;
}

static int32_t get(const char *call, PD_Config *config, enum setting which)
{
    FRL_PINNED(config) *own = NULL;

    return pd_report(call, handle_pin(&config_kind, id_of(config), &own)) ? own->settings[which]
                                                                          : 0;
}

#define SETTER(Name, which, value, ...)                                \
    void PD_Config##Name(PD_Config *config __VA_OPT__(, ) __VA_ARGS__) \
    {                                                                  \
        set(__func__, config, which, value);                           \
    }
#define GETTER(type, Name, which)                  \
    type PD_Config##Name(PD_Config *config)        \
    {                                              \
        return (type)get(__func__, config, which); \
    }

SETTER(SetCpuMathLibraryNumThreads, THREADS, threads, int32_t threads)
SETTER(DisableGpu, USES_GPU, 0)
SETTER(EnableMkldnnBfloat16, BFLOAT16, 1)
SETTER(SetInvalid, IS_VALID, 0)
SETTER(SwitchIrOptim, IR_OPTIM, on != 0, PD_Bool on)
SETTER(EnableMKLDNN, MKLDNN, 1)
SETTER(EnableMemoryOptim, MEMORY_OPTIM, on != 0, PD_Bool on)
SETTER(DisableGlogInfo, GLOG_INFO_OFF, 1)
SETTER(EnableTensorRtEngine, TENSOR_RT, 1, int64_t workspace, int32_t maxBatch, int32_t minSubgraph,
       PD_PrecisionType precision, PD_Bool useStatic, PD_Bool useCalib)
SETTER(SetOptimCacheDir, IGNORED, 0, const char *path)
SETTER(SetMkldnnCacheCapacity, IGNORED, 0, int32_t capacity)
SETTER(SwitchIrDebug, IGNORED, 0, PD_Bool on)
SETTER(DeletePass, IGNORED, 0, const char *pass)
SETTER(AppendPass, IGNORED, 0, const char *pass)
SETTER(EnableMkldnnInt8, IGNORED, 0)
SETTER(EnableCudnn, IGNORED, 0)
SETTER(EnableGpuMultiStream, IGNORED, 0)
SETTER(EnableONNXRuntime, IGNORED, 0)
SETTER(DisableONNXRuntime, IGNORED, 0)
SETTER(EnableORTOptimization, IGNORED, 0)
SETTER(DisableFCPadding, IGNORED, 0)

GETTER(int32_t, GetCpuMathLibraryNumThreads, THREADS)
GETTER(int32_t, GpuDeviceId, GPU_ID)
GETTER(int32_t, MemoryPoolInitSizeMb, POOL_MB)
GETTER(PD_Bool, UseGpu, USES_GPU)
GETTER(PD_Bool, IsValid, IS_VALID)
GETTER(PD_Bool, IrOptim, IR_OPTIM)
GETTER(PD_Bool, MkldnnEnabled, MKLDNN)
GETTER(PD_Bool, MemoryOptimEnabled, MEMORY_OPTIM)
GETTER(PD_Bool, GlogInfoDisabled, GLOG_INFO_OFF)
GETTER(PD_Bool, TensorRtEngineEnabled, TENSOR_RT)
GETTER(PD_Bool, ProfileEnabled, IGNORED)

void PD_ConfigEnableProfile(PD_Config *config)
{
    REPORT(FRL_FAIL(FRL_UNSUPPORTED, "it is not supported. Use `ferrule bench --profile`"));
}

void PD_ConfigEnableUseGpu(PD_Config *config, uint64_t poolMb, int32_t deviceId,
                           PD_PrecisionType precision)
{
    if (!set(__func__, config, USES_GPU, 1))
        return;
    set(__func__, config, POOL_MB, poolMb > INT32_MAX ? INT32_MAX : (int32_t)poolMb);
    set(__func__, config, GPU_ID, deviceId);
    set(__func__, config, GPU_PRECISION, precision);
}

struct choice {
    char device[32];
    int64_t threads;
    frl_precision precision;
};

static struct choice choose(const struct config *config)
{
    struct choice choice = {"cpu", max64(config->settings[THREADS], 1),
                            config->settings[BFLOAT16] ? FRL_PRECISION_BF16 : FRL_PRECISION_FP32};

    if (config->settings[USES_GPU]) {
        snprintf(choice.device, sizeof choice.device, "cuda:%" PRId32, config->settings[GPU_ID]);
        choice.precision = config->settings[GPU_PRECISION] == PD_PRECISION_HALF
                               ? FRL_PRECISION_FP16
                               : FRL_PRECISION_FP32;
    }
    return choice;
}

static frl_model_parts parts_of(const struct config *config)
{
    const char *const *paths = config->paths;

    if (config->buffer)
        return (frl_model_parts){
            sizeof(frl_model_parts), .graph = config->buffer, .graph_size = config->graph_size,
            .weights = config->params_size ? config->buffer + config->graph_size : NULL,
            .weights_size = config->params_size};
    return (frl_model_parts){sizeof(frl_model_parts),
                             .graph_path =
                                 paths[PATH_GRAPH] ? paths[PATH_GRAPH] : paths[PATH_FOLDER],
                             .weights_path = paths[PATH_PARAMS]};
}

static frl_status summarize(PD_Config *config, PD_Cstr **out)
{
    static const char *const precisions[] = {"fp32", "tf32", "fp16", "bf16"};
    FRL_PINNED(config) *own = NULL;
    char text[ERROR_CAPACITY] = "";

    FRL_TRY(handle_pin(&config_kind, id_of(config), &own));
    MUTEX_SCOPE(&own->mutex);
    const struct choice choice = choose(own);
    const char *path = parts_of(own).graph_path;

    text_append(text, sizeof text,
                "runtime: Ferrule %s\ndevice: %s\nthreads: %" PRId64 "\nprecision: %s\nmodel: %s\n",
                frl_version(), choice.device, choice.threads, precisions[choice.precision],
                own->buffer ? "in memory"
                : path      ? path
                            : "none");
    return pd_cstr_create(text, strlen(text), out);
}

PD_Cstr *PD_ConfigSummary(PD_Config *config)
{
    PD_Cstr *summary = NULL;

    REPORT(summarize(config, &summary));
    return summary;
}

static void loaded_destroy(struct object *object)
{
    struct loaded *loaded = (struct loaded *)object;

    frl_model_release(loaded->model);
    frl_device_release(loaded->device);
    memory_free(loaded->inputs.offsets_ports);
    memory_free(loaded->outputs.offsets_ports);
    PD_CstrDestroy(loaded->graph);
    memory_free(loaded);
}

frl_status pd_load(PD_Config *config, struct loaded **out)
{
    FRL_PINNED(config) *own = NULL;
    FRL_AUTO(loaded) *loaded = NULL;

    FRL_TRY(handle_pin(&config_kind, id_of(config), &own));
    MUTEX_SCOPE(&own->mutex);
    const frl_model_parts parts = parts_of(own);
    const struct choice choice = choose(own);

    FRL_CHECK(own->settings[IS_VALID], FRL_INVALID_ARGUMENT,
              "the config is marked invalid, or a call on it has failed");
    FRL_CHECK(parts.graph || parts.graph_path, FRL_INVALID_ARGUMENT, "the config names no model");
    FRL_CHECK(!own->settings[USES_GPU] || own->settings[GPU_PRECISION] != PD_PRECISION_INT8,
              FRL_UNSUPPORTED, "int8 on a GPU is not supported. Use PD_PRECISION_HALF");
    FRL_TRY(MEMORY_NEW(loaded, 1));
    object_init(&loaded->object, loaded_destroy);
    FRL_TRY(frl_device_open(choice.device,
                            &(frl_device_options){sizeof(frl_device_options), choice.threads},
                            &loaded->device));
    FRL_TRY(frl_model_load_parts(
        loaded->device, &parts,
        &(frl_model_options){sizeof(frl_model_options), .precision = choice.precision},
        &loaded->model));
    FRL_TRY(pd_survey_ports(loaded));
    FRL_TRY(pd_remember_graph(loaded, &parts));
    *out = FRL_MOVE(loaded);
    return FRL_OK;
}
