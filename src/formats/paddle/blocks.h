/* Nested blocks, which become the graphs of If and Loop. */
#ifndef FRL_FORMATS_PADDLE_BLOCKS_H
#define FRL_FORMATS_PADDLE_BLOCKS_H

#include "formats/paddle/program.h"

/* Between these, operators join a new graph. */
frl_status paddle_enter(struct paddle_reader *reader, struct paddle_scope **out);
void paddle_leave(struct paddle_reader *reader);

/* Makes the variable's value, if it has one, a value of the graph that is being read. */
frl_status paddle_use(struct paddle_reader *reader, struct paddle_variable *variable);
frl_status paddle_assign(struct paddle_reader *reader, struct paddle_variable *variable,
                         struct value *value);

/* For blocks that have been left. The first branch is for a condition that holds. */
frl_status paddle_add_loop(struct paddle_reader *reader, struct paddle_scope *body,
                           struct paddle_variable *condition);
frl_status paddle_add_choice(struct paddle_reader *reader, struct paddle_scope *const branches[2],
                             struct paddle_variable *condition);

#endif
