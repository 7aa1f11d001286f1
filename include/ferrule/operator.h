/* Operators of one's own: a shape rule and a kernel, given to a model as an option.
 *
 * Nothing here is a function of the library, so a shared library of operators need not link to it.
 * Such a node runs on the CPU, in every run, and is neither folded nor fused. */
#ifndef FERRULE_OPERATOR_H
#define FERRULE_OPERATOR_H

#include <ferrule/tensor.h>

/* A row-major tensor on the host. An optional input that is left out has FRL_UNDEFINED. The library
 * owns every operand and attribute, and may add fields at their ends, so keep only pointers. */
typedef struct frl_operand {
    size_t size;
    frl_dtype dtype;
    size_t rank;
    int64_t *const shape; /* an output's has room for the call's `max_rank` axes */
    size_t count;         /* of elements. A shape rule need not set it */
    void *data;
} frl_operand;

/* One of a node's attributes. Integers are FRL_INT64, floats FRL_FLOAT32, and strings FRL_STRING,
 * which are terminated too. A scalar is a list of one. */
typedef struct frl_attribute {
    size_t size;
    const char *name;
    const frl_operand *value;
} frl_attribute;

/* What a shape rule and a kernel are given. It is good until they return. */
typedef struct frl_operator_call {
    size_t size;
    void *context; /* the operator's */
    int64_t opset; /* the version of its domain that the model names */
    const frl_attribute *const *attributes;
    size_t attribute_count;
    const frl_operand *const *inputs; /* their shapes and data must not be changed */
    size_t input_count;
    frl_operand *const *outputs;
    size_t output_count;
    size_t max_rank; /* of any operand: 12 or more */
    /* True once the run is cancelled or past its deadline. A long kernel should ask now and then,
     * and return at once. It takes a few nanoseconds, and any thread may ask. But the run option
     * `should_stop` is consulted only when the thread that called the kernel asks. */
    bool (*should_stop)(const struct frl_operator_call *call);
    /* Runs task(context, 0 .. count - 1) on the device's threads. Once the run is to stop, the
     * tasks that are left are skipped. */
    void (*parallel_for)(const struct frl_operator_call *call, int64_t count,
                         void (*task)(void *context, int64_t index), void *context);
    /* Before it returns a failure, write the cause here. The node's name is added. */
    char error[256];
} frl_operator_call;

/* Both functions may be called by many runs at once, and may call Ferrule. They must return, and so
 * throw no exception. Subnormal floats count as zero within them, as in every kernel. */
typedef struct frl_operator {
    size_t size;
    const char *domain; /* NULL or "" for the standard's */
    const char *name;   /* it takes the place of any built-in operator or function of that name */
    /* Checks the inputs, and sets each output's type, rank and shape. They may depend on the
     * inputs' data. */
    frl_status (*shape)(frl_operator_call *call);
    /* Writes every element of the outputs. Strings are copied as soon as it returns. */
    frl_status (*run)(frl_operator_call *call);
    void *context;
    /* Optional. Called once for each model that loaded with it, when that model's last predictor
     * and run are gone, which may be after its release, and on any thread. It is not called for
     * a load that fails. */
    void (*release)(void *context);
} frl_operator;

/* NULL if the node has no such attribute, or it is empty or of another type. */
static inline const frl_operand *frl_operator_attribute(const frl_operator_call *call,
                                                        const char *name, frl_dtype dtype)
{
    for (size_t i = 0; i < call->attribute_count; i++) {
        const frl_operand *value = call->attributes[i]->value;

        if (__builtin_strcmp(call->attributes[i]->name, name) == 0)
            return value->dtype == dtype && value->count > 0 ? value : NULL;
    }
    return NULL;
}

/* For a shape rule: gives an output the type and shape of another operand. */
static inline void frl_operand_set_like(frl_operand *output, const frl_operand *other)
{
    output->dtype = other->dtype;
    output->rank = other->rank;
    for (size_t i = 0; i < other->rank; i++)
        output->shape[i] = other->shape[i];
}

/* Makes a shared library one of operators: FRL_OPERATOR_LIBRARY(&first, &second) */
#define FRL_OPERATOR_LIBRARY(...)                                     \
    FRL_API const frl_operator *const *frl_library_operators(void);   \
    const frl_operator *const *frl_library_operators(void)            \
    {                                                                 \
        static const frl_operator *const all[] = {__VA_ARGS__, NULL}; \
        return all;                                                   \
    }

#endif
