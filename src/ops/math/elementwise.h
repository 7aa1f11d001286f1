/* The engine of the element-wise operators. It broadcasts the inputs and converts them, a block at
 * a time, to one of a few working types. So an operator is only a short loop for each of those. */
#ifndef FRL_OPS_MATH_ELEMENTWISE_H
#define FRL_OPS_MATH_ELEMENTWISE_H

#include "ops/arguments.h"

enum {
    ELEMENTWISE_MAX_INPUTS = 3
};

/* Contiguous elements. The output overlaps no input. A unary loop gets its input twice. */
struct block {
    void *output;
    const void *inputs[ELEMENTWISE_MAX_INPUTS];
    int64_t count;
    float alpha, beta;
    bool divided_by_zero; /* set by the loop */
};

typedef void (*block_loop)(struct block *block);

/* The first loop that is there and can hold the inputs is used, in this order. */
struct loops {
    block_loop text;    /* frl_string */
    block_loop logical; /* uint8_t, for bool */
    block_loop natural; /* uint64_t, if an input has that type and int64_t would be wrong */
    block_loop integer; /* int64_t; the results wrap to the output's type */
    block_loop single;  /* float */
    block_loop real;    /* double */
    bool predicate;     /* the loops write bools instead of their working type */
};

struct elementwise_params {
    const struct loops *loops;
    float alpha, beta;
};

struct coefficient {
    const char *attribute; /* NULL if the operator has none */
    float by_default;
};

struct elementwise_variant {
    const struct loops *loops;
    struct coefficient alpha, beta;
    /* Optional: picks other loops by an attribute. */
    frl_status (*choose)(const struct node *node, struct elementwise_params *params);
};

/* One loop over inputs that broadcast to the output. */
struct elementwise_job {
    block_loop loop;
    float alpha, beta;
    const struct view *output;
    frl_dtype output_working;
    int input_count;
    const struct view *inputs[ELEMENTWISE_MAX_INPUTS];
    frl_dtype working[ELEMENTWISE_MAX_INPUTS];
};

/* An input may be the output itself. */
frl_status elementwise_execute(const struct elementwise_job *job, struct pool *pool);

/* The loop for inputs whose DTYPE_BITs are `present`, and the type that it works in. */
block_loop elementwise_pick_loop(const struct loops *loops, uint64_t present, frl_dtype *working);

/* Picks the loop and executes it. `y` is NULL for a unary function. */
frl_status elementwise_apply(const struct elementwise_params *params, const struct view *x,
                             const struct view *y, const struct view *output, struct pool *pool);

/* The shape to which all inputs broadcast. */
frl_status elementwise_broadcast(const struct op_call *call, struct shape *out);

/* For descriptors. More than two inputs are combined from left to right. */
frl_status elementwise_parse(const struct node *node, struct region *region, void *params);
frl_status elementwise_shape(const struct op_call *call);
frl_status elementwise_run(const struct op_call *call);

/* The fields that the descriptors share. The last arguments initialize the variant. */
#define ELEMENTWISE_FIELDS(op_name, least_inputs, most_inputs, types, ...)        \
    .name = (op_name), .min_inputs = (least_inputs), .max_inputs = (most_inputs), \
    .min_outputs = 1, .max_outputs = 1, .dtypes = (types),                        \
    .params_size = sizeof(struct elementwise_params), .parse = elementwise_parse, \
    .variant = &(const struct elementwise_variant)                                \
    {                                                                             \
        __VA_ARGS__                                                               \
    }

#define ELEMENTWISE_OP(op_name, inputs, types, ...)                              \
    {                                                                            \
        ELEMENTWISE_FIELDS(op_name, inputs, inputs, types, __VA_ARGS__),         \
            .same_type = ~0U, .shape = elementwise_shape, .run = elementwise_run \
    }

/* Defines the block_loop `name`, whose result is `expression` of x, y, alpha and beta. */
#define BLOCK_LOOP(name, type, result_type, expression)                               \
    static void name(struct block *block)                                             \
    {                                                                                 \
        typedef result_type result;                                                   \
        typedef type operand;                                                         \
        result *restrict results = block->output;                                     \
        const operand *xs = block->inputs[0], *ys = block->inputs[1];                 \
        __attribute__((unused)) const float alpha = block->alpha, beta = block->beta; \
                                                                                      \
        for (int64_t i = 0, count = block->count; i < count; i++) {                   \
            __attribute__((unused)) const operand x = xs[i], y = ys[i];               \
                                                                                      \
            results[i] = (result)(expression);                                        \
        }                                                                             \
    }

/* Defines name_single and name_real. With <tgmath.h>, each calls functions of its own width. */
#define FLOAT_LOOPS(name, expression)                   \
    BLOCK_LOOP(name##_single, float, float, expression) \
    BLOCK_LOOP(name##_real, double, double, expression)

#define FLOAT_LOOP_FIELDS(name) .single = name##_single, .real = name##_real

/* Defines name_loops, for a function of floats only. */
#define FLOAT_FUNCTION(name, expression) \
    FLOAT_LOOPS(name, expression)        \
    static const struct loops name##_loops = {FLOAT_LOOP_FIELDS(name)}

#endif
