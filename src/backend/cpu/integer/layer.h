/* An integer product or convolution: what is known of it at load. */
#ifndef FRL_BACKEND_CPU_INTEGER_LAYER_H
#define FRL_BACKEND_CPU_INTEGER_LAYER_H

#include "backend/cpu/integer/multiply.h"
#include "ops/fused/integer.h"

struct lowered_layer {
    struct fused_integer_params params;
    struct integer_matrix matrix;
    /* In its place: [chunk][tap][channel], less their zero points. */
    const float *depthwise_weights;
    /* The same as stacked.h has them, if they fit, and their sums by channel. */
    const int8_t *stacked_weights;
    const int32_t *weight_sums;
    /* Where the input, its zero point and its scale are among the node's inputs, and a bias and a
     * scale of the weights that are not in the lists below; or -1. */
    int input, input_zero, input_scale, late_bias, late_scale;
    int64_t groups, columns, channels; /* all columns; the channels of one group */
    bool is_conv, merges_taps, unfolds;
    /* By column. */
    const uint32_t *integer_biases;
    const float *weight_scales, *biases;
};

frl_status integer_product_plan(struct step_request *request);
frl_status integer_late_product_plan(struct step_request *request);
frl_status integer_depthwise_plan(struct step_request *request);

/* What becomes of a layer's sums. Its lists by column follow the input's zero point and scale,
 * which may change with each run, and so lie in scratch memory. */
struct layer_finish {
    const struct lowered_layer *layer;
    struct integer_epilogue epilogue;  /* without its addresses */
    struct scalar_function activation; /* what that leaves to do, to a float32 output */
    bool is_signed, has_zero;          /* of the input */
    bool late_bias_is_integer;
    size_t list_bytes, scratch_bytes;
};

/* Asks for all the inputs but the layer's own, and sets the output's layout. */
frl_status layer_finish_plan(struct step_request *request, const struct lowered_layer *layer,
                             struct layer_finish *out);

/* The input's zero point, as if its bytes were made unsigned by flipping their top bit. */
uint8_t layer_input_zero(const struct layer_finish *finish, const struct step_call *call);

/* The epilogue of one run. Its offsets, at the start of `scratch`, are the integer biases. */
struct integer_epilogue layer_finish_bind(const struct layer_finish *finish,
                                          const struct step_call *call, char *scratch);

/* For a layer that has its depthwise weights. Each passes where stacked.h's way does not suit. */
frl_status stacked_pack(struct lowering *lowering, const struct shape *shape,
                        struct lowered_layer *layer);
frl_status stacked_plan(struct step_request *request, const struct window *window,
                        const struct layer_finish *finish);

#endif
