/* The Paddle operators that are supported. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_TABLE_H
#define FRL_FORMATS_PADDLE_TRANSLATION_TABLE_H

#include "formats/paddle/translation/translation.h"

/* Row `index`; NULL past the last. */
const struct translation *translation_at(size_t index);

/* Sets `op->translation` by its type, and makes it an operator that expands. */
void paddle_look_up(struct paddle_op *op);

/* The name of slot `index`, in the order of a JSON file's operands; of length 0 past the last. */
frl_string paddle_slot_name(const struct translation *translation, size_t index);

#endif
