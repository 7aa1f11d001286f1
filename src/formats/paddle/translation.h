/* Spelling a Paddle operator in standard ones, as lines of ops/expansion.h in which each slot
 * stands by its name. Adding one takes a function and a row in table.c.
 *
 * Wherever a getter takes `names`, they are alternatives with spaces between. Each may be a slot or
 * an attribute, since the JSON form has as operands much that the older one has as attributes. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_H
#define FRL_FORMATS_PADDLE_TRANSLATION_H

#include "formats/paddle/program.h"
#include "ops/expansion.h"
#include "ops/paddle/operators.h"

struct translator {
    const struct paddle_op *op;
    const struct node *node;
    struct expansion *expansion;
    struct region scratch;
    frl_status status; /* a getter's failure, after which they give their defaults */
};

typedef frl_status translate(struct translator *t);

struct translation {
    const char *protobuf_names, *json_names;
    /* In the order of the JSON form's operands, and then any others. ? marks the optional. X@lod
     * stands for the offsets of the sequences in X. */
    const char *slots;
    translate *function; /* NULL for control flow, which the readers build */
    const char *detail;  /* for a function that serves several: often the standard operator */
    /* The older form's output slots, in the order of the JSON form's results; NULL for the usual
     * one. @lod adds a last result, the first's new offsets; ?@lod only if the input has some. */
    const char *results;
};

struct real_list {
    const double *items;
    size_t count;
};

#define EMIT(...) expansion_add(t->expansion, __VA_ARGS__)
#define EMIT_PRIVATE(op, ...) expansion_add_private(t->expansion, &(op), __VA_ARGS__)
#define DETAIL (t->op->translation->detail)

/* ---- table.c ---- */

/* Row `index`; NULL past the last. */
const struct translation *translation_at(size_t index);

/* ---- arguments.c ---- */

/* The first word of `*list`, which then moves on; of length 0 at the end. */
frl_string next_word(const char **list);
bool is_named(const char *name, frl_string word);
bool has_word(const char *list, const char *name);

/* NULL if there is none. */
const struct paddle_slot *slot_of(const struct translator *t, const char *names);
const struct paddle_attribute *attribute_of(const struct translator *t, const char *names,
                                            bool wants_text);

/* For a slot that the operator requires. */
struct paddle_type type_of(const struct translator *t, const char *name);
int rank_of(const struct translator *t, const char *name);

/* The standard operator of that type which an earlier translation made `value` with; or NULL. */
const struct node *maker_of(const struct value *value, const struct op *op);

/* False for a slot that is computed in the run. */
bool is_known(const struct translator *t, const char *names);

/* These must be known at load. A list that is not there is empty. */
struct int_list ints_of(struct translator *t, const char *names);
struct real_list reals_of(struct translator *t, const char *names);
int64_t int_of(struct translator *t, const char *names, int64_t otherwise);
double real_of(struct translator *t, const char *names, double otherwise);
bool text_is(const struct translator *t, const char *names, const char *text);

/* Text that must be among `choices`, of which the first is the default. A choice such as
 * "bilinear:linear" gives the word after its colon. */
const char *choice_of(struct translator *t, const char *names, const char *choices);

/* These may be computed in the run. Each defines `name`: as a list of int64, or as a scalar. The
 * first tells whether there is such a list. */
bool name_ints(struct translator *t, const char *name, const char *names);
void name_scalar(struct translator *t, const char *name, const char *names, double otherwise,
                 frl_dtype dtype);

void name_list(struct translator *t, const char *name, struct int_list list);
void name_reals(struct translator *t, const char *name, struct real_list list, frl_dtype dtype);
void name_real(struct translator *t, const char *name, double number, frl_dtype dtype);

/* The shape [-1,1,...], of at most MAX_RANK axes. */
struct int_list along_first_axis(size_t rank);

/* For an attribute of a line. At most MAX_RANK numbers, each cut to 32 bits. */
struct list_text {
    char text[13 * MAX_RANK + 2];
};

struct list_text list_text(struct int_list list);

frl_status check_result_type(const struct translator *t);

/* Makes `name` the result. Old versions had no scalars, and gave a list of one for `rank` 0. */
void give_result(struct translator *t, const char *name, int64_t rank);

/* ---- windows.c ---- */
translate translate_conv, translate_conv_transpose, translate_pool, translate_interpolation,
    translate_pad, translate_pixel_shuffle;

/* ---- layers.c ---- */
translate translate_batch_norm, translate_group_norm, translate_layer_norm, translate_matmul,
    translate_mul, translate_linear, translate_embedding, translate_dropout, translate_softmax,
    translate_prelu;

/* Brings the slot to channels first as `x`; and gives `y` as the result in the slot's own order. */
void channels_first(struct translator *t, const char *slot);
void give_in_own_order(struct translator *t, const char *slot);

/* ---- arithmetic.c ---- */
translate translate_plain, translate_with_alpha, translate_binary, translate_not_equal,
    translate_floor_divide, translate_remainder, translate_add_all, translate_scale, translate_clip,
    translate_power, translate_hard_sigmoid, translate_hard_swish, translate_swish, translate_gelu,
    translate_softplus, translate_cast, translate_reduce, translate_arg, translate_norm,
    translate_cumsum, translate_increment, translate_cosine, translate_bitwise;

/* ---- movement.c ---- */
translate translate_shape, translate_reshape, translate_flatten, translate_transpose,
    translate_squeeze, translate_unsqueeze, translate_slice, translate_concat, translate_stack,
    translate_split, translate_expand, translate_tile, translate_gather, translate_fill,
    translate_fill_batch, translate_range;

/* Defines a slice's `starts`, `ends`, `axes` and `steps`. */
void name_slice(struct translator *t, const char *step_names);

/* ---- sequences.c ---- */
translate translate_sequence_pool, translate_sequence_softmax, translate_sequence_reverse,
    translate_sequence_conv, translate_sequence_expand, translate_sequence_concat,
    translate_sequence_pad, translate_sequence_unpad, translate_sequence_mask, translate_lod_reset,
    translate_image_to_sequence, translate_ctc_align, translate_crf, translate_viterbi;

/* Defines SequenceRows' results under their own names. `data` may be "". */
void name_rows(struct translator *t, const char *offsets, const char *data);

/* The same for sequences of those lengths, whose offsets become `bounds`. */
void name_rows_of_lengths(struct translator *t, const char *lengths, const char *data);

/* Makes `name` the result that the table calls @lod. */
void give_offsets(struct translator *t, const char *name);

/* ---- recurrent.c ---- */
translate translate_gru, translate_lstm, translate_rnn;

/* ---- detection.c ---- */
translate translate_prior_box, translate_box_coder, translate_yolo_box, translate_multiclass_nms,
    translate_roi_align, translate_grid_sample;

/* ---- indexing.c ---- */
translate translate_top_k, translate_argsort, translate_one_hot, translate_meshgrid,
    translate_along_axis, translate_size, translate_nonzero, translate_masked_select,
    translate_scatter, translate_index_put, translate_set_value, translate_einsum, translate_roll,
    translate_flip, translate_triangle, translate_unstack, translate_array_write,
    translate_array_length, translate_array_join;

/* ---- quantized.c ---- */
translate translate_quantize, translate_dequantize, translate_dequantize_channels;

#endif
