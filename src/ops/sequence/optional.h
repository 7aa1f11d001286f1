/* The operator behind an input whose default may be overridden. */
#ifndef FRL_OPS_SEQUENCE_OPTIONAL_H
#define FRL_OPS_SEQUENCE_OPTIONAL_H

#include "ops/op.h"

/* Gives input 0, or input 1 if that is absent. No file can name it. */
extern const struct op op_given_or_default;

#endif
