/* What the AscendCL layer's files share. Work on a stream is a callback of the core's stream, since
 * a run's shapes and a program's own threads are not known to the core. */
#ifndef FRL_COMPAT_ACL_LAYER_H
#define FRL_COMPAT_ACL_LAYER_H

#include "compat/acl/services.h"
#include "extension/models.h"

/* ---- errors.c ---- */

aclError acl_note(aclError code);

/* The nearest code to a status of the core. The second also notes a failure. */
aclError acl_code_of(frl_status status);
aclError acl_from(frl_status status);

#define ACL_FAIL(code, ...) (error_record(__VA_ARGS__), acl_note(code), (code))

#define ACL_CHECK(condition, code, ...)         \
    do {                                        \
        if (!(condition))                       \
            return ACL_FAIL(code, __VA_ARGS__); \
    } while (0)

#define ACL_TRY(call)                       \
    do {                                    \
        const aclError try_error_ = (call); \
        if (try_error_ != ACL_SUCCESS)      \
            return try_error_;              \
    } while (0)

#define ACL_TRY_CORE(call) ACL_TRY(acl_from(call))

#define ACL_REQUIRE(pointer) \
    ACL_CHECK((pointer) != NULL, ACL_ERROR_INVALID_PARAM, "%s: `%s` is NULL", __func__, #pointer)

/* ---- handles.c ---- */

/* NULL is an error in each. */
aclError acl_pin(const struct handle_kind *kind, const void *handle, void *object_address);
aclError acl_retain(const struct handle_kind *kind, const void *handle, void *object_address);
aclError acl_release(const struct handle_kind *kind, const void *handle);
void acl_release_all(const struct handle_kind *kind);

/* ---- types.c ---- */

/* ACL_DT_UNDEFINED for what AscendCL lacks. */
aclDataType acl_type_of(frl_dtype dtype);

/* FRL_UNDEFINED for what Ferrule lacks. */
frl_dtype acl_dtype_of(aclDataType type);

/* A guess, since ONNX does not say: the order of an image, or ACL_FORMAT_ND. */
aclFormat acl_format_of(const int64_t *dims, size_t rank);

/* ---- device.c ---- */

/* Reference-counted, so that memory and models may outlive the context that made them. */
struct acl_device {
    struct object object;
    frl_device core;
    bool is_gpu;
    struct operator_cache *_Atomic operators; /* a reference, once one has been compiled */
};

aclError acl_open_device(int32_t id, frl_device *out);
aclError acl_device_create(int32_t id, struct acl_device **out);

/* ---- context.c ---- */

struct context {
    struct object object;
    struct acl_device *device;
    int32_t device_id;
    uint64_t serial;                 /* what its streams know it by */
    _Atomic uint64_t default_stream; /* 0 until it is first used */
};

/* Gives a reference. */
aclError acl_current_context(struct context **out);
bool acl_has_context(void);
void acl_release_contexts(void);

/* ---- stream.c ---- */

struct acl_stream {
    struct object object;
    frl_stream core;
    uint64_t context;
    struct acl_device *device;
    int32_t device_id;
    frl_predictor predictor;   /* its thread's, in which single operators run */
    _Atomic bool continues;    /* its jobs run behind one that has failed */
    _Atomic bool is_abandoned; /* its jobs are dropped */
    _Atomic aclError error;    /* the code of a job that has failed the core's stream */
    _Atomic int unserved;      /* callbacks that have been posted, and have not returned */
    /* report.c's, under its lock. */
    uint64_t subscriber;
    struct acl_stream *next_subscribed;
};

/* The first member of each kind of job. */
struct acl_job {
    struct object object;
    aclError (*execute)(struct acl_job *job);
    struct acl_stream *stream;
    bool outlasts_failure;
    _Atomic aclError earlier_error; /* what the stream held when the job was reached */
};

/* Gives a reference. NULL is the current context's default stream. */
aclError acl_stream_retain(aclrtStream handle, struct acl_stream **out);
aclError acl_find_stream(aclrtStream handle, frl_stream *out);

/* The stream takes a reference to the job. */
aclError acl_submit(struct acl_stream *stream, struct acl_job *job);

/* Queues a job that does nothing but learn its `earlier_error`, and gives a reference. */
aclError acl_submit_probe(struct acl_stream *stream, struct acl_job **out);

/* Fails as the jobs before the probe have. NULL has had none. */
aclError acl_check_probe(const struct acl_job *probe);

/* Runs the job on this thread, when those that are queued are done. */
aclError acl_run_after_queued(struct acl_stream *stream, struct acl_job *job);

/* Waits for a context's streams, and destroys them. */
void acl_finish_streams(uint64_t context);

/* Drops all streams, with their jobs. */
void acl_release_streams(void);

/* ---- event.c ---- */

void acl_release_events(void);

/* ---- report.c ---- */

/* Drops the stream's subscription, with the callbacks that have not begun. */
void acl_unsubscribe(struct acl_stream *stream);

/* Waits for the callbacks that did not block the stream. Fails if their thread stays away. */
aclError acl_await_reports(const struct acl_stream *stream);

/* Fails inside a callback that holds the stream back. */
aclError acl_check_may_wait(const struct acl_stream *stream);

/* ---- list.c ---- */

/* A list in a block of its own, whose changes a fork sees whole. All zeros is empty. Its user holds
 * a mutex for each call, and to read it. */
struct whole_list {
    void *items;
    size_t count, capacity;
};

/* `size` is that of each item. */
frl_status whole_list_insert(struct whole_list *list, size_t position, const void *item,
                             size_t size);
void whole_list_remove(struct whole_list *list, size_t position, size_t size);

/* ---- memory.c ---- */

struct block {
    struct object object;
    struct acl_device *device; /* NULL unless it is in a GPU's memory */
    frl_tensor storage;
    char *data;
    size_t size;
    bool is_host;
};

/* Gives a reference, or NULL for memory that this layer has not made. */
struct block *acl_find_block(const void *address);

/* Bytes in memory of any kind. */
struct range {
    struct block *block; /* a reference, or NULL */
    char *data;
};

aclError acl_find_range(const void *data, size_t bytes, struct range *out);
aclError acl_view_range(struct range range, frl_dtype dtype, const int64_t *shape, size_t rank,
                        frl_tensor *out);
aclError acl_view(const void *data, frl_dtype dtype, const int64_t *shape, size_t rank,
                  frl_tensor *out);
aclError acl_allocate(struct acl_device *device, size_t size, bool is_host, void **out);

/* The host's blocks stay, since the program may still read them. */
void acl_release_gpu_blocks(void);

/* ---- tensor_desc.c ---- */

/* Its setters hold the lock of its address. */
struct tensor_desc {
    struct object object;
    aclDataType type;
    aclFormat format, stored_format;
    bool is_on_host;
    struct block *constant; /* or NULL */
    char name[ACL_MAX_TENSOR_NAME_LEN];
    size_t rank;
    int64_t dims[ACL_MAX_DIM_CNT];
};

extern const struct handle_kind tensor_desc_kind;

/* SIZE_MAX if a dimension is open, or the product overflows. */
size_t acl_product(const int64_t *dims, size_t rank, size_t factor);

aclError acl_tensor_desc_create(aclDataType type, const int64_t *dims, size_t rank,
                                aclFormat format, aclTensorDesc **out);

/* Unless it has one. */
aclError acl_tensor_desc_set_type(aclTensorDesc *desc, aclDataType type);

/* A copy of host bytes, as a block that no address finds. */
aclError acl_constant_create(const void *data, size_t size, struct block **out);

/* ---- dataset.c ---- */

struct dataset;

struct tensor_facts {
    aclDataType type;
    aclFormat format;
    size_t rank;
    const int64_t *dims;
};

struct dataset_item {
    aclDataBuffer *buffer;
    aclTensorDesc *desc; /* the dataset's own; or NULL */
};

aclError acl_dataset_count(const aclmdlDataset *dataset, size_t *out);
aclError acl_dataset_item(const aclmdlDataset *dataset, size_t index, struct dataset_item *out);
frl_status acl_dataset_retain(const aclmdlDataset *dataset, struct dataset **out);

/* The number of the preset that runs with it; SIZE_MAX until one is chosen. */
aclError acl_dataset_set_preset(aclmdlDataset *dataset, size_t preset);
aclError acl_dataset_preset(const aclmdlDataset *dataset, size_t *out);

/* NULL clears it. A description that stays true keeps its handle. */
aclError acl_dataset_describe(struct dataset *dataset, size_t index,
                              const struct tensor_facts *facts);

/* Fails if the buffer's memory came from this layer and has been freed. */
aclError acl_buffer_range(const aclDataBuffer *buffer, struct range *out, size_t *size);

/* ---- signature.c ---- */

struct acl_port {
    const char *name;
    frl_dtype dtype;
    size_t rank;
    int64_t *dims;               /* -1 where it is open */
    const int64_t *picture_dims; /* with AIPP: batch, height, width and channels */
    size_t order;                /* from 1, if it is in a list of shapes */
    size_t bytes;                /* the most of any preset; SIZE_MAX if it is open */
};

struct acl_ports {
    struct acl_port *items;
    size_t count;
};

/* The first two have so many numbers. */
enum preset_kind {
    PRESET_NONE,
    PRESET_BATCH,
    PRESET_PICTURE,
    PRESET_DIMS,
    PRESET_KINDS
};

struct preset {
    int64_t *numbers;
    struct acl_ports inputs, outputs;
};

/* A model's inputs and outputs, which descriptions share. With presets, the last input is the one
 * that names them, and the graph does not have it. */
struct signature {
    struct object object;
    struct region region;
    struct acl_ports inputs, outputs;
    bool is_from_command;
    enum preset_kind preset_kind;
    LIST(struct preset) presets;
    size_t largest_preset;
    _Atomic size_t latest_preset; /* all else stays as the load has left it */
};

/* NULL if there is none. */
struct acl_port *acl_port_named(struct acl_ports ports, const char *name, size_t length);
frl_status acl_port_set_dims(struct region *region, struct acl_port *port, const int64_t *dims,
                             size_t rank);
frl_status acl_ports_copy(struct region *region, struct acl_ports ports, struct acl_ports *out);

/* As the file declares it. */
frl_status acl_signature_create(frl_model model, struct signature **out);

/* Finds the outputs' shapes, once the inputs' are settled. */
frl_status acl_signature_finish(struct signature *signature, frl_model model,
                                frl_predictor predictor);

/* ---- compiler/adapters.c ---- */

/* Loads a model, or the one that an atc command stands for, and gives its signature. The caller
 * releases both, after a failure too. */
frl_status acl_load_as_compiled(frl_device device, const frl_model_parts *parts, frl_model *model,
                                struct signature **signature);

/* Reads the same, without its weights. */
frl_status acl_check_model(frl_model_parts parts);

/* ---- model_desc.c ---- */

/* Gives a reference. */
aclError acl_signature_of(const aclmdlDesc *desc, struct signature **out);

/* ---- model.c ---- */

struct acl_model {
    struct object object;
    struct acl_device *device;
    struct signature *signature;
    frl_predictor predictor;
    struct mutex running;
    uint32_t id;
    struct acl_model *next;
};

aclError acl_model_retain(uint32_t id, struct acl_model **out);
void acl_release_models(void);

#endif
