/* Stacking what each iteration of a loop gives along a new first axis. */
#ifndef FRL_RUN_STACK_H
#define FRL_RUN_STACK_H

#include "graph/graph.h"

/* `*stack` starts as NULL, and has spare rows until it is finished. `item` must be plain. Strings
 * are copied to `characters`, which must last until then. */
frl_status stack_append(struct tensor **stack, int64_t iteration, const struct tensor *item,
                        struct region *characters);

/* After no iteration, only `port`, the body's declaration, tells an item's type and shape. */
frl_status stack_finish(struct tensor **stack, int64_t iterations, const struct port *port);

#endif
