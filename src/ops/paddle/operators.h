/* What Paddle's operators need and the standard cannot spell. None is in the table, so only an
 * expansion can make one.
 *
 * Sequences lie end to end along axis 0. Their `offsets` are an int64 list that rises from 0 to the
 * number of rows. */
#ifndef FRL_OPS_PADDLE_OPERATORS_H
#define FRL_OPS_PADDLE_OPERATORS_H

#include "ops/op.h"

/* The start of a descriptor. */
#define PADDLE_OP(op_name, least_inputs, most_inputs, outputs)           \
    .name = (op_name), .domain = "paddle", .min_inputs = (least_inputs), \
    .max_inputs = (most_inputs), .min_outputs = (outputs), .max_outputs = (outputs)

/* The types of a kernel that is written for float32, with OP_WIDENS_HALF. */
#define DTYPES_SINGLE (DTYPES_FLOAT & ~DTYPE_BIT(FRL_FLOAT64))

/* The first reads no element. `data` is optional in the second. */
frl_status offsets_check_type(const struct view *offsets);
frl_status offsets_check(const struct view *offsets, const struct view *data);

/* offsets = CheckOffsets data offsets. If they are absent, all the rows are one sequence. */
extern const struct op op_check_offsets;

/* owners positions starts lengths steps = SequenceRows offsets ?data ?room=N
 * Each row's sequence and its place there; each sequence's first row and length; and the numbers
 * below the longest length, or below `room`, which that must not pass. */
extern const struct op op_sequence_rows;

/* y = SequencePool data offsets kind='SUM' empty=number */
extern const struct op op_sequence_pool;

/* path scores = Viterbi emissions[rows,tags] transitions[from,to] first[tags] last[tags] offsets */
extern const struct op op_viterbi;

/* cells = LstmCells gates[rows,4D] first[sequences,D] peepholes[3D] offsets reverse=0 */
extern const struct op op_lstm_cells;

/* rows indices counts offsets = MulticlassNms boxes scores ?counts, with Paddle's attributes */
extern const struct op op_multiclass_nms;

/* y = SetSlice x starts ends axes steps value ?dropped=[axes] ?added=[axes] */
extern const struct op op_set_slice;

/* array = ArrayWrite array item position */
extern const struct op op_array_write;

/* y = AdaptivePool image size=[height,width] max=0 */
extern const struct op op_adaptive_pool;

#endif
