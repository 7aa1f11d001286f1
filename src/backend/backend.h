/* The back-end interface. A back end meets a node three times:
 *
 *   lower  at load, without shapes: claim the node, and pack its weights;
 *   plan   for each set of shapes: choose layouts and sizes, and fill in a step's arguments;
 *   run    for each call: the step, with its operands' addresses.
 *
 * It may decline at either of the first two. A node keeps a list of claims, the accelerator's
 * before the CPU's, and goes to the first that takes it at planning; then to its body, if it has
 * one; and last to the portable kernel. The planner adds the copies that this takes.
 *
 * A plan may serve many lengths, as of a decoder's caches. It is then made for two that differ by
 * 1, and a kernel that `follows_growth` works out its sizes and strides for any other.
 *
 * A value's type and its storage are two things. The CPU computes float16 and bfloat16 values in
 * float32, and keeps them so between steps: its kernels are shown those types as float32, in their
 * weights too. An accelerator may store float32 values in half precision.
 */
#ifndef FRL_BACKEND_BACKEND_H
#define FRL_BACKEND_BACKEND_H

#include <ferrule/model.h>

#include "backend/collective.h"
#include "ops/op.h"

struct backend;
struct step_request;

/* An accelerator's command queue. Each predictor has its own. */
struct queue;

/* ---- Lowering ---- */

struct kernel {
    /* NULL: the node is not claimed. */
    frl_status (*plan)(struct step_request *request);
    const void *state; /* in the lowering's region */
    /* INPUT_BITs of the constants that were packed. Their own elements are dropped after the load,
     * so a kernel that has any must not decline at planning. */
    uint32_t packed_inputs;
    uint32_t may_be_empty; /* INPUT_BITs, such as a decoder's first past */
    /* DTYPE_BITs of the storages that it can read beside an input's type as it is shown; and of
     * FRL_STRING, if it is to be offered nodes that have strings. */
    uint64_t storages;
    /* It is offered nodes whose sizes vary within one plan. Its scratch memory must grow evenly. */
    bool follows_growth;
};

/* One way to lay out a weight. On the CPU, `pack` gets half types as float32.
 * Its bytes are its identity, so it has no padding. */
struct weight_form {
    frl_status (*pack)(const struct backend *backend, const struct weight_form *form,
                       const struct view *weight, struct tensor **out);
    int64_t details[4];
    /* In the place of `pack`, for a form that reads the constant or its recipe itself. */
    frl_status (*pack_constant)(const struct backend *backend, const struct constant *constant,
                                struct tensor **out);
};

/* A place for a form of a weight that only some shapes want. The first plan to want it fills it,
 * and the program owns what it holds. */
struct derived_weight {
    struct tensor *_Atomic tensor;
};

/* Takes over `made`, and returns the elements of whichever tensor came first. */
static inline const void *derived_weight_fill(struct derived_weight *place, struct tensor *made)
{
    struct tensor *earlier = NULL;

    if (!atomic_compare_exchange_strong(&place->tensor, &earlier, made))
        object_drop(made);
    return place->tensor->view.data;
}

struct lowering {
    const struct backend *backend;
    frl_precision precision;
    struct region *region; /* lasts as long as the program */
    /* Packs a constant, once for each form, into memory that the program owns. */
    frl_status (*pack)(struct lowering *lowering, const struct constant *constant,
                       const struct weight_form *form, const void **out);
    frl_status (*add_derived)(struct lowering *lowering, struct derived_weight **out);
};

/* ---- Running ---- */

struct step_call {
    const void *args;
    /* By the node's inputs and outputs. NULL for an input that the step did not ask for. */
    void *const *inputs;
    void *const *outputs;
    void *scratch;
    struct pool *pool;
    struct queue *queue;
    /* The arguments for a length that is 1 more, and how much more this run's is. */
    const void *later_args;
    int64_t growth;
};

static inline int64_t grown(int64_t first, int64_t later, int64_t growth)
{
    return first + (later - first) * growth;
}

