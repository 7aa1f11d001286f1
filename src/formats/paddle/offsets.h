/* Following sequences' offsets through the graph. */
#ifndef FRL_FORMATS_PADDLE_OFFSETS_H
#define FRL_FORMATS_PADDLE_OFFSETS_H

#include "formats/paddle/program.h"

/* With no value yet. */
frl_status paddle_new_offsets(struct paddle_reader *reader, const struct paddle_variable *owner,
                              struct paddle_variable **out);

/* paddle_add_op for a supported operator with results, which also takes, makes or hands on
 * offsets. */
frl_status paddle_add_sequence_op(struct paddle_reader *reader, struct paddle_op *op,
                                  paddle_variables results);

/* Adds inputs and outputs for the offsets that are needed, after the others. */
frl_status paddle_finish_offsets(struct paddle_reader *reader);

#endif
