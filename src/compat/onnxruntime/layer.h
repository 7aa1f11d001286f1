/* What the ONNX Runtime layer's files share. A slot's function gives an OrtStatus, and the
 * functions below it give a frl_status. */
#ifndef FRL_COMPAT_ONNXRUNTIME_LAYER_H
#define FRL_COMPAT_ONNXRUNTIME_LAYER_H

#include "compat/handles.h"
#include "compat/onnxruntime/abi.h"
#include "extension/predictor_pool.h"

/* Begins the function of a slot that slots.h marks as OWN. */
#define SLOT(result, name, ...)     \
    result ort_##name(__VA_ARGS__); \
    result ort_##name(__VA_ARGS__)
#define CALL(name, ...) SLOT(OrtStatus *, name, __VA_ARGS__)

/* The release that the layer says that it is. Bindings refuse one that is older than their own. */
#define ORT_VERSION "1.32.0"

enum {
    MOST_AXES = 16
};

/* What a program borrows and never releases has a fixed pointer. Its tag is that of no handle. */
enum constant {
    CONSTANT_OUT_OF_MEMORY,
    CONSTANT_DEVICE_MEMORY,
    CONSTANT_ARENA_MEMORY,
    CONSTANT_CPU,
    CONSTANT_NO_PAIRS
};

#define CONSTANT(constant) ((void *)(UINT64_C(0x4F52540000000000) + 16 * (uint64_t)(constant)))

extern const struct handle_kind ort_status_kind, ort_environment_kind, ort_session_options_kind,
    ort_run_options_kind, ort_threading_options_kind, ort_cuda_options_kind, ort_pairs_kind,
    ort_metadata_kind, ort_token_kind, ort_memory_info_kind, ort_type_kind, ort_value_info_kind,
    ort_value_kind, ort_session_kind, ort_binding_kind;

/* ---- table.c ---- */

extern const struct side_tables {
    const void *editor, *compiler, *interop;
} ort_side_tables;

/* ---- status.c ---- */

/* This thread's last error, as the failure of `function`. Never NULL. */
OrtStatus *ort_status_of(const char *function, OrtErrorCode code) __attribute__((cold));
OrtErrorCode ort_code_of(frl_status status);

static inline OrtStatus *ort_report(const char *function, frl_status status)
{
    return status == FRL_OK ? NULL : ort_status_of(function, ort_code_of(status));
}

#define REPORT(status) ort_report(__func__, status)

#define ORT_TRY(call)                       \
    do {                                    \
        OrtStatus *failure_ = REPORT(call); \
        if (failure_)                       \
            return failure_;                \
    } while (0)

#define ORT_CHECK(condition, ...) \
    ORT_TRY((condition) ? FRL_OK : FRL_FAIL(FRL_INVALID_ARGUMENT, __VA_ARGS__))
#define ORT_REQUIRE(pointer) ORT_CHECK(pointer, "`%s` is NULL", #pointer)