static inline void grow_each(int64_t *values, const int64_t *later, int count, int64_t growth)
{
    for (int i = 0; i < count; i++)
        values[i] = grown(values[i], later[i], growth);
}

typedef frl_status (*step_function)(const struct step_call *call);

/* Rows first .. end - 1 of an image. */
struct row_range {
    int64_t first, end;
};

/* A step whose output is channels-last, [image, channel, row, column], may offer to compute a few
 * rows at a time. The runtime then takes a run of such steps through the images together, so that
 * what lies between them stays in cache. */
struct step_bands {
    /* On the calling thread. It touches no other rows of its output, nor of the inputs in `by_rows`
     * any but those that it needs. */
    void (*run)(const struct step_call *call, int64_t image, struct row_range rows, int worker);
    /* Of input 0; they may reach into the padding, and never move back as `rows` move on. NULL, as
     * for every other input, means the same rows. */
    struct row_range (*needs)(const void *args, struct row_range rows);
    uint32_t by_rows;      /* INPUT_BITs */
    size_t resident_bytes; /* what every call reads again: its weights */
};

/* ---- Planning ---- */

enum {
    OPERAND_ALIGNMENT = 16
};

/* How a value lies in memory. The address that a step gets is that of element 0, so the offset
 * tells it only its alignment. */
struct operand {
    frl_dtype stored;
    struct layout layout;
    /* In a request for an input on an accelerator: its address must be a multiple of
     * OPERAND_ALIGNMENT. */
    bool aligned;
};

/* What a value's memory is a row-major copy of. Its rank is 0 if it is none. */
struct original {
    struct shape shape;
    struct layout layout;
};

struct step_request {
    const struct backend *backend;
    const struct node *node;
    const void *state;
    /* The types and shapes. An input has its data, on the host, if that is known by now. No output
     * is empty; nor is an input, unless the kernel has packed weights or says that it may be. */
    const struct op_call *call;
    const struct op_call *typed; /* the same, with the half types that `call` may show as float32 */
    frl_precision precision;
    int threads;
    struct region *region; /* lasts as long as the plan */
    struct operand *inputs;
    bool grows; /* its sizes vary within the plan */

    /* Asks for an input at run time, in the back end's memory: in the form `wanted`, or if that is
     * NULL as it lies, in a storage that the kernel has declared. Updates inputs[index], and so is
     * called before that is relied on. */
    frl_status (*use_input)(struct step_request *request, size_t index,
                            const struct operand *wanted);
    /* The second asks for the original in the input's place, which may save the copy. */
    struct original (*original_of)(const struct step_request *request, size_t index);
    void (*use_original)(struct step_request *request, size_t index);
    /* Whether the input is a state that can get longer where it lies. If so, and that is along
     * `axis`, the second gives an output that starts with it the same address and strides. */
    bool (*has_room)(const struct step_request *request, size_t index);
    void (*extend_input)(struct step_request *request, size_t index, size_t output, int axis);

    /* The answer. Outputs are row-major and stored as `call` shows them, unless the kernel gives
     * them another dense layout or another storage. */
    struct operand *outputs;
    step_function run; /* NULL: the back end declines */
    const void *args;
    const char *name;
    size_t scratch_bytes;
    /* Optional, for deciding to wake threads: what neither flops nor sizes tell of its time. */
    double hidden_work;
    /* Output 0 lies like the operator's `updated_input`, and the step may be given one address for
     * both. */
    bool updates_in_place;
    /* Optional, if it `grows`: whether the step can follow all in which two lengths' arguments
     * differ. */
    bool (*can_follow)(const void *args, const void *later_args);
    struct step_bands bands; /* optional */
    struct object *keep;     /* optional: a reference that the plan takes over */
};

/* ---- The back end ---- */

/* An offer to run an operator. It has `lower` if there are weights to pack, and else only `plan`.
 * `lower` gets a kernel that is filled in from the row. A table ends with a row of zeros. */
