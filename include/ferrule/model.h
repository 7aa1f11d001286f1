/* Models: a loaded network that can be replaced while it serves. */
#ifndef FERRULE_MODEL_H
#define FERRULE_MODEL_H

#include <ferrule/operator.h>
#include <ferrule/tensor.h>

typedef struct frl_model {
    uint64_t id;
} frl_model;

/* How float32 products and convolutions are computed. Inputs and outputs keep their types. The CPU
 * has fp32 and bf16, and refuses the others with FRL_UNSUPPORTED. Without bfloat16 instructions it
 * takes bf16 as fp32, which is then the faster. */
typedef enum frl_precision {
    FRL_PRECISION_FP32 = 0,
    FRL_PRECISION_TF32 = 1,
    FRL_PRECISION_FP16 = 2,
    FRL_PRECISION_BF16 = 3
} frl_precision;

/* A tensor to take the place of a weight of the file, whose type and shape it must have. */
typedef struct frl_weight {
    const char *name;
    frl_tensor tensor;
} frl_weight;

typedef struct frl_model_options {
    size_t size;
    /* For a model in memory: the folder of its external data. NULL refuses external data. */
    const char *data_folder;
    /* How many sets of input shapes keep their plan. 0: 32. */
    size_t plan_cache_size;
    frl_precision precision;
    /* Runs every node as written, on the portable kernels: slow, and the reference for the rest. */
    bool reference;
    /* Reads the description only. Unsupported operators are then no error, and it cannot run. */
    bool describe_only;
    /* Names of defaults (frl_model_get_default) that runs may replace. They become optional inputs,
     * after the model's own and in this order, and are neither folded nor packed. An absent tensor
     * stands for the default. */
    const char *const *overridable;
    size_t overridable_count;
    /* For weights of an ONNX model's main graph, whose own data is then not read. The model keeps
     * copies, which serve its later versions too. */
    const frl_weight *weights;
    size_t weight_count;
    /* Completes the outputs' types and shapes with what follows from the inputs' and the nodes.
     * Not with `describe_only`. */
    bool infer_outputs;
    /* Names of values in the file, which become outputs after the model's own, in this order. A
     * fusion ends at each. One in a branch that a run does not take is absent, and one in a loop is
     * stacked along a new first axis. */
    const char *const *inner_values;
    size_t inner_value_count;
    /* Operators of one's own, and the paths of shared libraries that hold more. */
    const frl_operator *const *operators;
    size_t operator_count;
    const char *const *operator_libraries;
    size_t operator_library_count;
    /* Also keeps the model as the file has it, with a second copy of its weights, for the run
     * option `check`. */
    bool checkable;
    /* Fails the load for what would fail a run, as far as the declared types and shapes tell. With
     * `describe_only` it also fails for unsupported operators, and still leaves the weights unread.
     */
    bool validate;
} frl_model_options;

/* Loads an ONNX or Paddle model, which is told by its content. `path` is the graph's file, a Paddle
 * model's prefix, or a folder with one model in it. The weights are read, so the files may be
 * changed or deleted afterwards. FRL_IO_ERROR if a file cannot be read or changes meanwhile,
 * FRL_BAD_MODEL if it is not valid, and FRL_UNSUPPORTED if Ferrule lacks what it uses. */
FRL_API frl_status frl_model_load(frl_device device, const char *path,
                                  const frl_model_options *options, frl_model *out);

/* The same from `size` bytes at `data`, which are not needed after the call. */
FRL_API frl_status frl_model_load_memory(frl_device device, const void *data, size_t size,
                                         const frl_model_options *options, frl_model *out);

/* A Paddle model's two parts, each by its path or in memory, which is not needed after the call. */
typedef struct frl_model_parts {
    size_t size;
    const char *graph_path;
    const void *graph;
    size_t graph_size;
    /* With neither, they are looked for beside the graph. An ONNX model takes neither. */
    const char *weights_path;
    const void *weights;
    size_t weights_size;
} frl_model_parts;