/* Declares `struct type *name`, pinned from a program's pointer. */
#define ORT_PIN_AS(type, kind, name, pointer) \
    FRL_PINNED(type) *(name) = NULL;          \
    ORT_TRY(handle_pin(&ort_##kind##_kind, id_of(pointer), &(name)))
#define ORT_PIN(type, name, pointer) ORT_PIN_AS(type, type, name, pointer)

/* Gives `object` its handle, and writes that to the program's pointer at `out`. */
frl_status ort_publish(const struct handle_kind *kind, void *object, void *out);

/* ---- settings.c ---- */

struct pairs {
    size_t count;
    char **keys, **values;
};

enum list {
    ENTRIES,    /* the program's own keys */
    NOTES,      /* the layer's, such as "tag" */
    DIMENSIONS, /* names, with their sizes in decimal */
    LIST_COUNT
};

enum number {
    THREADS,
    GPU, /* its ordinal plus 1, or 0 for the CPU */
    SHARES_THREADS,
    SEVERITY,
    VERBOSITY,
    EXECUTION_MODE,
    HAS_NO_PATTERN,
    IS_PROFILED,
    IS_STOPPED,
    NUMBER_COUNT
};

/* A weight that the program supplies. The list never changes, so options can share its tail. */
struct replacement {
    struct object object;
    struct replacement *next;
    struct value *value;
    char name[];
};

/* Each kind of options, a model's metadata, and OrtKeyValuePairs. */
struct settings {
    struct object object;
    _Atomic int numbers[NUMBER_COUNT];
    struct mutex mutex; /* for what follows */
    struct pairs lists[LIST_COUNT];
    struct replacement *replacements;
};

/* A copy of `source`, or with NULL the defaults. */
frl_status ort_settings_create(struct settings *source, struct settings **out);

/* The same with a handle. */
frl_status ort_settings_publish(const struct handle_kind *kind, struct settings *source, void *out);

frl_status ort_settings_put(struct settings *settings, enum list list, frl_string key,
                            frl_string value);
frl_status ort_settings_set(struct settings *settings, enum list list, const char *key,
                            const char *value);

/* NULL if there is none. It is good until the key gets another value. */
const char *ort_settings_get(struct settings *settings, enum list list, const char *key);

/* Points `*out` at a terminated copy, for memory_free. */
frl_status ort_copy_text(frl_string text, char **out);

static inline frl_string string_of(const char *text)
{
    return (frl_string){text, __builtin_strlen(text)};
}

/* ---- environment.c ---- */

struct environment {
    struct object object;
    frl_device device; /* of the sessions that share their threads */
    _Atomic int severity;
    OrtLoggingFunction logger;
    void *logger_context;
    char *name;
};

/* To the program's logger, or to stderr, if the level lets a warning pass. */
void ort_warn(const struct environment *environment, const struct settings *options,
              const char *message);

/* ---- providers.c ---- */

/* The device that `settings` ask for; it stays id 0 if that is the default one. */
frl_status ort_open_device(const struct settings *settings, frl_device *out);

/* ---- memory.c ---- */

frl_status ort_allocate(OrtAllocator *allocator, size_t count, size_t size, void *out);

/* A terminated copy of `text` from the program's allocator. */
frl_status ort_give_text(OrtAllocator *allocator, const char *text, char **out);

/* Refuses memory that the host cannot address; else gives the constant that stands for it. */
frl_status ort_host_memory(const OrtMemoryInfo *info, const OrtMemoryInfo **out);

/* ---- types.c ---- */

ONNXType ort_type_of(frl_tensor_kind kind);

/* An OrtTypeInfo, which also serves as each of its casts. `dim_names` may be NULL. */
frl_status ort_type_publish(const frl_value_info *info, void *out);

/* ---- value.c ---- */

struct value {
    struct object object;
    frl_tensor tensor;
    frl_tensor_info info;
    const OrtMemoryInfo *memory;
    char **texts;          /* for each string, the characters that the program has set, or NULL */
    OrtAllocator *deleter; /* of `block` */
    void *block;
    struct value *original; /* owns all of the above, if this is a second handle to it */
};

/* It takes `*tensor`, also if it fails. */
frl_status ort_value_adopt(frl_tensor *tensor, struct value **out);

/* Numbers are not initialized, and strings are empty. */
frl_status ort_value_allocate(OrtAllocator *allocator, frl_dtype dtype, const int64_t *shape,
                              size_t rank, struct value **out);

/* A further handle to the same elements. */
frl_status ort_value_share(struct value *value, OrtValue **out);

/* Pins a value that is a tensor, of numbers or strings. */
frl_status ort_tensor_pin(const OrtValue *value, struct value **out);

/* ---- strings.c ---- */

/* `text.data` may be NULL, for zeros. */
frl_status ort_string_set(struct value *value, size_t index, frl_string text);

/* ---- flat_model.c ---- */

/* If `source` is an .ort model, points it at the same in ONNX, which is `*out`, for memory_free. */
frl_status ort_translate_if_flat(frl_model_parts *source, char **out);

/* ---- session.c ---- */

/* A loaded model, which any thread may run. */
struct runner {
    struct object object;
    frl_model model;
    struct predictor_pool pool;
    size_t input_count;
    size_t *sources; /* for each of the model's inputs, its place among the session's */
};

struct ports {
    size_t count;
    frl_value_info *items;
    struct map by_name;
};

enum {
    MOST_LANES = 16
};

/* A thread for asynchronous runs. */
struct lane {
    frl_stream stream;
    uint32_t generation; /* of the process that has the thread */
    struct object *load; /* each job holds a reference, which may outlast the session */
};

struct session {
    struct object object;
    struct region region;
    struct environment *environment;
    struct settings *options;
    frl_device device, own_device; /* the first may be the environment's */
    frl_tensor absent;
    /* Where it came from; empty if it cannot be loaded again, or will never need to be. */
    frl_model_parts source;
    const char *data_folder;
    struct runner *runner;
    struct ports inputs, outputs; /* the inputs that have defaults follow the plain ones */
    size_t plain_count;

    struct mutex overriding_mutex;
    struct runner *overriding;
    struct mutex lanes_mutex;
    struct lane lanes[MOST_LANES];
};

/* A runner that takes all of `inputs` that are not NULL. */
frl_status ort_session_runner(struct session *session, struct value *const *inputs,
                              struct runner **out);

/* ---- ports.c ---- */

/* Sets `inputs`, `outputs` and what goes with them, from the session's first model. */
frl_status ort_survey_ports(struct session *session);
frl_status ort_find_input(const struct session *session, const char *name, size_t *out);
frl_status ort_find_output(const struct session *session, const char *name, size_t *out);

/* ---- run.c ---- */

struct wanted {
    size_t index;  /* among the session's outputs */
    bool is_given; /* the program has a value for it to be written into */
};

/* The operands of one run. */
struct run {
    struct object object;
    struct session *session;
    struct settings *options;
    /* In the session's order. An output that is NULL gets a new value, if it is wanted. */
    struct value **inputs, **outputs;
    /* The outputs as the program lists them, perhaps one twice. */
    struct wanted *wanted;
    size_t wanted_count;
};

frl_status ort_run_create(struct session *session, const OrtRunOptions *options, size_t most_wanted,
                          struct run **out);

/* The arguments of Run. */
struct operands {
    const char *const *input_names;
    const OrtValue *const *inputs;
    size_t input_count;
    const char *const *output_names;
    OrtValue **outputs;
    size_t output_count;
};

frl_status ort_run_take(struct run *run, const struct operands *operands);
frl_status ort_run_execute(struct run *run);

/* Fills in all of `outputs` that are NULL, or none. */
frl_status ort_run_deliver(const struct run *run, OrtValue **outputs);

/* ---- async.c ---- */

/* Its jobs still run. */
void ort_lane_close(struct lane *lane);

#endif
