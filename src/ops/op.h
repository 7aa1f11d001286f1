/* Operators. Each has one descriptor: how to read its attributes, its shape rule, and its portable
 * kernel, which is the reference for every tuned one and also folds constants. */
#ifndef FRL_OPS_OP_H
#define FRL_OPS_OP_H

#include "base/threads/pool.h"
#include "graph/attribute.h"

/* As max_inputs or max_outputs: any number. */
enum {
    VARIADIC = 255
};

/* The newest opset of the standard whose meaning the table follows. */
enum {
    OLDEST_OPSET = 7,
    NEWEST_OPSET = 29
};

#define INPUT_BIT(index) (1U << (index))

/* The reader refuses this domain, so that a file cannot bring a fused node without a body. */
#define FUSED_DOMAIN "ferrule.fused"

struct op_call {
    const void *params;
    int opset;
    /* Row-major. Padded to max_inputs, unless variadic; one that is left out has FRL_UNDEFINED. */
    const struct view *inputs;
    size_t input_count;
    /* Padded to max_outputs, unless variadic, so a shape rule may set them all. Only the first
     * `output_count` exist, and get memory. They are not initialized, and overlap nothing but
     * an `updated_input`. */
    struct view *outputs;
    size_t output_count;
    struct pool *pool; /* may be NULL */
};

enum op_flags {
    /* The kernel never sees float16 or bfloat16: such inputs and outputs are passed as float32. The
     * shape rule sees the true types. */
    OP_WIDENS_HALF = 1 << 0,
    /* Output 0 is input 0 under another shape. It needs no kernel. */
    OP_RESHAPES = 1 << 1,
    /* Its results vary between calls, so it is never folded or merged with an equal node. */
    OP_RANDOM = 1 << 2,
    /* `evaluate` also takes sequences and absent values. */
    OP_ANY_KIND = 1 << 3,
    /* It runs subgraphs. The runtime does that, so it has no functions here but `parse`. */
    OP_CONTROL = 1 << 4,
    /* It rounds floats to a quantized type, so a last bit of its input can move a result by a step.
     */
    OP_QUANTIZES = 1 << 5,
};

struct expansion;

/* An operator has `shape` with one of `run`, `restride` and OP_RESHAPES; or only `evaluate`; or
 * `expand`, with or without `shape`. */
struct op {
    const char *name;
    const char *domain; /* NULL for the standard's */
    int since;          /* the first opset that it serves */
    /* If several descriptors have one name, all others point at the one by which code knows it. */
    const struct op *version_of;
    uint8_t min_inputs, max_inputs;
    uint8_t min_outputs, max_outputs;
    /* The types that input 0 may have; 0 for any. */
    uint64_t dtypes;
    /* INPUT_BITs. `same_type`: must have input 0's type. `value_inputs`: the shape rule reads their
     * elements, and no other input's. `shape_inputs`: nothing reads their elements. The last bit
     * stands for all further inputs. */
    uint32_t same_type;
    uint32_t value_inputs;
    uint32_t shape_inputs;
    unsigned flags;
    /* Optional: the INPUT_BIT of an input of which output 0 is a copy with some changes. The kernel
     * may then be given one address for both, and writes only the changes. */
    uint32_t updated_input;

    /* Optional. Turns attributes into `params_size` zeroed bytes, once, at load. Params may point
     * into the node's attributes and into `region`, which last as long. */
    size_t params_size;
    frl_status (*parse)(const struct node *node, struct region *region, void *params);

    /* Sets each output's type and shape. It checks everything that the kernel relies on: a file can
     * hold anything. The caller passes the results through shape_check. */
    frl_status (*shape)(const struct op_call *call);

    /* Not called if every output is empty. It may fail, on an index out of range for instance. */
    frl_status (*run)(const struct op_call *call);

    /* For an operator that only selects or reorders input 0: given the input's layout, sets the one
     * under which the same memory is output `index`. Outputs are taken in order, and `output`
     * still holds the one before. */
    void (*restride)(const struct op_call *call, size_t index, const struct layout *input,
                     struct layout *output);

    /* For an operator whose output sizes depend on data, or that makes strings or sequences. It
     * gets plain host tensors (NULL where left out; `call->inputs` are their views) and stores one
     * reference in each of `output_count` outputs; the caller drops those after a failure too. An
     * output may be an input, which may be changed only if it has no other reference. */
    frl_status (*evaluate)(const struct op_call *call, struct tensor *const *inputs,
                           struct tensor **outputs);

    /* For an operator that other operators can spell out: adds the nodes that replace `node` at
     * load. See expansion.h. With a shape rule too, and a row in the back end's tables, the node
     * stays, for the back end to claim whole, and those nodes become its body. */
    frl_status (*expand)(const struct node *node, struct expansion *expansion);

    /* Optional: another descriptor, if this node needs that in place of this one; or else NULL. */
    const struct op *(*specialize)(const struct node *node);

    /* Optional: floating-point operations, for profiles and for deciding to wake threads. */
    double (*flops)(const struct op_call *call);

    /* Tells apart the operators that share their functions. */
    const void *variant;
};

static inline bool op_has_input(const struct op_call *call, size_t index)
{
    return index < call->input_count && call->inputs[index].dtype != FRL_UNDEFINED;
}

static inline bool op_mask_has(uint32_t mask, size_t index)
{
    return mask >> (index < 31 ? index : 31) & 1;
}

/* For shape rules and kernels: FRL_INVALID_ARGUMENT with a message unless `condition` holds. The
 * caller names the node, so say only what is wrong. */
#define OP_CHECK(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

/* The table: NULL if the operator is unknown in that opset. */
const struct op *op_find(const char *domain, const char *name, int opset);

/* Finds the node's operator, checks its counts and parses its attributes. */
frl_status op_bind(struct module *module, struct node *node);

/* Whether a bound node is `op`, in any of its versions. `node` may be NULL. */
static inline bool node_is(const struct node *node, const struct op *op)
{
    return node && node->op && (node->op == op || node->op->version_of == op);
}

/* The same for any of a list that ends with NULL. */
static inline bool node_is_among(const struct node *node, const struct op *const *ops)
{
    while (*ops && !node_is(node, *ops))
        ops++;
    return *ops != NULL;
}

#define NODE_IS_ANY(node, ...) node_is_among(node, (const struct op *const[]){__VA_ARGS__, NULL})

/* As graph_new_node, for `op` in the newest opset. The node is still to be bound. */
frl_status graph_new_node_of(struct graph *graph, const struct op *op, size_t input_count,
                             size_t output_count, struct node **out);

/* The matrix of which the constant is the transpose, by its recipe; or NULL. */
const struct constant *constant_transposed(const struct constant *constant);

/* How long `call->outputs` must be. */
size_t op_output_slots(const struct node *node);

/* Against `dtypes` and `same_type`. It looks at no shape. */
frl_status op_check_dtypes(const struct op *op, const struct op_call *call);

/* Checks the inputs' types, applies the shape rule and checks its results. */
frl_status op_infer(const struct op *op, const struct op_call *call);

/* Runs the portable kernel on outputs that have their memory. */
frl_status op_run(const struct op *op, const struct op_call *call);

/* Computes a bound node's outputs as new tensors, with the contract of `evaluate`. Any operator but
 * a control, a fused or an expanded one. */
frl_status op_apply(const struct node *node, struct tensor *const *inputs, struct tensor **outputs,
                    struct pool *pool);

#endif
