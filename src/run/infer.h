/* Going through a program's segments with shapes alone. */
#ifndef FRL_RUN_INFER_H
#define FRL_RUN_INFER_H

#include "program/program.h"

/* FRL_NOT_READY if a shape depends on data. The plans stay cached, for runs whose operands are all
 * in the device's memory. */
frl_status program_infer(const struct program *program, const struct view *inputs,
                         struct view *outputs);

#endif