/* As frl_model_load. */
FRL_API frl_status frl_model_load_parts(frl_device device, const frl_model_parts *parts,
                                        const frl_model_options *options, frl_model *out);

/* Makes the model at `path` current, for all predictors. Runs in flight finish on the old version;
 * on failure the old version serves on. The names and types of inputs and outputs must stay, and
 * their order stays that of the first version. Reloads of one model are serialized. The errors are
 * those of a load. */
FRL_API frl_status frl_model_reload(frl_model model, const char *path);
FRL_API frl_status frl_model_reload_memory(frl_model model, const void *data, size_t size);
FRL_API frl_status frl_model_reload_parts(frl_model model, const frl_model_parts *parts);

/* The model's predictors keep it alive. */
FRL_API frl_status frl_model_release(frl_model model);

/* Of the current version. In this and all the answers below, pointers are good until the model's
 * handle is released, through reloads too. */
typedef struct frl_model_info {
    size_t size;
    uint64_t version; /* 1 after the load, and one more after each reload */
    size_t input_count;
    size_t output_count;
    size_t operator_count; /* distinct operators in the file */
    uint64_t node_count;
    uint64_t weight_bytes; /* as stored in the file */
    int64_t opset;
    /* What the file says of itself; "" or 0 where it is silent. */
    const char *producer;
    const char *graph_name;
    const char *domain;
    const char *description;
    int64_t declared_version;
    size_t property_count;
    const char *format; /* "onnx" or "paddle" */
    size_t file_count;  /* that it was read from */
    size_t default_count;
    const char *graph_description;
} frl_model_info;

FRL_API frl_status frl_model_get_info(frl_model model, frl_model_info *out);

/* Copies the path of a file that the current version was read from: first the graph's, and then its
 * weights'. FRL_INVALID_ARGUMENT past the last, or if the path does not fit; PATH_MAX does. */
FRL_API frl_status frl_model_get_file(frl_model model, size_t index, char *path, size_t capacity);

/* One of the file's free-form metadata entries. Here and below, an index past the last gives
 * FRL_INVALID_ARGUMENT. */
FRL_API frl_status frl_model_get_property(frl_model model, size_t index, frl_string *key,
                                          frl_string *value);

/* An input or output as the model declares it. */
typedef struct frl_value_info {
    size_t size;
    const char *name;
    frl_tensor_kind kind;
    frl_dtype dtype;
    int64_t rank; /* -1 if it is not declared */
    /* -1 for a dimension that varies. A Paddle model's sizes are those of its export, and it takes
     * any others that its layers do. */
    const int64_t *shape;
    const char *const *dim_names; /* "batch" and the like; "" where there is none */
    bool optional;                /* may be an absent tensor */
    /* FRL_UNDEFINED but for maps. It is aligned to lie past what older programs pad. */
    frl_dtype key_dtype __attribute__((aligned(8)));
} frl_value_info;

FRL_API frl_status frl_model_get_input(frl_model model, size_t index, frl_value_info *out);
FRL_API frl_status frl_model_get_output(frl_model model, size_t index, frl_value_info *out);

/* An input for which the file has a value. It is a weight, and not among the model's inputs, unless
 * the option `overridable` names it. Files before ONNX's IR version 4 have none. */
FRL_API frl_status frl_model_get_default(frl_model model, size_t index, frl_value_info *out);

/* The position of a name. The error lists the names that there are. */
FRL_API frl_status frl_model_find_input(frl_model model, const char *name, size_t *out);
FRL_API frl_status frl_model_find_output(frl_model model, const char *name, size_t *out);

typedef struct frl_operator_info {
    size_t size;
    const char *name; /* "Conv", or "com.example.Custom" outside the standard domain */
    uint64_t count;   /* nodes that use it */
    bool supported;
} frl_operator_info;

FRL_API frl_status frl_model_get_operator(frl_model model, size_t index, frl_operator_info *out);

#endif
