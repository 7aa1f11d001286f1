/* Stacking what each iteration of a loop gives along a new first axis. */
#ifndef FRL_RUN_STACK_H
#define FRL_RUN_STACK_H

#include "run/run.h"

/* For the outputs of a loop's body: the first `carried_count` stay as they are made, and the others
 * go to the host. The caller frees them. */
frl_status stack_deliveries(const struct graph *body, size_t carried_count, struct delivery **out);

/* `*stack` starts as NULL, gets `expected_count` rows or more, at least one, and has spare rows
 * until it is finished. `item` must be plain. Strings are copied to `characters`, which must last
 * until then. */
frl_status stack_append(struct tensor **stack, int64_t iteration, int64_t expected_count,
                        const struct tensor *item, struct region *characters);

/* After no iteration, only `port`, the body's declaration, tells an item's type and shape. */
frl_status stack_finish(struct tensor **stack, int64_t iterations, const struct port *port);

#endif