struct lowering_row {
    /* The operator's name, or "*" for any. It is no descriptor, because a plug-in does not link the
     * core, and so has no way to tell the core's addresses. */
    const char *op;
    bool is_foreign; /* its domain is neither the standard's nor Ferrule's */
    frl_status (*lower)(struct lowering *lowering, const struct node *node, struct kernel *out);
    frl_status (*plan)(struct step_request *request);
    uint32_t may_be_empty;
    uint64_t storages;
    bool follows_growth;
};

static inline bool op_has_name(const struct op *op, const char *name, bool is_foreign)
{
    return op->name[0] == name[0] && __builtin_strcmp(op->name, name) == 0 &&
           is_foreign == (op->domain && __builtin_strcmp(op->domain, FUSED_DOMAIN) != 0);
}

struct queue_calls {
    frl_status (*create)(const struct backend *backend, struct queue **out);
    void (*destroy)(struct queue *queue);
    /* Steps are queued between begin and end. Both `wait` and `end` wait for them and report their
     * errors; `end` follows every `begin` that succeeded. */
    frl_status (*begin)(struct queue *queue);
    frl_status (*wait)(struct queue *queue);
    frl_status (*end)(struct queue *queue);
    /* A transfer to the host is complete when this returns. */
    frl_status (*transfer)(struct queue *queue, enum transfer_direction direction,
                           void *destination, const void *source, size_t bytes);
    /* Has the effect of launch(context), which queues the same steps whenever `key` and
     * `addresses`, a hash of those that they touch, are the same. So the back end may record them,
     * and replay the record. */
    frl_status (*replay)(struct queue *queue, uint64_t key, uint64_t addresses,
                         frl_status (*launch)(void *context), void *context);
};

struct backend {
    frl_device_type type;
    const char *description;
    unsigned precisions; /* a bit for each frl_precision that it has */
    /* Ends with NULL. Every row for a node's operator may claim it, in this order. */
    const struct lowering_row *const *tables;
    uint64_t storages; /* that all of its kernels can read */
    /* Plans the copy of inputs[0] into the layout and storage of outputs[0]. It cannot decline. */
    frl_status (*plan_copy)(struct step_request *request);

    /* For an accelerator only. Its space owns it. */
    struct space *space;
    const struct budget *budget;
    const struct queue_calls *queues;
    const struct device_link_calls *links;
};

/* ---- Conveniences for back ends ---- */

/* Asks for an input in a layout, and in its own type. */
static inline frl_status step_use_as(struct step_request *request, size_t index,
                                     struct layout layout)
{
    return request->use_input(request, index,
                              &(struct operand){request->call->inputs[index].dtype, layout});
}

static inline frl_status step_use_row_major(struct step_request *request, size_t index)
{
    return step_use_as(request, index, layout_row_major(&request->call->inputs[index].shape));
}

/* For an element-wise node: takes the inputs as they lie, and gives the output the layout of the
 * first that is as large. So channels-last stays so. The walk's operand 0 is the output. */
static inline frl_status step_use_elementwise(struct step_request *request, struct walk *walk)
{
    const struct op_call *call = request->call;
    const struct shape *output = &call->outputs[0].shape;

    for (size_t i = call->input_count; i-- > 0;) {
        FRL_TRY(request->use_input(request, i, NULL));
        if (shape_equal(&call->inputs[i].shape, output))
            request->outputs[0].layout = layout_like(output, &request->inputs[i].layout);
    }
    *walk = walk_start(output);
    walk_add(walk, output, &request->outputs[0].layout);
    for (size_t i = 0; i < call->input_count; i++)
        walk_add(walk, &call->inputs[i].shape, &request->inputs[i].layout);
    walk_simplify(walk);
    return FRL_OK;
}

/* Accepts the node, with a copy of `args`. */
static inline frl_status step_accept(struct step_request *request, const char *name,
                                     step_function run, const void *args, size_t args_size)
{
    void *copy = region_alloc(request->region, 1, args_size);

    if (!copy)
        return FRL_OUT_OF_MEMORY;
    request->args = __builtin_memcpy(copy, args, args_size);
    request->name = name;
    request->run = run;
    return FRL_OK;
}

#endif
